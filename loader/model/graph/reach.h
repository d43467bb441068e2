/* Which objects are roots, which are leaked, and the shortest strong path to each. */
#pragma once

#include "model/graph/outline.h"

enum rc_reach_flag {
	RC_IS_ROOT = 1,
	RC_IS_REACHABLE = 2,
	/* Reachable if every guessed edge is wrong. What is not, is certainly leaked. */
	RC_MAY_BE_REACHABLE = 4,
	/* Typed edges explain its whole count, so any guessed edge to it is wrong. */
	RC_REFUTES_GUESSES = 8,
	RC_IN_CYCLE = 16,
	/* It stands in for a root: one object of each leaked cycle, and each lost node. */
	RC_IS_ANCHOR = 32,
	/* A lost object or block, or an abandoned task. An anchor without it is a cycle's. */
	RC_IS_LOST = 64,
	/* No strong path leads to this traced node, so any pointer to it is taken to hold it. */
	RC_HELD_BY_POINTER = 128,
};

struct rc_reach {
	const struct rc_graph *graph;
	uint8_t *flags;
	/* The last edge of each node's path; for a root, its label. Either may be RC_NONE. */
	uint32_t *via;
	/* The nodes that have a path, each after those on its path, the reachable ones first. */
	uint32_t *order;
	uint32_t ordered;
	uint32_t reachable;
	bool has_fixtures;
};

void rc_reach_find(struct rc_reach *reach, const struct rc_graph *graph);
/* Finds it all again, but enters no node that is marked RC_IN_CYCLE. */
void rc_reach_search(struct rc_reach *reach, bool stops_at_fixtures);
/* Makes anchors of leaked nodes that have no path, and gives paths to all that they hold. */
void rc_reach_extend(struct rc_reach *reach, const uint32_t *anchors, uint32_t count);
void rc_reach_destroy(struct rc_reach *reach);

/* Whether the edge keeps its target alive. */
static inline bool rc_edge_holds(const struct rc_reach *reach, const struct rc_edge *edge)
{
	if (edge->strength != RC_EDGE_STRONG)
		return reach->flags[edge->to] & RC_HELD_BY_POINTER;
	return !(edge->guessed && reach->flags[edge->to] & RC_REFUTES_GUESSES);
}

static inline bool rc_is_leaked(const struct rc_reach *reach, uint32_t node)
{
	return !(reach->flags[node] & RC_IS_REACHABLE);
}

/* The first leaked node from that one on, or the count of nodes. */
uint32_t rc_next_leaked(const struct rc_reach *reach, uint32_t node);

#define RC_FOR_EACH_LEAKED(node, reach)                                                            \
	for (uint32_t node = 0;                                                                    \
	     ((node) = rc_next_leaked(reach, node)) < (reach)->graph->node_count; (node)++)

static inline bool rc_is_abandoned(const struct rc_reach *reach, uint32_t node)
{
	return rc_is_leaked(reach, node) && reach->graph->nodes[node].flags & RC_NODE_WAITING;
}

static inline bool rc_starts_path(const struct rc_reach *reach, uint32_t node)
{
	return reach->flags[node] & (RC_IS_ROOT | RC_IS_ANCHOR);
}

/* Null at the start of a path. */
static inline const struct rc_edge *rc_edge_to(const struct rc_reach *reach, uint32_t node)
{
	return rc_starts_path(reach, node) ? NULL : &reach->graph->edges[reach->via[node]];
}

/* Who holds a root. A task without a better label holds itself, under its resume function. */
struct rc_root rc_root_label(const struct rc_reach *reach, uint32_t node);
