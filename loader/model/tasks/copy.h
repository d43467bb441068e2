/* Copying the tasks of one graph into another. */
#pragma once

#include "model/graph.h"

/* The other graph's nodes have been added from `first_node` on. */
void rc_tasks_absorb(struct rc_graph *graph, const struct rc_graph *other, uint32_t first_node);
