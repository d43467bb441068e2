/*
 * A search meets a dictionary's entries in the order of their hashes, which is none in memory. If
 * the graph is in files, each step would wait for the disk. So the few fields that searches need
 * are copied into an outline, which is small enough to stay in memory.
 */
#pragma once

#include "base/large.h"
#include "model/graph.h"

/* The graph is finished, and its nodes' types and its edges will not change. */
void rc_graph_outline(struct rc_graph *graph);

/* These read the outline if there is one, and else the graph. */

static inline const uint32_t *rc_first_edge(const struct rc_graph *graph, uint32_t node)
{
	return graph->outline.first_edges ? &graph->outline.first_edges[node]
					  : &graph->nodes[node].first_edge;
}

static inline const uint32_t *rc_source(const struct rc_graph *graph, uint32_t edge)
{
	return graph->outline.sources ? &graph->outline.sources[edge] : &graph->edges[edge].from;
}

static inline const uint32_t *rc_target(const struct rc_graph *graph, uint32_t edge)
{
	return graph->outline.targets ? &graph->outline.targets[edge] : &graph->edges[edge].to;
}

/* It may lack its name, key and kind. */
static inline struct rc_edge rc_bare_edge(const struct rc_graph *graph, uint32_t edge)
{
	const struct rc_outline *outline = &graph->outline;

	if (outline->certain && rc_set_has(outline->certain, edge))
		return (struct rc_edge){ .from = outline->sources[edge],
					 .to = outline->targets[edge] };
	return graph->edges[edge];
}

/* A search asks early for a node, and some steps later, when that has come, for the node's edges.
 */
RC_PREFETCHER void rc_prefetch_node(const struct rc_graph *graph, uint32_t node)
{
	__builtin_prefetch(rc_first_edge(graph, node));
	if (node + 1 < graph->node_count)
		__builtin_prefetch(rc_first_edge(graph, node + 1));
}

RC_PREFETCHER void rc_prefetch_edges(const struct rc_graph *graph, uint32_t node)
{
	uint32_t first = *rc_first_edge(graph, node);

	if (first == graph->edge_count)
		return;
	__builtin_prefetch(rc_target(graph, first));
	__builtin_prefetch(&graph->edges[first].guessed);
}
