/* The answers about random heaps, beside those that the definitions give by brute force. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/alloc.h"
#include "graphs.h"
#include "output/graph/formats.h"
#include "output/graph/words.h"

#define MOST_NODES 48
#define ROUNDS 1500
#define FAR 1000

typedef uint64_t node_set;

static const struct rc_heap_query query = { .why = "*" };
static struct rc_graph graph;
static struct rc_heap_analysis analysis;

static node_set only(uint32_t node)
{
	return (node_set)1 << node;
}

static uint32_t incoming(uint32_t node, bool guessed)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < graph.edge_count; i++)
		count += graph.edges[i].to == node && graph.edges[i].strength == RC_EDGE_STRONG &&
			 graph.edges[i].guessed == guessed;
	return count;
}

/* Who holds whom, and the roots, with or without believing guesses. */
struct truth {
	node_set holds[MOST_NODES];
	node_set roots;
};

static struct truth find_truth(bool believe)
{
	struct truth truth = { 0 };
	node_set explained = 0;

	for (uint32_t node = 0; node < graph.node_count; node++) {
		uint32_t strong = graph.nodes[node].strong;
		bool pinned = !strong || graph.nodes[node].flags & RC_NODE_PINNED;

		if (!pinned && strong == incoming(node, false))
			explained |= only(node);
		else if (pinned || !believe ||
			 strong != incoming(node, false) + incoming(node, true))
			truth.roots |= only(node);
	}
	for (const struct rc_edge *edge = graph.edges; edge < graph.edges + graph.edge_count;
	     edge++)
		if (edge->strength == RC_EDGE_STRONG &&
		    (!edge->guessed || (believe && !(explained & only(edge->to)))))
			truth.holds[edge->from] |= only(edge->to);
	return truth;
}

static node_set step_from(const struct truth *truth, node_set nodes)
{
	for (uint32_t node = 0, count = graph.node_count; node < count; node++)
		if (nodes & only(node))
			return truth->holds[node] | step_from(truth, nodes & ~only(node));
	return 0;
}

static node_set spread(const struct truth *truth, node_set nodes, node_set avoided)
{
	node_set seen = 0;

	for (nodes &= ~avoided; nodes; nodes = step_from(truth, nodes) & ~avoided & ~seen)
		seen |= nodes;
	return seen;
}

static uint64_t bytes_of(node_set nodes)
{
	uint64_t bytes = 0;

	for (uint32_t node = 0; node < graph.node_count; node++)
		bytes += nodes & only(node) ? graph.nodes[node].size : 0;
	return bytes;
}

static node_set flagged(enum rc_reach_flag flag)
{
	node_set nodes = 0;

	for (uint32_t node = 0; node < graph.node_count; node++)
		nodes |= analysis.reach.flags[node] & flag ? only(node) : 0;
	return nodes;
}

static node_set cycle_of(const struct truth *truth, uint32_t node)
{
	node_set ahead = spread(truth, truth->holds[node], 0);
	node_set cycle = 0;

	for (uint32_t other = 0; other < graph.node_count; other++)
		if (ahead & only(other) && spread(truth, only(other), 0) & only(node))
			cycle |= only(other);
	return cycle;
}

static void for_random_graphs(void (*check)(const struct truth *truth))
{
	uint64_t seed = 5;

	for (int round = 0; round < ROUNDS; round++) {
		make_random_graph(&graph, &seed, MOST_NODES);
		rc_heap_analyze(&analysis, &graph, &query);

		struct truth truth = find_truth(true);

		check(&truth);
		rc_heap_analysis_destroy(&analysis);
		rc_graph_destroy(&graph);
	}
}

/* Criterion sends a message for each assertion, even one that holds. */
#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition))                                                                  \
			cr_assert_fail(#condition);                                                \
	} while (0)

static uint64_t cycles_met[2];

