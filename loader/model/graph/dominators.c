/*
 * The shortest paths form a tree, and in a heap most nodes are dominated by their parent in it.
 * That is so for a node whose edges all come from its parent, or from itself, its siblings and its
 * children, provided that the same is so for those. Trees, lists in both directions, and elements
 * of a collection that hold each other all pass. One pass over the edges finds the contested nodes,
 * which do not, and only they and the paths to their holders need the general algorithm.
 */
#include "model/graph/dominators.h"

#include "base/large.h"
#include "base/progress.h"
#include "model/graph/semidominators.h"

struct search {
	struct rc_dominators *dominators;
	struct rc_subgraph part;
};

static void start_with_paths(void *context, struct rc_slice nodes)
{
	const struct search *search = context;
	const struct rc_reach *reach = search->part.reach;
	const struct rc_graph *graph = reach->graph;
	struct rc_dominators *dominators = search->dominators;

	for (uint32_t node = nodes.first; node < nodes.end; node++) {
		uint32_t ahead = rc_ahead(reach->via, nodes.end, node, 2 * RC_LOOK_AHEAD);

		rc_read_ahead(&graph->nodes[node]);
		if (ahead < graph->edge_count)
			__builtin_prefetch(rc_source(graph, ahead));
		dominators->parent[node] =
			rc_starts_path(reach, node) ? RC_NONE : *rc_source(graph, reach->via[node]);
		dominators->retained[node] = graph->nodes[node].size;
		dominators->end[node] = 1;
	}
}

static void mark_targets_of_far_edges(void *context, struct rc_slice edges)
{
	const struct search *search = context;
	const struct rc_reach *reach = search->part.reach;
	const uint32_t *parent = search->dominators->parent;

	for (size_t i = edges.first; i < edges.end; i++) {
		const struct rc_edge *edge = &reach->graph->edges[i];
		uint32_t above = parent[edge->from];
		uint64_t *word = &search->part.contested[edge->to / 64];
		uint64_t bit = 1ULL << edge->to % 64;

		rc_read_ahead(edge);
		if (edges.end - i > 2 * RC_LOOK_AHEAD)
			__builtin_prefetch(&parent[edge[2 * RC_LOOK_AHEAD].to]);
		if (parent[edge->to] != above && parent[edge->to] != edge->from &&
		    edge->to != above && !(__atomic_load_n(word, __ATOMIC_RELAXED) & bit) &&
		    rc_edge_counts(reach, i))
			__atomic_fetch_or(word, bit, __ATOMIC_RELAXED);
	}
}

/* A path that avoids a contested node's parent may go on to its siblings, or to that parent. */
static bool spread_contest(const struct search *search, uint32_t *queue)
{
	const struct rc_reach *reach = search->part.reach;
	const struct rc_graph *graph = reach->graph;
	uint64_t *contested = search->part.contested;
	uint32_t count = 0;

	for (size_t word = 0; word < RC_SET_WORDS(graph->node_count); word++)
		for (uint64_t bits = contested[word]; bits; bits &= bits - 1)
			queue[count++] = 64 * word + __builtin_ctzll(bits);
	for (uint32_t next = 0; next < count; next++) {
		uint32_t node = queue[next];
		uint32_t end = rc_edges_end(graph, node);

		rc_prefetch_node(graph, rc_ahead(queue, count, next, 2 * RC_LOOK_AHEAD));
		rc_prefetch_edges(graph, rc_ahead(queue, count, next, RC_LOOK_AHEAD));
		for (uint32_t i = *rc_first_edge(graph, node); i < end; i++) {
			uint32_t to = *rc_target(graph, i);

			if (rc_set_has(contested, to) || search->dominators->parent[to] == node ||
			    !rc_edge_counts(reach, i))
				continue;
			rc_set_add(contested, to);
			queue[count++] = to;
		}
	}
	return count;
}

static void select_contesting_edges(void *context, struct rc_slice edges, struct rc_numbers *chosen)
{
	const struct rc_subgraph *part = context;

	for (size_t i = edges.first; i < edges.end; i++) {
		const uint32_t *target = rc_target(part->reach->graph, i);

		rc_read_ahead(target);
		if (rc_set_has(part->contested, *target) && rc_edge_counts(part->reach, i))
			RC_PUSH(chosen->items, chosen->count, i);
	}
}

static void add_path(struct search *search, uint32_t node)
{
	for (; node != RC_NONE && !rc_set_has(search->part.nodes, node);
	     node = search->dominators->parent[node]) {
		rc_set_add(search->part.nodes, node);
		search->part.node_count++;
	}
}

