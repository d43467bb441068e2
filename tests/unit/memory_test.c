#include <criterion/criterion.h>

#include "heap/memory.h"

#define PAGE ((uint64_t)RC_MIN_PAGE)
#define START (256 * PAGE)

/* Four pages: one in swap, one of zeros that is shared, one shared with a child, one plain. */
Test(memory, counts_neither_swapped_pages_nor_the_page_of_zeros)
{
	static uint8_t pages[4 * PAGE] = { [0] = 1, [2 * PAGE + 9] = 1 };
	struct rc_space space = {
		.buffer = pages,
		.runs = &(struct rc_run){ START, START + 4 * PAGE, 0 },
		.run_count = 1,
		.residency = { .bytes = 10 * PAGE,
			       .file_bytes = 7 * PAGE,
			       .swapped = &(struct rc_span){ START, START + PAGE },
			       .swapped_count = 1,
			       .shared = &(struct rc_span){ START + PAGE, START + 3 * PAGE },
			       .shared_count = 1 },
	};
	struct rc_allocations allocations = {
		.blocks = &(struct rc_allocation){ .address = START + 16, .size = 3 * PAGE },
		.count = 1,
		.regions = &(struct rc_span){ START, START + 4 * PAGE },
		.region_count = 1,
	};
	struct rc_graph graph;

	rc_graph_init(&graph, RC_CONTENTS_NONE);
	rc_heap_account_memory(&space, &allocations, NULL, 0, &graph);
	cr_assert_eq(graph.memory.blocks, PAGE + 16);
	cr_assert_eq(graph.memory.free, PAGE - 16);
	cr_assert_eq(graph.memory.files, 7 * PAGE);
	cr_assert_eq(graph.memory.other, PAGE);
	cr_assert_eq(graph.memory.resident, 10 * PAGE);
	rc_graph_destroy(&graph);
}
