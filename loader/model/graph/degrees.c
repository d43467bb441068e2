/*
 * Each thread counts its part of the edges in bytes of its own. They stay in the cache better than
 * words would, and need no atomic addition until one overflows.
 */
#include "model/graph/degrees.h"

#include <sys/param.h>

#include "base/large.h"

/* Each takes a byte for each node. */
#define MOST_PARTS 4

struct counts {
	const struct rc_graph *graph;
	uint32_t *typed;
	size_t edges_per_part;
	uint8_t *parts[MOST_PARTS];
};

static void count_part(void *context, struct rc_slice slice, struct rc_numbers *others)
{
	struct counts *counts = context;
	const struct rc_edge *edges = counts->graph->edges;
	uint8_t *bytes = rc_calloc_large(counts->graph->node_count, 1);

	counts->parts[slice.first / counts->edges_per_part] = bytes;
	for (size_t i = slice.first; i < slice.end; i++) {
		const struct rc_edge *edge = &edges[i];

		if (slice.end - i > 2 * RC_LOOK_AHEAD)
			__builtin_prefetch(&bytes[edge[2 * RC_LOOK_AHEAD].to]);
		if (edge->guessed || edge->strength == RC_EDGE_UNOWNED)
			RC_PUSH(others->items, others->count, i);
		else if (edge->strength == RC_EDGE_STRONG && !++bytes[edge->to])
			__atomic_fetch_add(&counts->typed[edge->to], UINT8_MAX + 1,
					   __ATOMIC_RELAXED);
	}
}

static void add_parts(void *context, struct rc_slice nodes)
{
	const struct counts counts = *(const struct counts *)context;

	for (size_t i = 0; i < MOST_PARTS && counts.parts[i]; i++) {
		const uint8_t *bytes = counts.parts[i];

		for (size_t node = nodes.first; node < nodes.end; node++)
			counts.typed[node] += bytes[node];
	}
}

struct rc_numbers rc_count_typed_edges(const struct rc_graph *graph, uint32_t *typed)
{
	size_t parts = graph->edge_count > RC_SLICE_ITEMS ? MIN(rc_thread_count(), MOST_PARTS) : 1;
	struct counts counts = { graph, typed, .edges_per_part = graph->edge_count / parts + 1 };
	struct rc_numbers others =
		rc_parallel_select(graph->edge_count, counts.edges_per_part, count_part, &counts);

	rc_parallel(graph->node_count, RC_SLICE_ITEMS, add_parts, &counts);
	for (size_t i = 0; i < MOST_PARTS; i++)
		free(counts.parts[i]);
	return others;
}
