#include <criterion/criterion.h>

#include "base/alloc.h"
#include "heap/memory.h"

#define START (1 << 20)

/* Four pages: one in swap, one of zeros that is shared, one shared with a child, one plain. */
static void check_rows(uint64_t page)
{
	RC_AUTO_FREE uint8_t *pages = rc_calloc(4, page);
	struct rc_space space = {
		.buffer = pages,
		.runs = &(struct rc_run){ START, START + 4 * page, 0 },
		.run_count = 1,
		.page_size = page,
		.residency = { .bytes = 10 * page,
			       .file_bytes = 7 * page,
			       .swapped = &(struct rc_span){ START, START + page },
			       .swapped_count = 1,
			       .shared = &(struct rc_span){ START + page, START + 3 * page },
			       .shared_count = 1 },
	};
	struct rc_allocations allocations = {
		.blocks = &(struct rc_allocation){ .address = START + 16, .size = 3 * page },
		.count = 1,
		.regions = &(struct rc_span){ START, START + 4 * page },
		.region_count = 1,
	};
	struct rc_graph graph;

	pages[0] = pages[2 * page + 9] = 1;
	rc_graph_init(&graph, RC_CONTENTS_NONE);
	rc_heap_account_memory(&space, &allocations, NULL, 0, &graph);
	cr_assert_eq(graph.memory.blocks, page + 16);
	cr_assert_eq(graph.memory.free, page - 16);
	cr_assert_eq(graph.memory.files, 7 * page);
	cr_assert_eq(graph.memory.other, page);
	cr_assert_eq(graph.memory.resident, 10 * page);
	rc_graph_destroy(&graph);
}

Test(memory, counts_neither_swapped_pages_nor_the_page_of_zeros)
{
	for (uint64_t page = RC_MIN_PAGE; page <= RC_MAX_PAGE; page *= 4)
		check_rows(page);
}
