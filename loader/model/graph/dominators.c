/*
 * Lengauer and Tarjan's algorithm with path compression, O(edges log nodes) on any graph. Semi-NCA
 * is simpler, but quadratic on a long list whose end holds many shared objects.
 *
 * Nodes go by their depth-first numbers. Number 0 is a made-up node that holds all the roots.
 */
#include "model/graph/dominators.h"

#include "base/large.h"

struct vertex {
	uint32_t ancestor; /* the parent in the search, until compression moves it up */
	uint32_t semi;
	uint32_t best;	    /* of least `semi` between here and `ancestor` */
	uint32_t dominator; /* while in a bucket, the next in that bucket */
};

struct search {
	const struct rc_reach *reach;
	uint32_t count; /* of numbers */
	uint32_t *node_of;
	struct vertex *vertices;
	uint32_t *first_source; /* into `sources`, with one more at the end */
	uint32_t *sources;
	uint32_t *stack;
};

/* Edges from leaked objects are ignored, or they would shrink what reachable ones retain. */
static bool counts(const struct rc_reach *reach, const struct rc_edge *edge)
{
	return rc_edge_holds(reach, edge) && !rc_starts_path(reach, edge->to) &&
	       rc_is_leaked(reach, edge->from) == rc_is_leaked(reach, edge->to);
}

static uint32_t enter(struct search *search, uint32_t *number_of, uint32_t node, uint32_t parent)
{
	uint32_t number = search->count++;

	number_of[node] = number;
	search->node_of[number] = node;
	search->vertices[number] = (struct vertex){ parent, parent, number, 0 };
	/* Here the stack holds each number's next edge. */
	search->stack[number] = search->reach->graph->nodes[node].first_edge;
	return number;
}

/* For a node with many edges, such as a collection. */
RC_PREFETCHER void prefetch_targets(const struct search *search, const uint32_t *number_of,
				    const struct rc_edge *edge)
{
	const struct rc_graph *graph = search->reach->graph;
	uint32_t near = edge[RC_LOOK_AHEAD].to;
	uint32_t nearest = edge[RC_LOOK_AHEAD / 2].to;
	uint32_t onward = graph->nodes[nearest].first_edge;

	if (onward < rc_edges_end(graph, nearest))
		rc_prefetch_node(graph, graph->edges[onward].to);
	rc_prefetch_node(graph, edge[2 * RC_LOOK_AHEAD].to);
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

		const struct rc_edge *edge = &graph->edges[search->stack[at]++];

		if (left > 2 * RC_LOOK_AHEAD)
			prefetch_targets(search, number_of, edge);
		__builtin_prefetch(&graph->nodes[edge->to].first_edge);
		__builtin_prefetch(&search->reach->flags[edge->to]);
		if (!number_of[edge->to] && counts(search->reach, edge))
			at = enter(search, number_of, edge->to, at);
	}
}

/* The edge from a vertex's parent is left out: `semi` starts as the parent. */
static bool is_source(const struct search *search, const uint32_t *number_of, uint32_t index)
{
	const struct rc_graph *graph = search->reach->graph;
	const struct rc_edge *edge = &graph->edges[index];

	if (graph->edge_count - index > 2 * RC_LOOK_AHEAD) {
		uint32_t far = edge[2 * RC_LOOK_AHEAD].to;
		uint32_t near = number_of[edge[RC_LOOK_AHEAD].to];

		__builtin_prefetch(&number_of[far]);
		__builtin_prefetch(&search->reach->flags[far]);
		__builtin_prefetch(&search->vertices[near]);
		__builtin_prefetch(&search->first_source[near]);
	}
	return counts(search->reach, edge) &&
	       search->vertices[number_of[edge->to]].ancestor != number_of[edge->from];
}

static void list_sources(struct search *search, const uint32_t *number_of)
{
	const struct rc_graph *graph = search->reach->graph;
	const struct rc_edge *edges = graph->edges;
	uint32_t *first = rc_calloc_large(search->count + 1, sizeof(*first));

	search->first_source = first;
	for (uint32_t i = 0; i < graph->edge_count; i++)
		if (is_source(search, number_of, i))
			first[number_of[edges[i].to]]++;
	for (uint32_t i = 1; i <= search->count; i++)
		first[i] += first[i - 1];
	search->sources = rc_calloc_large(first[search->count], sizeof(*search->sources));
	for (uint32_t i = 0; i < graph->edge_count; i++)
		if (is_source(search, number_of, i))
			search->sources[--first[number_of[edges[i].to]]] = number_of[edges[i].from];
}

