/* An allocator is one file that fills in a table. It reads a snapshot, and knows no runtime. */
#pragma once

#include "base/alloc.h"
#include "heap/allocator/allocator.h"

/* The state of reading one allocator. */
struct rc_allocator_reader {
	struct rc_space *space;
	/* Where no heap is: variables, stacks and the earlier allocators' regions. Ascending. */
	const struct rc_span *taken;
	size_t taken_count;
	/* Add the blocks in ascending order. Its regions may come in any order, and overlap. */
	struct rc_allocations found;
};

struct rc_allocator_ops {
	const char *name;
	/* Finds nothing if the process does not use this allocator. */
	void (*read)(struct rc_allocator_reader *reader);
	/* A block's size exceeds what was asked for by less than this. */
	uint64_t (*slack)(const struct rc_space *space, struct rc_allocation block);
};

extern const struct rc_allocator_ops rc_glibc_allocator;

static inline void rc_reader_add_block(struct rc_allocator_reader *reader,
				       struct rc_allocation block)
{
	RC_PUSH(reader->found.blocks, reader->found.count, block);
}

void rc_reader_add_region(struct rc_allocator_reader *reader, struct rc_span region);

/* The first page from this one on that is in the copy, anonymous and not taken; or UINT64_MAX. */
uint64_t rc_reader_next_page(const struct rc_allocator_reader *reader, uint64_t page);
