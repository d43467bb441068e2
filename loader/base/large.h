/* Arrays of millions of items that are read in no order, which small pages make slow. */
#pragma once

#include <stdint.h>

#include "base/alloc.h"

/* How many steps before its use an item is asked for, so that the waits for memory overlap. */
#define RC_LOOK_AHEAD 16
/* For a function that only prefetches: GCC drops the calls that it does not inline. */
#define RC_PREFETCHER static inline __attribute__((always_inline))

/* For memory from malloc, before it is first written. It does nothing for a small block. */
void rc_prefer_huge_pages(void *block);
/* As rc_calloc(). */
void *rc_calloc_large(size_t count, size_t size) __attribute__((returns_nonnull));

/* The item that a loop over `count` of them reaches `steps` after `at`, or else the current one. */
static inline uint32_t rc_ahead(const uint32_t *items, uint32_t count, uint32_t at, uint32_t steps)
{
	return items[count - at > steps ? at + steps : at];
}
