/*
 * Lengauer and Tarjan's algorithm with path compression, O(edges log nodes) on any graph. Semi-NCA
 * is simpler, but quadratic on a long list whose end holds many shared objects.
 *
 * Nodes go by their depth-first numbers. Number 0 is a made-up node that holds all the roots.
 */
#include "model/graph/semidominators.h"

#include "base/progress.h"

struct vertex {
	uint32_t ancestor; /* the parent in the search, until compression moves it up */
	uint32_t semi;
	uint32_t best;	    /* of least `semi` between here and `ancestor` */
	uint32_t dominator; /* while in a bucket, the next in that bucket */
};

struct search {
	const struct rc_reach *reach;
	const struct rc_subgraph *part;
	struct rc_progress_step progress;
	uint32_t count; /* of numbers */
	uint32_t *node_of;
	struct vertex *vertices;
	uint32_t *first_source; /* into `sources`, with one more at the end */
	uint32_t *sources;
	uint32_t *stack;
};

static bool is_followed(const struct search *search, uint32_t edge, uint32_t to)
{
	const struct rc_reach *reach = search->reach;

	return rc_set_has(search->part->contested, to)
		       ? rc_edge_counts(reach, edge)
		       : !rc_starts_path(reach, to) && reach->via[to] == edge;
}

static uint32_t enter(struct search *search, uint32_t *number_of, uint32_t node, uint32_t parent)
{
	uint32_t number = search->count++;

	rc_progress_tick(&search->progress, number);
	number_of[node] = number;
	search->node_of[number] = node;
	search->vertices[number] = (struct vertex){ parent, parent, number, 0 };
	/* Here the stack holds each number's next edge. */
	search->stack[number] = *rc_first_edge(search->reach->graph, node);
	return number;
}

/* For a node with many edges, such as a collection. */
RC_PREFETCHER void prefetch_targets(const struct search *search, const uint32_t *number_of,
				    uint32_t edge)
{
	const struct rc_graph *graph = search->reach->graph;
	uint32_t near = *rc_target(graph, edge + RC_LOOK_AHEAD);
	uint32_t nearest = *rc_target(graph, edge + RC_LOOK_AHEAD / 2);
	uint32_t onward = *rc_first_edge(graph, nearest);

	if (onward < rc_edges_end(graph, nearest))
		rc_prefetch_node(graph, *rc_target(graph, onward));
	rc_prefetch_node(graph, *rc_target(graph, edge + 2 * RC_LOOK_AHEAD));
	rc_prefetch_edges(graph, near);
	__builtin_prefetch(&number_of[near]);
	__builtin_prefetch(&search->reach->flags[near]);
}

static void number_from(struct search *search, uint32_t *number_of, uint32_t start)
{
	const struct rc_graph *graph = search->reach->graph;

	for (uint32_t at = enter(search, number_of, start, 0); at;) {
		uint32_t left = rc_edges_end(graph, search->node_of[at]) - search->stack[at];

		if (!left) {
			at = search->vertices[at].ancestor;
			continue;
		}

		uint32_t edge = search->stack[at]++;
		uint32_t to = *rc_target(graph, edge);

		if (!rc_set_has(search->part->nodes, to))
			continue;
		if (left > 2 * RC_LOOK_AHEAD)
			prefetch_targets(search, number_of, edge);
		__builtin_prefetch(rc_first_edge(graph, to));
		__builtin_prefetch(&search->reach->flags[to]);
		if (!number_of[to] && is_followed(search, edge, to))
			at = enter(search, number_of, to, at);
	}
}

/* The edge from a vertex's parent is left out: `semi` starts as the parent. */
static bool is_source(const struct search *search, const uint32_t *number_of, size_t index)
{
	const struct rc_edge *edges = search->reach->graph->edges;
	const uint32_t *listed = search->part->edges.items + index;

	if (search->part->edges.count - index > 2 * RC_LOOK_AHEAD) {
		uint32_t far = edges[listed[2 * RC_LOOK_AHEAD]].to;
		uint32_t near = number_of[edges[listed[RC_LOOK_AHEAD]].to];

		__builtin_prefetch(&number_of[far]);
		__builtin_prefetch(&search->vertices[near]);
		__builtin_prefetch(&search->first_source[near]);
	}
	return search->vertices[number_of[edges[*listed].to]].ancestor !=
	       number_of[edges[*listed].from];
}

