#include "model/graph/reach.h"

#include <string.h>

#include "base/large.h"
#include "base/order.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "model/graph/degrees.h"

/* When a label makes a root of a traced node: each stage takes what the last did not reach. */
enum stage {
	AT_ONCE,
	AFTER_EDGES, /* a stack has stale words, and seldom holds what the heap also does */
	AFTER_POINTERS,
};

static const struct {
	uint8_t rank; /* the most telling first */
	uint8_t stage;
} root_kinds[RC_ROOT_KINDS] = {
	[RC_ROOT_GLOBAL] = { 0, AT_ONCE },	   [RC_ROOT_STATIC] = { 1, AT_ONCE },
	[RC_ROOT_DISPATCH] = { 2, AT_ONCE },	   [RC_ROOT_RUNTIME] = { 3, AT_ONCE },
	[RC_ROOT_TASK] = { 4, AT_ONCE },	   [RC_ROOT_THREAD_LOCAL] = { 5, AFTER_EDGES },
	[RC_ROOT_STACK] = { 6, AFTER_EDGES },	   [RC_ROOT_MAPPING] = { 7, AFTER_POINTERS },
	[RC_ROOT_UNKNOWN] = { 8, AFTER_POINTERS },
};

#define ROOT_FLAGS (RC_MAY_BE_REACHABLE | RC_IS_ROOT | RC_IS_REACHABLE)
/* When this many nodes wait, all cores look through their edges first. */
#define LONG_QUEUE 32768
#define LONGEST_STEP (1 << 20)
#define NODES_PER_SLICE 4096

struct search {
	struct rc_reach *reach;
	uint32_t next; /* in `order` */
	struct rc_progress_step progress;
	uint8_t mark;
	bool stops_at_fixtures;
	/* The weak and unowned edges that were met, to traced nodes that had no path yet. */
	uint32_t *pointers;
	uint32_t pointer_count;
};

/* A traced node that has holders besides its edges is lost, unless a search finds it. */
static uint8_t flags_of(const struct rc_node *node, uint32_t typed, const uint32_t *guessed)
{
	if (node->flags & RC_NODE_PINNED)
		return ROOT_FLAGS;
	if (node->flags & RC_NODE_WAITING)
		return RC_MAY_BE_REACHABLE | RC_IS_LOST;
	if (node->flags & RC_NODE_TRACED && !node->strong)
		return 0;
	if (node->strong && node->strong == typed)
		return RC_REFUTES_GUESSES;
	if (node->strong && node->strong == typed + *guessed)
		return RC_MAY_BE_REACHABLE;
	return node->flags & RC_NODE_TRACED ? RC_MAY_BE_REACHABLE | RC_IS_LOST : ROOT_FLAGS;
}

/* If the graph does not have them, `via` and `order` hold them until the roots are found. */
static struct rc_degrees degrees_of(const struct rc_reach *reach)
{
	return reach->graph->degrees.typed ? reach->graph->degrees
					   : (struct rc_degrees){ reach->via, reach->order };
}

static void set_flags(void *context, struct rc_slice nodes, struct rc_numbers *roots)
{
	struct rc_reach *reach = context;
	struct rc_degrees degrees = degrees_of(reach);

	for (uint32_t node = nodes.first; node < nodes.end; node++) {
		const struct rc_node *item = &reach->graph->nodes[node];

		rc_read_ahead(item);
		if (item->flags & RC_NODE_FIXTURE)
			__atomic_store_n(&reach->has_fixtures, true, __ATOMIC_RELAXED);
		reach->flags[node] = (reach->flags[node] & RC_IN_CYCLE) |
				     flags_of(item, degrees.typed[node], &degrees.guessed[node]);
		reach->via[node] = RC_NONE;
		if (reach->flags[node] & RC_IS_ROOT)
			RC_PUSH(roots->items, roots->count, node);
	}
}

static void clear_counts(void *context, struct rc_slice nodes)
{
	struct rc_reach *reach = context;

	memset(reach->via + nodes.first, 0, (nodes.end - nodes.first) * sizeof(*reach->via));
	memset(reach->order + nodes.first, 0, (nodes.end - nodes.first) * sizeof(*reach->order));
}

