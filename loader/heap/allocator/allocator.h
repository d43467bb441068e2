/* A memory allocator, as one table. It finds its blocks in a snapshot, and knows no runtime. */
#pragma once

#include "runtime/heap_ops.h"

/* One allocator's pass over the anonymous memory, in ascending order of addresses. */
struct rc_block_search {
	struct rc_space *space;
	uint64_t first_page; /* of the current mapping, after any variables and stacks */
	uint64_t state;	     /* the allocator's own; starts as 0 */
	/* Call it in ascending order of addresses. True if the block holds an object. */
	bool (*visit)(struct rc_block_search *search, uint64_t address, struct rc_block block);
};

struct rc_allocator_ops {
	/*
	 * If a region of this allocator starts at the page, visits its blocks that are in use and
	 * returns where it ends. Otherwise returns 0, and the next allocator is asked.
	 */
	uint64_t (*visit_region)(struct rc_block_search *search, uint64_t page);
	/* Gives again what `visit` was told of a block. Null if it is never told a size. */
	struct rc_block (*block_at)(struct rc_space *space, uint64_t address);
};

extern const struct rc_allocator_ops rc_glibc_allocator;
/* The fallback, which takes every page. */
extern const struct rc_allocator_ops rc_unknown_allocator;

/* Visits each aligned address of the span that might start a block, with no size. */
void rc_visit_possible_blocks(struct rc_block_search *search, struct rc_span span);
