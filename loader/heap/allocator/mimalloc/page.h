/* What mimalloc 2 and 3 share: a page is an array of equal blocks, with three free lists. */
#pragma once

#include "heap/allocator/reader.h"

#define MIMALLOC_SLICE (64ULL << 10)

struct rc_mimalloc_page {
	uint64_t start; /* of the first block */
	uint64_t block_size;
	uint64_t record; /* where its description is */
	uint64_t used;	 /* includes the blocks that other threads have freed */
	uint64_t capacity;
	uint64_t reserved; /* the most that the capacity can grow to */
	uint64_t free;
	uint64_t local_free;
	uint64_t thread_free;
};

/* Whether its counts are possible, and its blocks end by `limit`. */
bool rc_mimalloc_page_is_valid(const struct rc_mimalloc_page *page, uint64_t limit);
/* Adds the blocks of a valid page that are on none of its lists. */
void rc_mimalloc_read_page(struct rc_allocator_reader *reader, const struct rc_mimalloc_page *page);
uint64_t rc_mimalloc_slack(const struct rc_space *space, struct rc_allocation block);