static void count_degrees(struct rc_reach *reach)
{
	rc_parallel(reach->graph->node_count, RC_SLICE_ITEMS, clear_counts, reach);

	struct rc_numbers others = rc_count_typed_edges(reach->graph, reach->via);

	for (size_t i = 0; i < others.count; i++) {
		const struct rc_edge *edge = &reach->graph->edges[others.items[i]];

		reach->order[edge->to] += edge->guessed && edge->strength == RC_EDGE_STRONG;
	}
	free(others.items);
}

/* Marks the roots both with the guessed edges and without them, and starts the order with them. */
static void find_roots(struct rc_reach *reach)
{
	uint32_t count = reach->graph->node_count;

	if (!reach->graph->degrees.typed)
		count_degrees(reach);

	struct rc_numbers roots = rc_parallel_select(count, RC_SLICE_ITEMS, set_flags, reach);

	memcpy(reach->order, roots.items, roots.count * sizeof(*roots.items));
	reach->ordered = roots.count;
	free(roots.items);
}

static bool is_traced(const struct rc_reach *reach, uint32_t node)
{
	return !(reach->flags[node] & RC_REFUTES_GUESSES) &&
	       reach->graph->nodes[node].flags & RC_NODE_TRACED;
}

/* An object whose count has room for the label need not wait for its stage. */
static bool becomes_root(const struct rc_reach *reach, const struct rc_root *root, enum stage stage)
{
	uint8_t flags = reach->flags[root->node];
	enum stage due = root_kinds[root->kind].stage;

	if (flags & (RC_IS_REACHABLE | RC_IN_CYCLE) || !is_traced(reach, root->node))
		return false;
	if (flags & RC_IS_LOST && due == AFTER_EDGES)
		return true;
	return due <= stage;
}

static void label_roots(struct rc_reach *reach)
{
	const struct rc_graph *graph = reach->graph;

	for (uint32_t i = 0; i < graph->root_count; i++) {
		uint32_t node = graph->roots[i].node;
		uint32_t *best = &reach->via[node];

		if (reach->flags[node] & RC_IS_ROOT &&
		    (*best == RC_NONE || root_kinds[graph->roots[i].kind].rank <
						 root_kinds[graph->roots[*best].kind].rank))
			*best = i;
	}
}

struct rc_root rc_root_label(const struct rc_reach *reach, uint32_t node)
{
	const struct rc_graph *graph = reach->graph;
	struct rc_root label = { .node = node, .kind = RC_ROOT_UNKNOWN };

	if (reach->flags[node] & RC_IS_ROOT && reach->via[node] != RC_NONE)
		label = graph->roots[reach->via[node]];
	if (root_kinds[label.kind].rank >= root_kinds[RC_ROOT_TASK].rank &&
	    rc_node_type(graph, node)->kind == RC_OBJECT_TASK)
		label = (struct rc_root){ node, graph->nodes[node].detail, RC_ROOT_TASK };
	return label;
}

uint32_t rc_next_leaked(const struct rc_reach *reach, uint32_t node)
{
	uint32_t count = reach->graph->node_count;

	/* Most nodes are reachable, so pass over eight at a time. */
	for (uint64_t flags; count - node >= sizeof(flags); node += sizeof(flags)) {
		memcpy(&flags, reach->flags + node, sizeof(flags));
		if (~flags & UINT64_MAX / UINT8_MAX * RC_IS_REACHABLE)
			break;
	}
	while (node < count && !rc_is_leaked(reach, node))
		node++;
	return node;
}