static void check_ring(const struct truth *truth, const struct rc_leak *leak)
{
	uint32_t start = leak->ring.start;
	uint32_t length = 1;

	for (node_set ahead = truth->holds[start]; !(ahead & only(start)); length++)
		ahead = step_from(truth, ahead);
	CHECK(leak->ring.length == length && leak->ring.end == start);
	CHECK(__builtin_popcountll(cycle_of(truth, start)) == (int)leak->smallest);
}

static void check_leaks(const struct truth *truth)
{
	struct truth typed = find_truth(false);
	node_set reachable = spread(truth, truth->roots, 0);
	node_set doubtful = spread(&typed, typed.roots, 0);
	uint64_t cycles[2] = { 0 };

	CHECK(flagged(RC_IS_ROOT) == truth->roots);
	CHECK(flagged(RC_IS_REACHABLE) == reachable);
	for (uint32_t node = 0; node < graph.node_count; node++) {
		node_set cycle = reachable & only(node) ? 0 : cycle_of(truth, node);

		CHECK(__builtin_popcountll(cycle & flagged(RC_IS_ANCHOR)) == !!cycle);
		if (cycle && __builtin_ctzll(cycle) == (int)node)
			cycles[!(doubtful & only(node))]++;
	}
	for (uint32_t i = 0; i < analysis.leaks.count; i++) {
		const struct rc_leak *leak = &analysis.leaks.items[i];

		cycles[leak->certain] -= leak->count;
		cycles_met[leak->certain] += leak->count;
		check_ring(truth, leak);
	}
	CHECK(!cycles[0] && !cycles[1]);
	CHECK(rc_leak_totals(&analysis, false).bytes == bytes_of(~reachable));
}

Test(graph, leaks_are_the_unreachable_cycles)
{
	for_random_graphs(check_leaks);
	cr_assert(cycles_met[false] > 100 && cycles_met[true] > 100);
}

/* What would have no path if the node went. */
static node_set dominated_by(const struct truth *truth, uint32_t node)
{
	node_set reachable = flagged(RC_IS_REACHABLE);
	bool leaked = !(reachable & only(node));
	node_set starts = leaked ? flagged(RC_IS_ANCHOR) : truth->roots;
	node_set avoided = leaked ? reachable : 0;

	return spread(truth, starts, avoided) & ~spread(truth, starts, avoided | only(node));
}

static void check_retained(const struct truth *truth)
{
	node_set by_row[TYPE_COUNT] = { 0 };
	uint64_t counts[TYPE_COUNT] = { 0 };

	CHECK(analysis.census.row_count == TYPE_COUNT - 1);
	for (uint32_t node = 0; node < graph.node_count; node++) {
		node_set dominated = dominated_by(truth, node);
		uint32_t row = rc_row_of(&analysis.census, node);

		CHECK(analysis.dominators.retained[node] == bytes_of(dominated));
		CHECK(!strcmp(analysis.census.rows[row].name, rc_node_type_name(&graph, node)));
		by_row[row] |= dominated;
		counts[row]++;
	}
	for (uint32_t row = 0; row < analysis.census.row_count; row++) {
		CHECK(analysis.census.rows[row].retained == bytes_of(by_row[row]));
		CHECK(analysis.census.rows[row].count == counts[row]);
	}
}

Test(graph, retained_bytes_are_what_would_go)
{
	for_random_graphs(check_retained);
}

static void check_paths(const struct truth *truth)
{
	node_set seen = 0;
	node_set level = truth->roots;

	for (uint32_t distance = 0; level; distance++, level = step_from(truth, level) & ~seen) {
		seen |= level;
		for (uint32_t node = 0; node < graph.node_count; node++) {
			if (!(level & only(node)))
				continue;

			struct rc_path path = rc_path_to(&analysis.census, &analysis.reach, node);
			uint32_t length = 0;

			for (size_t i = 0; i < path.step_count; i++) {
				const struct rc_edge *edge = path.steps[i].edge;

				CHECK(truth->holds[edge->from] & only(edge->to));
				length += path.steps[i].times + path.steps[i].skipped;
			}
			CHECK(truth->roots & only(path.start));
			CHECK(path.length == distance && length == distance);
		}
	}
}

