/* The state of reading jemalloc. */
#pragma once

#include "base/order.h"
#include "heap/allocator/reader.h"

/* A block of this many pages has an extent of its own. */
#define LARGE_PAGES 4ULL

struct extent {
	uint64_t page;
	uint64_t entry;
};

struct jemalloc {
	struct rc_allocator_reader *reader;
	struct rc_span *bases; /* ascending */
	size_t base_count;
	uint64_t page; /* its size, a build option that may exceed the kernel's */
	uint64_t root;
	uint64_t leaf; /* the page that the first entry of the current one is for */
	struct extent *extents;
	size_t extent_count;
	unsigned class_shift;
	unsigned quantum;   /* 16, unless it was built for 8 */
	uint64_t large_pad; /* a page, if large blocks start at random offsets */
};

static inline bool is_in_base(const struct jemalloc *jemalloc, uint64_t address, uint64_t size)
{
	const struct rc_span *base =
		rc_last_up_to(address, jemalloc->bases, jemalloc->base_count, sizeof(*base));

	return base && address < base->end && size <= base->end - address;
}

/* caches.c: drops the blocks that the threads' caches hold, and the caches' own. */
void rc_jemalloc_drop_caches(struct jemalloc *jemalloc);