/* What an uncertain leak holds is uncertain too. */
static void spread_uncertainty(struct rc_reach *reach)
{
	const struct rc_graph *graph = reach->graph;
	/* The unused end of `order` has a slot for every leaked node. */
	uint32_t *stack = reach->order + reach->reachable;
	uint32_t pending = 0;

	RC_FOR_EACH_LEAKED(node, reach)
		if (reach->flags[node] & RC_MAY_BE_REACHABLE)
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

/* Each node counts twice: when it is entered, and when its edges are followed. */
static void show_progress(struct search *search)
{
	if (search->mark)
		rc_progress_show(&search->progress,
				 (uint64_t)search->reach->ordered + search->next);
}

static void enter(struct search *search, uint32_t edge, uint8_t mark)
{
	struct rc_reach *reach = search->reach;
	uint32_t node = *rc_target(reach->graph, edge);

	reach->via[node] = edge;
	reach->flags[node] = (reach->flags[node] & ~RC_IS_LOST) | mark;
	reach->order[reach->ordered++] = node;
	if (reach->ordered % RC_SLICE_ITEMS == 0)
		show_progress(search);
}

/* While the reachable nodes are sought, RC_IN_CYCLE marks the cycles that only fixtures hold. */
static bool is_new(const struct search *search, uint32_t node)
{
	const struct rc_reach *reach = search->reach;

	/* The flags go first, as they take less of the cache and mostly decide. */
	return !(reach->flags[node] & (RC_IS_REACHABLE | RC_IS_ROOT | RC_IS_ANCHOR)) &&
	       reach->via[node] == RC_NONE && !(search->mark && reach->flags[node] & RC_IN_CYCLE);
}

static void follow_edge(struct search *search, uint32_t index)
{
	if (!is_new(search, *rc_target(search->reach->graph, index)))
		return;

	struct rc_edge edge = rc_bare_edge(search->reach->graph, index);

	if (rc_edge_holds(search->reach, &edge))
		enter(search, index, search->mark);
	else if (search->mark && is_traced(search->reach, edge.to))
		RC_PUSH(search->pointers, search->pointer_count, index);
}

/* Those of its first edges. A node with many asks for the rest as it goes. */
RC_PREFETCHER void prefetch_targets(const struct rc_reach *reach, uint32_t node)
{
	const struct rc_graph *graph = reach->graph;
	uint32_t first = *rc_first_edge(graph, node);
	uint32_t end = rc_edges_end(graph, node);

	for (uint32_t i = first; i < end && i - first < RC_LOOK_AHEAD / 4; i++)
		__builtin_prefetch(&reach->flags[*rc_target(graph, i)]);
}

/* For the node at that place in `order`. With `chosen`, it only lists the edges to new nodes. */
static inline void look_at_edges(struct search *search, uint32_t place, struct rc_numbers *chosen)
{
	const struct rc_reach *reach = search->reach;
	const struct rc_graph *graph = reach->graph;
	uint32_t node = reach->order[place];
	uint32_t end = rc_edges_end(graph, node);
	uint32_t near = rc_ahead(reach->order, reach->ordered, place, RC_LOOK_AHEAD);

	rc_prefetch_node(graph, rc_ahead(reach->order, reach->ordered, place, 2 * RC_LOOK_AHEAD));
	rc_prefetch_edges(graph, near);
	/* What an object holds was often made with it, and lies beside it. */
	__builtin_prefetch(&reach->via[near]);
	__builtin_prefetch(&reach->flags[near]);
	prefetch_targets(reach, rc_ahead(reach->order, reach->ordered, place, RC_LOOK_AHEAD / 2));
	if (search->stops_at_fixtures && graph->nodes[node].flags & RC_NODE_FIXTURE)
		return;
	for (uint32_t i = *rc_first_edge(graph, node); i < end; i++) {
		if (end - i > RC_LOOK_AHEAD) {
			uint32_t ahead = *rc_target(graph, i + RC_LOOK_AHEAD);

			__builtin_prefetch(&reach->via[ahead]);
			__builtin_prefetch(&reach->flags[ahead]);
		}
		if (!chosen)
			follow_edge(search, i);
		else if (is_new(search, *rc_target(graph, i)))
			RC_PUSH(chosen->items, chosen->count, i);
	}
}

static void select_edges(void *context, struct rc_slice slice, struct rc_numbers *chosen)
{
	struct search *search = context;

	for (size_t i = slice.first; i < slice.end; i++)
		look_at_edges(search, search->next + i, chosen);
}

/* A node that is not new never becomes so, and so the paths are those of a plain search. */
static void follow_many(struct search *search, uint32_t count)
{
	const struct rc_graph *graph = search->reach->graph;
	struct rc_numbers edges = rc_parallel_select(count, NODES_PER_SLICE, select_edges, search);

	for (uint32_t i = 0; i < edges.count; i++) {
		uint32_t near =
			*rc_target(graph, rc_ahead(edges.items, edges.count, i, RC_LOOK_AHEAD));

		__builtin_prefetch(
			rc_target(graph, rc_ahead(edges.items, edges.count, i, 2 * RC_LOOK_AHEAD)));
		__builtin_prefetch(&search->reach->via[near]);
		__builtin_prefetch(&search->reach->flags[near]);
		follow_edge(search, edges.items[i]);
	}
	free(edges.items);
	search->next += count;
	show_progress(search);
}

/* Breadth first, from the nodes that stand in `order` from `next` on. */
static void follow_edges(struct search *search)
{
	for (uint32_t waiting; (waiting = search->reach->ordered - search->next);) {
		if (waiting >= LONG_QUEUE) {
			follow_many(search, waiting < LONGEST_STEP ? waiting : LONGEST_STEP);
		} else {
			look_at_edges(search, search->next++, NULL);
		}
	}
}

static void follow_pointers(struct search *search)
{
	const struct rc_edge *edges = search->reach->graph->edges;

	for (uint32_t done = 0; done < search->pointer_count; follow_edges(search))
		for (; done < search->pointer_count; done++)
			if (is_new(search, edges[search->pointers[done]].to))
				enter(search, search->pointers[done],
				      search->mark | RC_HELD_BY_POINTER);
	search->pointer_count = 0;
}

/* By rank, and then by node. Each of a million tasks is a root, so its label is looked up once. */
static void sort_roots(struct rc_reach *reach, uint32_t *roots, uint32_t count)
{
	RC_AUTO_FREE uint64_t *keys = rc_calloc(count, sizeof(*keys));

	for (uint32_t i = 0; i < count; i++)
		keys[i] = (uint64_t)root_kinds[rc_root_label(reach, roots[i]).kind].rank << 32 |
			  roots[i];
	qsort(keys, count, sizeof(*keys), rc_compare_addresses);
	for (uint32_t i = 0; i < count; i++)
		roots[i] = (uint32_t)keys[i];
}

/* The most telling roots go first, so that of two equally short paths the better named wins. */
static void search_from_roots(struct search *search, enum stage stage)
{
	struct rc_reach *reach = search->reach;
	const struct rc_graph *graph = reach->graph;
	uint32_t first = search->next;

	for (uint32_t i = 0; i < graph->root_count; i++) {
		if (becomes_root(reach, &graph->roots[i], stage)) {
			reach->flags[graph->roots[i].node] = ROOT_FLAGS;
			reach->order[reach->ordered++] = graph->roots[i].node;
		}
	}
	label_roots(reach);
	sort_roots(reach, reach->order + first, reach->ordered - first);
	follow_edges(search);
}

void rc_reach_search(struct rc_reach *reach, bool stops_at_fixtures)
{
	struct search search = { .reach = reach,
				 .mark = RC_IS_REACHABLE | RC_MAY_BE_REACHABLE,
				 .stops_at_fixtures = stops_at_fixtures };

	search.progress = rc_progress_start("Finding paths", 2ULL * reach->graph->node_count);
	find_roots(reach);
	search_from_roots(&search, AT_ONCE);
	search_from_roots(&search, AFTER_EDGES);
	follow_pointers(&search);
	search_from_roots(&search, AFTER_POINTERS);
	follow_pointers(&search);
	reach->reachable = reach->ordered;
	free(search.pointers);
	spread_uncertainty(reach);
}

void rc_reach_find(struct rc_reach *reach, const struct rc_graph *graph)
{
	*reach = (struct rc_reach){
		.graph = graph,
		.flags = rc_calloc_large(graph->node_count, sizeof(*reach->flags)),
		.via = rc_calloc_large(graph->node_count, sizeof(*reach->via)),
		.order = rc_calloc_large(graph->node_count, sizeof(*reach->order)),
	};
	rc_reach_search(reach, false);
}

void rc_reach_extend(struct rc_reach *reach, const uint32_t *anchors, uint32_t count)
{
	struct search search = { .reach = reach, .next = reach->ordered };

	for (uint32_t i = 0; i < count; i++) {
		reach->flags[anchors[i]] |= RC_IS_ANCHOR;
		reach->order[reach->ordered++] = anchors[i];
	}
	follow_edges(&search);
}

void rc_reach_destroy(struct rc_reach *reach)
{
	free(reach->flags);
	free(reach->via);
	free(reach->order);
}
