/* How many strong edges lead to each node. */
#pragma once

#include "base/parallel.h"
#include "model/graph.h"

/* Adds to `typed`. Returns the indexes of the edges that are guessed or unowned, ascending. */
struct rc_numbers rc_count_typed_edges(const struct rc_graph *graph, uint32_t *typed);
