/* How many strong edges lead to each node. */
#pragma once

#include "model/graph.h"

/* Adds to the counts. `guessed` may be null. */
void rc_count_strong_edges(const struct rc_graph *graph, uint32_t *typed, uint32_t *guessed);
