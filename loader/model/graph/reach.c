#include "model/graph/reach.h"

#include <string.h>

#include "base/large.h"

/* Marks the roots both with the guessed edges and without them. */
static void find_roots(struct rc_reach *reach)
{
	const struct rc_graph *graph = reach->graph;
	RC_AUTO_FREE struct {
		uint32_t typed;
		uint32_t guessed;
	} *incoming = rc_calloc_large(graph->node_count, sizeof(*incoming));

	for (uint32_t i = 0; i < graph->edge_count; i++) {
		const struct rc_edge *edge = &graph->edges[i];

		if (graph->edge_count - i > RC_LOOK_AHEAD)
			__builtin_prefetch(&incoming[edge[RC_LOOK_AHEAD].to]);
		incoming[edge->to].typed += edge->strength == RC_EDGE_STRONG && !edge->guessed;
		incoming[edge->to].guessed += edge->strength == RC_EDGE_STRONG && edge->guessed;
	}
	for (uint32_t node = 0; node < graph->node_count; node++) {
		uint32_t strong = graph->nodes[node].strong;
		bool pinned = graph->nodes[node].flags & RC_NODE_PINNED || !strong;

		if (!pinned && strong == incoming[node].typed)
			reach->flags[node] = RC_REFUTES_GUESSES;
		else if (!pinned && strong == incoming[node].typed + incoming[node].guessed)
			reach->flags[node] = RC_MAY_BE_REACHABLE;
		else
			reach->flags[node] = RC_MAY_BE_REACHABLE | RC_IS_ROOT | RC_IS_REACHABLE;
	}
}

static void label_roots(struct rc_reach *reach)
{
	const struct rc_graph *graph = reach->graph;

	for (uint32_t i = 0; i < graph->root_count; i++) {
		uint32_t node = graph->roots[i].node;
		uint32_t *best = &reach->via[node];

		if (reach->flags[node] & RC_IS_ROOT &&
		    (*best == RC_NONE || graph->roots[i].kind < graph->roots[*best].kind))
			*best = i;
	}
}

struct rc_root rc_root_label(const struct rc_reach *reach, uint32_t node)
{
	const struct rc_graph *graph = reach->graph;
	struct rc_root label = { .node = node, .kind = RC_ROOT_UNKNOWN };

	if (reach->flags[node] & RC_IS_ROOT && reach->via[node] != RC_NONE)
		label = graph->roots[reach->via[node]];
	if (label.kind >= RC_ROOT_TASK && rc_node_type(graph, node)->kind == RC_OBJECT_TASK)
		label = (struct rc_root){ node, graph->nodes[node].detail, RC_ROOT_TASK };
	return label;
}

/* What an uncertain leak holds is uncertain too. */
static void spread_uncertainty(struct rc_reach *reach)
{
	const struct rc_graph *graph = reach->graph;
	/* The unused end of `order` has a slot for every leaked node. */
	uint32_t *stack = reach->order + reach->reachable;
	uint32_t pending = 0;

	for (uint32_t node = 0; node < graph->node_count; node++)
		if (reach->flags[node] & RC_MAY_BE_REACHABLE && rc_is_leaked(reach, node))
			stack[pending++] = node;
	while (pending) {
		uint32_t node = stack[--pending];

		for (uint32_t i = graph->nodes[node].first_edge; i < rc_edges_end(graph, node);
		     i++) {
			const struct rc_edge *edge = &graph->edges[i];

			if (!rc_edge_holds(reach, edge) || !rc_is_leaked(reach, edge->to) ||
			    reach->flags[edge->to] & RC_MAY_BE_REACHABLE)
				continue;
			reach->flags[edge->to] |= RC_MAY_BE_REACHABLE;
			stack[pending++] = edge->to;
		}
	}
}

/* Breadth first, from the nodes that stand in `order` from `next` on. */
static void search(struct rc_reach *reach, uint32_t next, uint8_t mark)
{
	const struct rc_graph *graph = reach->graph;

	for (; next < reach->ordered; next++) {
		uint32_t node = reach->order[next];
		uint32_t end = rc_edges_end(graph, node);
		uint32_t far = rc_ahead(reach->order, reach->ordered, next, 2 * RC_LOOK_AHEAD);
		uint32_t near = rc_ahead(reach->order, reach->ordered, next, RC_LOOK_AHEAD);

		rc_prefetch_node(graph, far);
		rc_prefetch_edges(graph, near);
		/* What an object holds was often made with it, and lies beside it. */
		__builtin_prefetch(&reach->via[near]);
		__builtin_prefetch(&reach->flags[near]);
		for (uint32_t i = graph->nodes[node].first_edge; i < end; i++) {
			uint32_t to = graph->edges[i].to;

			if (end - i > RC_LOOK_AHEAD) {
				__builtin_prefetch(&reach->via[graph->edges[i + RC_LOOK_AHEAD].to]);
				__builtin_prefetch(
					&reach->flags[graph->edges[i + RC_LOOK_AHEAD].to]);
			}
			if (reach->via[to] != RC_NONE || rc_starts_path(reach, to) ||
			    !rc_edge_holds(reach, &graph->edges[i]))
				continue;
			reach->via[to] = i;
			reach->flags[to] |= mark;
			reach->order[reach->ordered++] = to;
		}
	}
}

/* In the order of rc_root_kind, so that of two equally short paths the better named wins. */
static void queue_roots(struct rc_reach *reach)
{
	for (int kind = 0; kind < RC_ROOT_KINDS; kind++)
		for (uint32_t node = 0; node < reach->graph->node_count; node++)
			if (reach->flags[node] & RC_IS_ROOT &&
			    rc_root_label(reach, node).kind == kind)
				reach->order[reach->ordered++] = node;
}

void rc_reach_find(struct rc_reach *reach, const struct rc_graph *graph)
{
	*reach = (struct rc_reach){
		.graph = graph,
		.flags = rc_calloc_large(graph->node_count, sizeof(*reach->flags)),
		.via = rc_calloc_large(graph->node_count, sizeof(*reach->via)),
		.order = rc_calloc_large(graph->node_count, sizeof(*reach->order)),
	};
	memset(reach->via, 0xff, graph->node_count * sizeof(*reach->via));
	find_roots(reach);
	label_roots(reach);
	queue_roots(reach);
	search(reach, 0, RC_IS_REACHABLE | RC_MAY_BE_REACHABLE);
	reach->reachable = reach->ordered;
	spread_uncertainty(reach);
}

void rc_reach_extend(struct rc_reach *reach)
{
	for (uint32_t node = 0; node < reach->graph->node_count; node++)
		if (reach->flags[node] & RC_IS_ANCHOR)
			reach->order[reach->ordered++] = node;
	search(reach, reach->reachable, 0);
}

void rc_reach_destroy(struct rc_reach *reach)
{
	free(reach->flags);
	free(reach->via);
	free(reach->order);
}
