/* Graphs that are big enough to be divided among threads, beside plain ways to the same answers. */
#include <criterion/criterion.h>
#include <string.h>

#include "graphs.h"
#include "model/graph/analysis.h"
#include "model/graph/batches.h"
#include "model/graph/semidominators.h"

#define NODES 300000
#define SLOW_EVERY 7
#define LONG_ITEM 140000

static const unsigned thread_counts[] = { 1, 2, 7 };
static struct rc_graph graph;

static void hold(uint32_t from, uint32_t to)
{
	graph.nodes[to].strong++;
	rc_graph_add_edge(&graph, (struct rc_edge){ .from = from, .to = to });
}

/* A wide tree with edges to siblings and parents, some to anywhere, and a few leaked rings. */
static void make_graph(uint32_t far_edges)
{
	uint64_t seed = 17;
	uint32_t reachable = NODES - 100;

	rc_graph_init(&graph, RC_CONTENTS_NONE);
	add_types(&graph);
	for (uint32_t i = 0; i < NODES; i++)
		rc_graph_add_node(&graph,
				  (struct rc_node){ 256ULL * (i + 1), 16 + below(&seed, 200),
						    .type = below(&seed, 4), .strong = !i });
	for (uint32_t node = 1; node < reachable; node++)
		hold(node / 8, node);
	for (uint32_t node = 8; node < reachable - 8; node++)
		if (below(&seed, 2))
			hold(node, below(&seed, 8) ? node ^ below(&seed, 8) : node / 8);
	for (uint32_t node = reachable; node < NODES; node++)
		hold(node, node ^ 1);
	for (uint32_t i = 0; i < far_edges; i++)
		hold(below(&seed, NODES), below(&seed, reachable));
	rc_graph_finish(&graph);
}

/* Breadth first from node 0, one edge at a time. */
static void check_paths(const struct rc_reach *reach)
{
	RC_AUTO_FREE bool *seen = rc_calloc(NODES, sizeof(*seen));
	uint32_t count = 1;
	bool same = reach->order[0] == 0;

	seen[0] = true;
	for (uint32_t next = 0; same && next < count; next++) {
		uint32_t node = reach->order[next];

		for (uint32_t i = graph.nodes[node].first_edge; i < rc_edges_end(&graph, node);
		     i++) {
			uint32_t to = graph.edges[i].to;

			same &= graph.edges[i].from == node &&
				(seen[to] || (reach->order[count++] == to && reach->via[to] == i));
			seen[to] = true;
		}
	}
	cr_assert(same && count == NODES - 100 && reach->reachable == count);
}

/* With every node contested, the general algorithm does it all. */
static void check_dominators(const struct rc_heap_analysis *analysis)
{
	size_t bytes = RC_SET_WORDS(NODES) * sizeof(uint64_t);
	RC_AUTO_FREE uint64_t *all = memset(rc_calloc(1, bytes), 0xff, bytes);
	RC_AUTO_FREE uint32_t *parent = rc_calloc(NODES, sizeof(*parent));
	struct rc_subgraph whole = { &analysis->reach, all, NODES, .contested = all };

	for (uint32_t i = 0; i < graph.edge_count; i++)
		if (rc_edge_counts(&analysis->reach, i))
			RC_PUSH(whole.edges.items, whole.edges.count, i);
	rc_subgraph_dominators(&whole, parent);
	cr_assert(!memcmp(parent, analysis->dominators.parent, NODES * sizeof(*parent)));
}

Test(parallel, the_analysis_is_the_same_with_any_number_of_threads_and_with_an_outline)
{
	static const uint32_t far_edges[] = { 0, 300, NODES / 4 };

	for (size_t i = 0; i < RC_LENGTH(far_edges) * RC_LENGTH(thread_counts); i++) {
		struct rc_heap_analysis analysis;

		rc_set_thread_count(thread_counts[i % RC_LENGTH(thread_counts)]);
		make_graph(far_edges[i / RC_LENGTH(thread_counts)]);
		if (i % 2)
			rc_graph_outline(&graph);
		rc_heap_analyze(&analysis, &graph, &(struct rc_heap_query){ 0 });
		check_paths(&analysis.reach);
		check_dominators(&analysis);
		cr_assert_eq(rc_leak_totals(&analysis, false).cycles, 50);
		cr_assert_eq(analysis.objects.count, NODES);
		cr_assert_eq(analysis.dominators.retained[0] + rc_leaked_bytes(&analysis, false),
			     analysis.bytes);
		rc_heap_analysis_destroy(&analysis);
		rc_graph_destroy(&graph);
	}
}

static uint32_t edges_of_item(uint32_t item)
{
	return item == LONG_ITEM ? NODES : item % 3;
}

