/*
 * Each thread counts its part of the edges in bytes of its own. They stay in the cache better than
 * words would, and need no atomic addition until one overflows.
 */
#include "model/graph/degrees.h"

#include <sys/param.h>

#include "base/large.h"
#include "base/parallel.h"

/* Each takes a byte for each node. */
#define MOST_PARTS 4

struct counts {
	const struct rc_graph *graph;
	uint32_t *typed;
	uint32_t *guessed;
	size_t edges_per_part;
	uint8_t *parts[MOST_PARTS];
};

static void count_part(void *context, struct rc_slice slice)
{
	struct counts *counts = context;
	const struct rc_edge *edges = counts->graph->edges;
	uint8_t *bytes = rc_calloc_large(counts->graph->node_count, 1);

	counts->parts[slice.first / counts->edges_per_part] = bytes;
	for (size_t i = slice.first; i < slice.end; i++) {
		struct rc_edge edge = edges[i];

		if (slice.end - i > 2 * RC_LOOK_AHEAD)
			__builtin_prefetch(&bytes[edges[i + 2 * RC_LOOK_AHEAD].to]);
		if (edge.strength != RC_EDGE_STRONG)
			continue;
		if (!edge.guessed && !++bytes[edge.to])
			__atomic_fetch_add(&counts->typed[edge.to], UINT8_MAX + 1,
					   __ATOMIC_RELAXED);
		if (edge.guessed && counts->guessed)
			__atomic_fetch_add(&counts->guessed[edge.to], 1, __ATOMIC_RELAXED);
	}
}

static void add_parts(void *context, struct rc_slice nodes)
{
	const struct counts counts = *(const struct counts *)context;

	for (size_t i = 0; i < MOST_PARTS && counts.parts[i]; i++)
		for (size_t node = nodes.first; node < nodes.end; node++)
			counts.typed[node] += counts.parts[i][node];
}

void rc_count_strong_edges(const struct rc_graph *graph, uint32_t *typed, uint32_t *guessed)
{
	size_t parts = graph->edge_count > RC_SLICE_ITEMS ? MIN(rc_thread_count(), MOST_PARTS) : 1;
	struct counts counts = { graph, typed, guessed,
				 .edges_per_part = graph->edge_count / parts + 1 };

	rc_parallel(graph->edge_count, counts.edges_per_part, count_part, &counts);
	rc_parallel(graph->node_count, RC_SLICE_ITEMS, add_parts, &counts);
	for (size_t i = 0; i < MOST_PARTS; i++)
		free(counts.parts[i]);
}
