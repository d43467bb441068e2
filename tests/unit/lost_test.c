#include <criterion/criterion.h>

#include "graphs.h"
#include "model/graph/analysis.h"

static const struct rc_heap_query query;

/* A recording may have any flags on any node. */
Test(lost, every_leaked_node_is_in_one_finding)
{
	uint64_t lost_groups = 0;

	for (uint64_t round = 0, seed = 14; round < 500; round++) {
		struct rc_heap_analysis analysis;
		struct rc_graph graph;

		make_random_graph(&graph, &seed, 60);
		for (uint32_t i = 0; i < graph.node_count; i++) {
			graph.nodes[i].flags |= (below(&seed, 2) ? RC_NODE_TRACED : 0) |
						(below(&seed, 20) ? 0 : RC_NODE_WAITING) |
						(below(&seed, 10) ? 0 : RC_NODE_FIXTURE);
			graph.nodes[i].strong *= below(&seed, 3) != 0;
		}
		rc_heap_analyze(&analysis, &graph, &query);

		const struct rc_leaks *leaks = &analysis.leaks;
		uint64_t bytes = leaks->abandoned.bytes;

		for (uint32_t i = 0; i < leaks->count; i++)
			bytes += leaks->items[i].contents.bytes;
		for (uint32_t i = 0; i < leaks->lost_count; i++) {
			bytes += leaks->lost[i].contents.bytes;
			cr_assert_eq(leaks->group_of[leaks->lost[i].example], leaks->count + i);
		}
		for (uint32_t i = 0; i < graph.node_count; i++)
			bytes -= rc_is_leaked(&analysis.reach, i) ? graph.nodes[i].size : 0;
		cr_assert_eq(analysis.reach.ordered, graph.node_count);
		cr_assert_eq(bytes, 0);
		lost_groups += leaks->lost_count;
		rc_heap_analysis_destroy(&analysis);
		rc_graph_destroy(&graph);
	}
	cr_assert_gt(lost_groups, 500);
}

Test(lost, a_cycle_that_only_a_fixture_holds_is_a_leak)
{
	enum {
		ROOT,
		FIXTURE,
		CYCLE,
		PLAIN,
		SHARED_CYCLE,
		NODES
	};
	static const uint32_t edges[][2] = {
		{ ROOT, FIXTURE },	   { FIXTURE, CYCLE },
		{ CYCLE, CYCLE },	   { FIXTURE, PLAIN },
		{ FIXTURE, FIXTURE },	   { ROOT, SHARED_CYCLE },
		{ FIXTURE, SHARED_CYCLE }, { SHARED_CYCLE, SHARED_CYCLE },
	};
	struct rc_heap_analysis analysis;
	struct rc_graph graph;

	rc_graph_init(&graph, RC_CONTENTS_NONE);
	add_types(&graph);
	for (uint64_t i = 0; i < NODES; i++)
		rc_graph_add_node(&graph, (struct rc_node){ .address = 16 * (i + 1), .size = 16 });
	for (size_t i = 0; i < sizeof(edges) / sizeof(*edges); i++) {
		rc_graph_add_edge(&graph,
				  (struct rc_edge){ .from = edges[i][0], .to = edges[i][1] });
		graph.nodes[edges[i][1]].strong++;
	}
	graph.nodes[FIXTURE].flags = RC_NODE_FIXTURE;
	rc_graph_finish(&graph);
	rc_heap_analyze(&analysis, &graph, &query);
	for (uint32_t i = 0; i < NODES; i++)
		cr_assert_eq(rc_is_leaked(&analysis.reach, i), i == CYCLE);
	cr_assert(analysis.leaks.count == 1 && !analysis.leaks.lost_count);
	rc_heap_analysis_destroy(&analysis);
	rc_graph_destroy(&graph);
}
