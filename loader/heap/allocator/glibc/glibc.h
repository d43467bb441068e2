/* glibc's malloc, from 2.31. */
#pragma once

#include "heap/allocator/reader.h"

/* A chunk: the previous one's size if that is free, its own size and flags, then the block. */
#define CHUNK_SIZE 8
#define CHUNK_HEADER 16
#define SMALLEST_CHUNK 32
#define PREVIOUS_IN_USE 1
#define MAPPED 2
#define NOT_MAIN_ARENA 4
#define FLAGS 7ULL

#define SMALL_CACHE_BINS 64

/* A stretch of chunks. It ends with the arena's top chunk or with fenceposts. */
struct rc_glibc_heap {
	uint64_t start;
	uint64_t limit; /* it ends here at the latest */
	uint64_t top;	/* the arena's, which may be in another heap */
	bool is_main;
};

/* chunks.c: adds the chunks that are marked as in use, and their region. Returns its end. */
uint64_t rc_glibc_read_heap(struct rc_allocator_reader *reader, struct rc_glibc_heap heap);
/* Whether a number of chunks that agree with each other start at heap->start. */
bool rc_glibc_starts_chunks(struct rc_space *space, const struct rc_glibc_heap *heap);
/* The first address from heap.start on where that is so, or heap.limit. */
uint64_t rc_glibc_find_chunks(struct rc_space *space, struct rc_glibc_heap heap);
/* Adds a chunk that is mapped on its own, if one starts at the page. Returns its size, or 0. */
uint64_t rc_glibc_read_mapped_chunk(struct rc_allocator_reader *reader, uint64_t page);

/* caches.c: these drop the chunks that are free, though marked as in use. */
void rc_glibc_drop_fast_bins(struct rc_allocator_reader *reader, uint64_t bins);
void rc_glibc_drop_thread_caches(struct rc_allocator_reader *reader);