Test(graph, paths_are_the_shortest)
{
	for_random_graphs(check_paths);
}

static void check_partitions(const struct truth *truth)
{
	uint64_t held = 0;
	uint64_t routed = 0;
	struct rc_growth growth;

	for (uint32_t i = 0; i < analysis.holders.count; i++)
		held += analysis.holders.items[i].contents.bytes;
	CHECK(held == bytes_of(spread(truth, truth->roots, 0)));
	CHECK(!rc_heap_explain(&analysis));
	for (uint32_t i = 0; i < analysis.why.count; i++)
		routed += analysis.why.items[i].count;
	CHECK(routed == graph.node_count);
	rc_growth_find(&growth, &analysis, &analysis, 0);
	CHECK(!growth.type_count);
}

Test(graph, each_object_has_one_holder_and_one_route)
{
	for_random_graphs(check_partitions);
}

static void check_retainers(uint32_t most)
{
	struct rc_retainers tree = rc_retainers_find(&analysis, most);
	RC_AUTO_FREE struct rc_retainer *items = tree.items;
	RC_AUTO_FREE uint64_t *below = rc_calloc(tree.count, sizeof(*below));

	CHECK(items->bytes == analysis.bytes && items->nodes == graph.node_count);
	CHECK(most ? tree.count <= 2 * most : !tree.left_out);
	for (uint32_t i = tree.count; i--;) {
		RC_AUTO_FREE char *name = rc_retainer_text(&analysis.reach, &items[i]);
		RC_AUTO_FREE char *field = rc_retainer_field_text(&graph, &items[i]);

		CHECK(items[i].bytes == items[i].own_bytes + below[i]);
		CHECK(items[i].depth <= RC_RETAINER_LEVELS);
		CHECK(!strstr(name, "secret") && !strstr(field, "secret"));
		if (i)
			below[items[i].parent] += items[i].bytes;
		if (items[i].kind == RC_RETAINER_CYCLES)
			CHECK(items[i].bytes == rc_leak_totals(&analysis, false).bytes);
		if (items[i].kind == RC_RETAINER_LOST)
			CHECK(items[i].bytes == rc_lost_totals(&analysis, false).bytes);
	}
}

static void check_retaining_paths(const struct truth *truth RC_UNUSED)
{
	check_retainers(0);
	check_retainers(5);
}

Test(graph, each_byte_has_one_retaining_path_without_keys)
{
	for_random_graphs(check_retaining_paths);
}

#define LONG 400000

static void link_nodes(uint32_t from, uint32_t to, const char *name)
{
	rc_graph_add_edge(&graph,
			  (struct rc_edge){ from, to, .name = rc_graph_intern(&graph, name) });
	graph.nodes[to].strong++;
}

static void make_chain(uint32_t length, uint32_t loose)
{
	rc_graph_init(&graph, RC_CONTENTS_ALL);
	add_types(&graph);
	for (uint32_t i = 0; i < length + loose; i++)
		rc_graph_add_node(&graph, (struct rc_node){ .address = 16 * (i + 1), .size = 16 });
	for (uint32_t i = 1; i < length; i++)
		link_nodes(i - 1, i, "next");
}

static void answer(void)
{
	rc_graph_finish(&graph);
	rc_heap_analyze(&analysis, &graph, &query);
}

static void forget(void)
{
	rc_heap_analysis_destroy(&analysis);
	rc_graph_destroy(&graph);
}

static void assert_path(uint32_t node, const char *expected)
{
	struct rc_path path = rc_path_to(&analysis.census, &analysis.reach, node);
	RC_AUTO_FREE char *text = rc_path_text(&analysis.reach, &path);

	cr_assert_str_eq(text, expected);
}