static void list_sources(struct search *search, const uint32_t *number_of)
{
	const struct rc_edge *edges = search->reach->graph->edges;
	const struct rc_numbers *listed = &search->part->edges;
	uint32_t *first = rc_calloc_large(search->count + 1, sizeof(*first));

	search->first_source = first;
	for (size_t i = 0; i < listed->count; i++)
		if (is_source(search, number_of, i))
			first[number_of[edges[listed->items[i]].to]]++;
	for (uint32_t i = 1; i <= search->count; i++)
		first[i] += first[i - 1];
	search->sources = rc_calloc_large(first[search->count], sizeof(*search->sources));
	for (size_t i = 0; i < listed->count; i++) {
		const struct rc_edge *edge = &edges[listed->items[i]];

		if (is_source(search, number_of, i))
			search->sources[--first[number_of[edge->to]]] = number_of[edge->from];
	}
}

static void number_nodes(struct search *search)
{
	const struct rc_reach *reach = search->reach;
	RC_AUTO_FREE uint32_t *number_of =
		rc_calloc_large(reach->graph->node_count, sizeof(*number_of));

	for (uint32_t node = 0; node < reach->graph->node_count; node++)
		if (rc_starts_path(reach, node) && rc_set_has(search->part->nodes, node))
			number_from(search, number_of, node);
	list_sources(search, number_of);
}

/* The vertex of least `semi` on the way up from `start` through the numbers from `linked` on. */
static uint32_t evaluate(struct search *search, uint32_t start, uint32_t linked)
{
	struct vertex *vertices = search->vertices;
	uint32_t depth = 0;

	for (uint32_t at = start; vertices[at].ancestor >= linked; at = vertices[at].ancestor)
		search->stack[depth++] = at;
	while (depth) {
		struct vertex *vertex = &vertices[search->stack[--depth]];
		const struct vertex *above = &vertices[vertex->ancestor];

		if (vertices[above->best].semi < vertices[vertex->best].semi)
			vertex->best = above->best;
		vertex->ancestor = above->ancestor;
	}
	return vertices[start].best;
}

static void find_semidominator(struct search *search, uint32_t at)
{
	struct vertex *vertices = search->vertices;

	for (uint32_t i = search->first_source[at]; i < search->first_source[at + 1]; i++) {
		uint32_t source = search->sources[i];

		/* Vertices are taken from the last to the first, and so are their sources. */
		if (i >= RC_LOOK_AHEAD)
			__builtin_prefetch(&vertices[search->sources[i - RC_LOOK_AHEAD]]);

		uint32_t semi =
			source <= at ? source : vertices[evaluate(search, source, at + 1)].semi;

		if (semi < vertices[at].semi)
			vertices[at].semi = semi;
	}
}

static void find_dominators(struct search *search)
{
	struct vertex *vertices = search->vertices;
	RC_AUTO_FREE uint32_t *buckets = rc_calloc_large(search->count, sizeof(*buckets));

	for (uint32_t at = search->count; at--;) {
		for (uint32_t waiting = buckets[at], next; waiting; waiting = next) {
			uint32_t best = evaluate(search, waiting, at + 1);

			next = vertices[waiting].dominator;
			vertices[waiting].dominator = vertices[best].semi < at ? best : at;
		}
		if (!at)
			break;
		rc_progress_tick(&search->progress, 2ULL * search->count - at);
		find_semidominator(search, at);
		vertices[at].dominator = buckets[vertices[at].semi];
		buckets[vertices[at].semi] = at;
	}
	for (uint32_t at = 1; at < search->count; at++)
		if (vertices[at].dominator != vertices[at].semi)
			vertices[at].dominator = vertices[vertices[at].dominator].dominator;
}

void rc_subgraph_dominators(struct rc_subgraph *part, uint32_t *parent)
{
	size_t numbers = (size_t)part->node_count + 1;
	struct search search = {
		.reach = part->reach,
		.part = part,
		.progress = rc_progress_start("Finding owners of shared objects", 2 * numbers),
		.count = 1,
		.node_of = rc_calloc_large(numbers, sizeof(*search.node_of)),
		.vertices = rc_calloc_large(numbers, sizeof(*search.vertices)),
		.stack = rc_calloc_large(numbers, sizeof(*search.stack)),
	};

	search.node_of[0] = RC_NONE;
	number_nodes(&search);
	free(part->edges.items);
	find_dominators(&search);
	for (uint32_t at = 1; at < search.count; at++)
		parent[search.node_of[at]] = search.node_of[search.vertices[at].dominator];
	free(search.first_source);
	free(search.sources);
	free(search.stack);
	free(search.vertices);
	free(search.node_of);
}