static void number_nodes(struct search *search)
{
	const struct rc_reach *reach = search->reach;
	RC_AUTO_FREE uint32_t *number_of =
		rc_calloc_large(reach->graph->node_count, sizeof(*number_of));

	for (uint32_t node = 0; node < reach->graph->node_count; node++)
		if (rc_starts_path(reach, node))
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
		find_semidominator(search, at);
		vertices[at].dominator = buckets[vertices[at].semi];
		buckets[vertices[at].semi] = at;
	}
	for (uint32_t at = 1; at < search->count; at++)
		if (vertices[at].dominator != vertices[at].semi)
			vertices[at].dominator = vertices[vertices[at].dominator].dominator;
}

/* `order` has every dominator before what it dominates. */
static void measure(struct rc_dominators *dominators, const struct rc_graph *graph,
		    const uint32_t *order)
{
	RC_AUTO_FREE uint32_t *next_place = rc_calloc_large(graph->node_count, sizeof(*next_place));
	uint32_t next_top = 0;

	dominators->retained = rc_calloc_large(graph->node_count, sizeof(*dominators->retained));
	dominators->extent = rc_calloc_large(graph->node_count, sizeof(*dominators->extent));
	dominators->tree = rc_calloc_large(graph->node_count, sizeof(*dominators->tree));
	for (uint32_t i = graph->node_count; i--;) {
		uint32_t node = order[i];
		uint32_t ahead = order[i >= 2 * RC_LOOK_AHEAD ? i - 2 * RC_LOOK_AHEAD : i];
		uint32_t parent = dominators->parent[node];

		__builtin_prefetch(&dominators->parent[ahead]);
		__builtin_prefetch(&dominators->retained[ahead]);
		__builtin_prefetch(&dominators->extent[ahead]);
		__builtin_prefetch(&graph->nodes[ahead].size);
		dominators->retained[node] += graph->nodes[node].size;
		dominators->extent[node]++;
		if (parent != RC_NONE) {
			dominators->retained[parent] += dominators->retained[node];
			dominators->extent[parent] += dominators->extent[node];
		}
	}
	for (uint32_t i = 0; i < graph->node_count; i++) {
		uint32_t node = order[i];
		uint32_t parent = dominators->parent[node];
		uint32_t *place = parent == RC_NONE ? &next_top : &next_place[parent];
		uint32_t ahead = rc_ahead(order, graph->node_count, i, 2 * RC_LOOK_AHEAD);

		__builtin_prefetch(&dominators->parent[ahead]);
		__builtin_prefetch(&dominators->extent[ahead]);
		__builtin_prefetch(&next_place[ahead]);
		dominators->tree[*place] = node;
		next_place[node] = *place + 1;
		*place += dominators->extent[node];
	}
}

void rc_dominators_find(struct rc_dominators *dominators, const struct rc_reach *reach)
{
	size_t numbers = (size_t)reach->graph->node_count + 1;
	struct search search = {
		.reach = reach,
		.count = 1,
		.node_of = rc_calloc_large(numbers, sizeof(*search.node_of)),
		.vertices = rc_calloc_large(numbers, sizeof(*search.vertices)),
		.stack = rc_calloc_large(numbers, sizeof(*search.stack)),
	};

	search.node_of[0] = RC_NONE;
	number_nodes(&search);
	find_dominators(&search);
	free(search.first_source);
	free(search.sources);
	free(search.stack);

	dominators->parent = rc_calloc_large(numbers, sizeof(*dominators->parent));
	for (uint32_t at = 1; at < search.count; at++)
		dominators->parent[search.node_of[at]] =
			search.node_of[search.vertices[at].dominator];
	free(search.vertices);
	measure(dominators, reach->graph, search.node_of + 1);
	free(search.node_of);
}

void rc_dominators_destroy(struct rc_dominators *dominators)
{
	free(dominators->parent);
	free(dominators->retained);
	free(dominators->extent);
	free(dominators->tree);
}
