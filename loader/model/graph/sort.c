/* Putting the edges in the order of their sources. Nearly all are in it already. */
#include <string.h>

#include "base/large.h"
#include "base/parallel.h"
#include "model/graph.h"

#define DIGIT_BITS 11
#define DIGITS (1U << DIGIT_BITS)
/* Edges move this many at a time where none is to come between them. */
#define STRIDE 256

/* A radix sort, which keeps each node's edges in their order. Returns the array that has them. */
static struct rc_edge *sort_by_source(struct rc_edge *edges, struct rc_edge *spare, uint32_t count)
{
	for (unsigned shift = 0; shift < 32; shift += DIGIT_BITS) {
		uint32_t place[DIGITS + 1] = { 0 };
		struct rc_edge *sorted = spare;
		bool ascends = true;

		for (uint32_t i = 0; i < count; i++) {
			place[(edges[i].from >> shift) % DIGITS + 1]++;
			ascends &= !i || edges[i - 1].from <= edges[i].from;
		}
		if (ascends)
			break;
		for (uint32_t digit = 0; digit < DIGITS; digit++)
			place[digit + 1] += place[digit];
		for (uint32_t i = 0; i < count; i++)
			sorted[place[(edges[i].from >> shift) % DIGITS]++] = edges[i];
		spare = edges;
		edges = sorted;
	}
	return edges;
}

/* Merges the edges from `early` on with those before. Only they are copied, as they are few. */
static void merge_edges(struct rc_graph *graph, uint32_t early)
{
	struct rc_edge *edges = graph->edges;
	uint32_t count = graph->edge_count - early;
	RC_AUTO_FREE struct rc_edge *late = rc_calloc_large(count, sizeof(*late));

	if (sort_by_source(edges + early, late, count) != late)
		memcpy(late, edges + early, count * sizeof(*late));
	while (count) {
		uint32_t source = late[count - 1].from;

		for (; early >= STRIDE && edges[early - STRIDE].from > source; early -= STRIDE)
			memmove(edges + early - STRIDE + count, edges + early - STRIDE,
				STRIDE * sizeof(*edges));
		for (; early && edges[early - 1].from > source; early--)
			edges[early - 1 + count] = edges[early - 1];
		count--;
		edges[early + count] = late[count];
	}
}

static void find_descent(void *graph, struct rc_slice slice, struct rc_numbers *chosen)
{
	const struct rc_edge *edges = ((const struct rc_graph *)graph)->edges;

	for (size_t i = slice.first ?: 1; i < slice.end; i++) {
		if (edges[i - 1].from > edges[i].from) {
			RC_PUSH(chosen->items, chosen->count, i);
			return;
		}
	}
}

static void set_first_edges(void *context, struct rc_slice nodes)
{
	struct rc_graph *graph = context;
	const struct rc_edge *edges = graph->edges;
	uint32_t count = graph->edge_count;
	uint32_t edge = 0;

	for (uint32_t above = count; edge < above;) {
		uint32_t middle = edge + (above - edge) / 2;

		if (edges[middle].from < nodes.first)
			edge = middle + 1;
		else
			above = middle;
	}
	for (uint32_t node = nodes.first; node < nodes.end; node++) {
		graph->nodes[node].first_edge = edge;
		while (count - edge > STRIDE && edges[edge].from == node &&
		       edges[edge + STRIDE].from == node)
			edge += STRIDE;
		while (edge < count && edges[edge].from == node)
			edge++;
	}
}

void rc_graph_sort_edges(struct rc_graph *graph)
{
	struct rc_numbers descents =
		rc_parallel_select(graph->edge_count, RC_SLICE_ITEMS, find_descent, graph);

	if (descents.count)
		merge_edges(graph, descents.items[0]);
	free(descents.items);
	rc_parallel(graph->node_count, RC_SLICE_ITEMS, set_first_edges, graph);
}