static void settle_contested(struct search *search)
{
	struct rc_subgraph *part = &search->part;
	const struct rc_graph *graph = part->reach->graph;
	RC_AUTO_FREE uint64_t *nodes = part->nodes =
		rc_calloc(RC_SET_WORDS(graph->node_count), sizeof(*nodes));

	part->edges = rc_parallel_select(graph->edge_count, RC_SLICE_ITEMS, select_contesting_edges,
					 part);
	for (size_t i = 0; i < part->edges.count; i++) {
		add_path(search, *rc_source(graph, part->edges.items[i]));
		add_path(search, *rc_target(graph, part->edges.items[i]));
	}
	rc_subgraph_dominators(part, search->dominators->parent);
}

/* Here and below, `order` has every dominator before what it dominates. */
static void add_up_sizes(void *context)
{
	const struct search *search = context;
	const uint32_t *order = search->part.reach->order;
	const uint32_t *parent = search->dominators->parent;
	uint64_t *retained = search->dominators->retained;

	for (uint32_t i = search->part.reach->graph->node_count; i--;) {
		uint32_t ahead = order[i >= 2 * RC_LOOK_AHEAD ? i - 2 * RC_LOOK_AHEAD : i];

		__builtin_prefetch(&parent[ahead]);
		__builtin_prefetch(&retained[ahead]);
		if (parent[order[i]] != RC_NONE)
			retained[parent[order[i]]] += retained[order[i]];
	}
}

/*
 * `end` first counts the nodes that each dominates, then is the next free place under it, and so
 * comes to be the end.
 */
static void lay_out_tree(void *context)
{
	const struct search *search = context;
	struct rc_dominators *dominators = search->dominators;
	const uint32_t *order = search->part.reach->order;
	uint32_t count = search->part.reach->graph->node_count;
	struct rc_progress_step progress = rc_progress_start("Adding up sizes", 2ULL * count);
	uint32_t next_top = 0;

	for (uint32_t i = count; i--;) {
		uint32_t node = order[i];
		uint32_t ahead = order[i >= 2 * RC_LOOK_AHEAD ? i - 2 * RC_LOOK_AHEAD : i];
		uint32_t parent = dominators->parent[node];

		rc_progress_tick(&progress, count - i);
		__builtin_prefetch(&dominators->parent[ahead]);
		__builtin_prefetch(&dominators->end[ahead]);
		if (parent != RC_NONE)
			dominators->end[parent] += dominators->end[node];
	}
	for (uint32_t i = 0; i < count; i++) {
		uint32_t node = order[i];
		uint32_t parent = dominators->parent[node];
		uint32_t *next = parent == RC_NONE ? &next_top : &dominators->end[parent];
		uint32_t place = *next;
		uint32_t ahead = rc_ahead(order, count, i, 2 * RC_LOOK_AHEAD);

		rc_progress_tick(&progress, (uint64_t)count + i);
		__builtin_prefetch(&dominators->parent[ahead]);
		__builtin_prefetch(&dominators->end[ahead]);
		dominators->tree[place] = node;
		*next += dominators->end[node];
		dominators->end[node] = place + 1;
	}
}

void rc_dominators_find(struct rc_dominators *dominators, const struct rc_reach *reach)
{
	uint32_t count = reach->graph->node_count;
	RC_AUTO_FREE uint64_t *contested = rc_calloc(RC_SET_WORDS(count), sizeof(*contested));
	struct search search = { dominators, { reach, .contested = contested } };

	*dominators = (struct rc_dominators){
		.parent = rc_calloc_large(count, sizeof(*dominators->parent)),
		.retained = rc_calloc_large(count, sizeof(*dominators->retained)),
		.end = rc_calloc_large(count, sizeof(*dominators->end)),
		.tree = rc_calloc_large(count, sizeof(*dominators->tree)),
	};
	rc_parallel(count, RC_SLICE_ITEMS, start_with_paths, &search);
	rc_parallel(reach->graph->edge_count, RC_SLICE_ITEMS, mark_targets_of_far_edges, &search);
	/* The tree is not yet filled, and serves as the queue. */
	if (spread_contest(&search, dominators->tree))
		settle_contested(&search);
	rc_run_both(count, lay_out_tree, add_up_sizes, &search);
}

void rc_dominators_destroy(struct rc_dominators *dominators)
{
	free(dominators->parent);
	free(dominators->retained);
	free(dominators->end);
	free(dominators->tree);
}
