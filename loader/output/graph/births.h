/* The stack that allocated a leak. These do nothing for a graph without stacks. */
#pragma once

#include "model/graph.h"
#include "output/fields.h"
#include "output/format.h"

void heap_draw_birth(const struct rc_sink *sink, const struct rc_graph *graph, uint32_t node);
/* Adds `stack`. */
void heap_json_birth(json_object *object, const struct rc_graph *graph, uint32_t node);