/* Recursion would overflow the stack on this, and a quadratic step would take hours. */
Test(graph, a_long_list_whose_end_holds_shared_objects, .fini = forget, .timeout = 60)
{
	make_chain(LONG, LONG);
	for (uint32_t i = LONG; i < 2 * LONG; i++) {
		link_nodes(LONG - 1, i, "far");
		link_nodes(0, i, "near");
	}
	answer();
	cr_assert_eq(analysis.dominators.retained[0], 16 * 2 * LONG);
	cr_assert_eq(analysis.dominators.retained[1], 16 * (LONG - 1));
	assert_path(LONG - 1, "unknown holder -> A.next (399,999 times) -> A");
	cr_assert_null(rc_heap_explain(&analysis));
	cr_assert_eq(analysis.why.count, 3);

	RC_AUTO_FREE struct rc_retainer *branches = rc_retainers_find(&analysis, 0).items;

	cr_assert(branches[2].recursive && branches[2].own_nodes == 2 * LONG);
}

Test(graph, a_chain_of_different_fields_stays_within_the_levels, .fini = forget, .timeout = 60)
{
	make_chain(1, 999);
	for (uint32_t i = 1; i < 1000; i++) {
		graph.nodes[i].type = 3;
		link_nodes(i - 1, i, rc_grouped(i).text);
	}
	answer();
	check_retainers(0);
}

Test(graph, a_long_ring_is_one_leak, .fini = forget, .timeout = 60)
{
	make_chain(LONG, 0);
	link_nodes(LONG - 1, 0, "next");
	answer();

	RC_AUTO_FREE char *ring = rc_ring_text(&graph, &analysis.leaks.items->ring);

	cr_assert_eq(analysis.leaks.count, 1);
	cr_assert_str_eq(ring, "A.next (400,000 times) -> A");
}

Test(graph, a_long_path_keeps_its_two_ends, .fini = forget)
{
	make_chain(1, FAR);
	for (uint32_t i = 0; i < FAR; i++)
		link_nodes(i, i + 1, i % 2 ? "odd" : "even");
	answer();

	struct rc_path path = rc_path_to(&analysis.census, &analysis.reach, FAR);

	cr_assert_eq(path.step_count, RC_PATH_STEPS);
	cr_assert_eq(path.steps[RC_PATH_STEPS / 2 - 1].skipped, FAR - RC_PATH_STEPS);
	cr_assert(!path.steps->edge->from && path.steps[RC_PATH_STEPS - 1].edge->to == FAR);
}

Test(graph, families_of_any_size_have_one_shape, .fini = forget)
{
	make_chain(0, 2 + 3 + 4);
	for (uint32_t parent = 0, children = 1; children <= 3; parent += 1 + children++) {
		for (uint32_t child = parent + 1; child <= parent + children; child++) {
			graph.nodes[child].type = 2;
			link_nodes(parent, child, "child");
			link_nodes(child, parent, "parent");
		}
	}
	answer();

	const struct rc_leak *leak = analysis.leaks.items;
	RC_AUTO_FREE char *ring = rc_ring_text(&graph, &leak->ring);

	cr_assert(analysis.leaks.count == 1 && leak->count == 3);
	cr_assert(leak->smallest == 2 && leak->largest == 4);
	cr_assert_str_eq(ring, "A.child -> C.parent -> A");
}

Test(graph, a_glob_may_leave_out_the_module_and_the_arguments)
{
	const char *name = "App.Cache<(Swift.Int) -> App.Key>.Entry";

	cr_assert(rc_type_name_matches(name, name));
	cr_assert(rc_type_name_matches(name, "Cache.Entry"));
	cr_assert(rc_type_name_matches(name, "App.Cache<*"));
	cr_assert_not(rc_type_name_matches(name, "App.Key"));
	cr_assert_not(rc_type_name_matches(name, "Cache"));
	cr_assert_not(rc_type_name_matches("<closure context: App.Key>", "Key*"));
}
