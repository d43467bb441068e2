/* The general algorithm for dominators, on the part of a graph that needs it. */
#pragma once

#include "base/parallel.h"
#include "model/graph/reach.h"

struct rc_subgraph {
	const struct rc_reach *reach;
	/* These are sets. Each node of `nodes` has its whole path in it. */
	uint64_t *nodes;
	uint32_t node_count;
	uint64_t *contested;	 /* any other node is entered only by the last edge of its path */
	struct rc_numbers edges; /* all that lead to contested nodes, and count */
};

/* Edges from leaked objects are ignored, or they would shrink what reachable ones retain. */
static inline bool rc_edge_counts(const struct rc_reach *reach, uint32_t index)
{
	struct rc_edge edge = rc_bare_edge(reach->graph, index);

	return rc_edge_holds(reach, &edge) && !rc_starts_path(reach, edge.to) &&
	       rc_is_leaked(reach, edge.from) == rc_is_leaked(reach, edge.to);
}

/* Sets the nearest dominator of each of its nodes, and frees its edges. */
void rc_subgraph_dominators(struct rc_subgraph *part, uint32_t *parent);
