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

/* For edges that come or go among the indexed ones. */
struct shift {
	struct rc_graph *graph;
	const struct rc_edge *edges; /* in order */
	uint32_t count;
	int step; /* 1 or -1 */
};

static uint32_t edges_below(const struct rc_edge *edges, uint32_t count, uint32_t source)
{
	uint32_t low = 0;

	while (low < count) {
		uint32_t middle = low + (count - low) / 2;

		if (edges[middle].from < source)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static void shift_first_edges(void *context, struct rc_slice nodes)
{
	const struct shift shift = *(const struct shift *)context;
	struct rc_node *all = shift.graph->nodes;
	uint32_t below = edges_below(shift.edges, shift.count, nodes.first);

	if (nodes.end <= shift.edges->from)
		return;
	for (uint32_t node = nodes.first; node < nodes.end; node++) {
		all[node].first_edge += shift.step * below;
		while (below < shift.count && shift.edges[below].from == node)
			below++;
	}
}

/* Merges the edges from `early` on with those before. Only they are copied, as they are few. */
static void merge_edges(struct rc_graph *graph, uint32_t early)
{
	struct rc_edge *edges = graph->edges;
	uint32_t count = graph->edge_count - early;
	RC_AUTO_FREE struct rc_edge *late = rc_calloc_large(count, sizeof(*late));

	if (sort_by_source(edges + early, late, count) != late)
		memcpy(late, edges + early, count * sizeof(*late));
	rc_parallel(graph->indexed_nodes, RC_SLICE_ITEMS, shift_first_edges,
		    &(struct shift){ graph, late, count, 1 });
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
	uint32_t edge = edges_below(edges, count, nodes.first);

	for (uint32_t node = nodes.first; node < nodes.end; node++) {
		graph->nodes[node].first_edge = edge;
		while (count - edge > STRIDE && edges[edge].from == node &&
		       edges[edge + STRIDE].from == node)
			edge += STRIDE;
		while (edge < count && edges[edge].from == node)
			edge++;
	}
}

void rc_graph_index_edges(struct rc_graph *graph)
{
	rc_parallel(graph->node_count, RC_SLICE_ITEMS, set_first_edges, graph);
	graph->indexed_edges = graph->edge_count;
	graph->indexed_nodes = graph->node_count;
}

void rc_graph_sort_edges(struct rc_graph *graph)
{
	if (graph->indexed_edges && graph->indexed_nodes == graph->node_count) {
		if (graph->indexed_edges < graph->edge_count)
			merge_edges(graph, graph->indexed_edges);
		graph->indexed_edges = graph->edge_count;
		return;
	}

	struct rc_numbers descents =
		rc_parallel_select(graph->edge_count, RC_SLICE_ITEMS, find_descent, graph);

	graph->indexed_nodes = 0;
	if (descents.count)
		merge_edges(graph, descents.items[0]);
	free(descents.items);
	rc_graph_index_edges(graph);
}

void rc_graph_remove_edges(struct rc_graph *graph, const uint32_t *indexes, uint32_t count)
{
	struct rc_edge *edges = graph->edges;
	RC_AUTO_FREE struct rc_edge *indexed = NULL;
	uint32_t indexed_count = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t next = indexes[i] + 1;
		uint32_t end = i + 1 < count ? indexes[i + 1] : graph->edge_count;

		if (indexes[i] < graph->indexed_edges)
			RC_PUSH(indexed, indexed_count, edges[indexes[i]]);
		memmove(edges + indexes[i] - i, edges + next, (end - next) * sizeof(*edges));
	}
	graph->edge_count -= count;
	graph->indexed_edges -= indexed_count;
	if (indexed_count)
		rc_parallel(graph->indexed_nodes, RC_SLICE_ITEMS, shift_first_edges,
			    &(struct shift){ graph, indexed, indexed_count, -1 });
}
