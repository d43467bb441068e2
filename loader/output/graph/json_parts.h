/* The parts of a graph as JSON. */
#pragma once

#include "output/fields.h"
#include "output/graph/formats.h"
#include "output/graph/words.h"

/* Adds an object's address and type, and its function and location where they are known. */
void heap_json_identify(json_object *object, const struct rc_graph *graph, uint32_t node);
json_object *heap_json_path(const struct rc_heap_analysis *analysis, const struct rc_path *path);
/* With its references and values. */
json_object *heap_json_node(const struct rc_heap_analysis *analysis, uint32_t node);