static void add_elements(void *context RC_UNUSED, struct rc_slice items,
			 struct rc_edge_batch *batch)
{
	for (uint32_t i = items.first; i < items.end; i++)
		rc_batch_add(batch, (struct rc_edge){ .from = LONG_ITEM, .to = i });
}

static void add_quickly(void *context RC_UNUSED, struct rc_slice items, struct rc_edge_batch *batch)
{
	for (uint32_t item = items.first; item < items.end; item++) {
		if (item % SLOW_EVERY == 0)
			rc_batch_put_off(batch, item);
		for (uint32_t i = 0; item % SLOW_EVERY && i < edges_of_item(item); i++)
			rc_batch_add(batch, (struct rc_edge){ .from = item, .to = i });
	}
}

static void add_slowly(void *context RC_UNUSED, uint32_t item)
{
	if (item == LONG_ITEM)
		rc_graph_add_edges(&graph, NODES, (struct rc_edge_source){ .quick = add_elements });
	for (uint32_t i = 0; item != LONG_ITEM && i < edges_of_item(item); i++)
		rc_graph_add_edge(&graph, (struct rc_edge){ .from = item, .to = i });
}

static void add_and_drop(void *context RC_UNUSED, struct rc_slice items,
			 struct rc_edge_batch *batch)
{
	for (uint32_t item = items.first; item < items.end; item++) {
		if (item % SLOW_EVERY == 0)
			rc_batch_put_off(batch, item);
		else
			*rc_batch_add_by_address(batch, item) =
				(struct rc_edge){ .from = item, .to = item % 3 ? item : RC_NONE };
	}
	rc_batch_drop_unfound(batch);
}

static void add_one(void *context RC_UNUSED, uint32_t item)
{
	if (item % 3)
		rc_graph_add_edge(&graph, (struct rc_edge){ .from = item, .to = item });
}

Test(parallel, edges_stay_in_order_when_some_find_no_target)
{
	uint32_t count = 0;
	bool same = true;

	rc_graph_init(&graph, RC_CONTENTS_NONE);
	cr_assert(rc_graph_add_edges(&graph, NODES,
				     (struct rc_edge_source){ add_and_drop, .slow = add_one }));
	for (uint32_t item = 0; item < NODES; item++)
		if (item % 3)
			same &= count < graph.edge_count && graph.edges[count++].to == item;
	cr_assert(same && count == graph.edge_count);
	rc_graph_destroy(&graph);
}

/* An edge's key counts those that were added before it. */
static bool is_indexed(void)
{
	uint32_t edge = 0;
	bool right = true;

	for (uint32_t node = 0; node < graph.node_count; node++) {
		right &= graph.nodes[node].first_edge == edge;
		for (; edge < graph.edge_count && graph.edges[edge].from == node; edge++)
			right &= edge == graph.nodes[node].first_edge ||
				 graph.edges[edge - 1].key < graph.edges[edge].key;
	}
	return right && edge == graph.edge_count;
}

Test(parallel, edges_may_come_and_go_after_a_sort)
{
	unsigned seed = 1;
	uint32_t added = 0;
	uint32_t removed = 0;

	rc_graph_init(&graph, RC_CONTENTS_NONE);
	for (uint32_t node = 0; node < NODES; node++)
		rc_graph_add_node(&graph, (struct rc_node){ 0 });
	for (int round = 0; round < 4; round++) {
		RC_AUTO_FREE uint32_t *indexes = NULL;
		uint32_t count = 0;

		for (uint32_t i = 0; i < (round ? 1000 : NODES); i++)
			rc_graph_add_edge(&graph, (struct rc_edge){ .from = rand_r(&seed) % NODES,
								    .key = added++ });
		for (uint32_t i = 0; i < graph.edge_count; i++)
			if (rand_r(&seed) % 100 == 0)
				RC_PUSH(indexes, count, i);
		rc_graph_remove_edges(&graph, indexes, count);
		removed += count;
		rc_graph_sort_edges(&graph);
		cr_assert(is_indexed() && graph.edge_count == added - removed, "round %d", round);
	}
	rc_graph_destroy(&graph);
}

Test(parallel, edges_come_in_the_order_of_their_items)
{
	for (size_t i = 0; i < RC_LENGTH(thread_counts); i++) {
		uint32_t count = 0;
		bool same = true;

		rc_set_thread_count(thread_counts[i]);
		rc_graph_init(&graph, RC_CONTENTS_NONE);
		cr_assert(rc_graph_add_edges(
			&graph, NODES, (struct rc_edge_source){ add_quickly, .slow = add_slowly }));
		for (uint32_t item = 0; item < NODES; item++)
			for (uint32_t to = 0; to < edges_of_item(item); to++, count++)
				same &= count < graph.edge_count &&
					graph.edges[count].from == item &&
					graph.edges[count].to == to;
		cr_assert(same && count == graph.edge_count);
		rc_graph_destroy(&graph);
	}
}
