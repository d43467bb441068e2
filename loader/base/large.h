/* Arrays of millions of items that are read in no order, which small pages make slow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

/* How many steps before its use an item is asked for, so that the waits for memory overlap. */
#define RC_LOOK_AHEAD 16
/* For a function that only prefetches: GCC drops the calls that it does not inline. */
#define RC_PREFETCHER static inline __attribute__((always_inline))

/* For a loop that goes up through memory, as the CPU stops reading ahead at the end of a page. */
RC_PREFETCHER void rc_read_ahead(const void *item)
{
	__builtin_prefetch((const char *)item + 2048);
}

/* For memory from malloc, before it is first written. It does nothing for a small block. */
void rc_prefer_huge_pages(void *block);
/* As rc_calloc(), for a count that fits in 32 bits or is that of items in memory. */
void *rc_calloc_large(size_t count, size_t size) __attribute__((returns_nonnull));
/* As rc_grow(), but by `more` items. */
void *rc_grow_large(void *array, size_t count, size_t more, size_t size)
	__attribute__((returns_nonnull));

/* Sets of numbers, such as nodes, with a bit for each. */
#define RC_SET_WORDS(count) ((size_t)(count) / 64 + 1)

static inline bool rc_set_has(const uint64_t *set, uint32_t number)
{
	return set[number / 64] >> number % 64 & 1;
}

static inline void rc_set_add(uint64_t *set, uint32_t number)
{
	set[number / 64] |= 1ULL << number % 64;
}

/* The first number from that one on that is not in the set. Its last word is never full. */
static inline uint32_t rc_next_outside(const uint64_t *set, uint32_t number)
{
	size_t word = number / 64;
	uint64_t bits = ~set[word] & UINT64_MAX << number % 64;

	while (!bits)
		bits = ~set[++word];
	return 64 * word + __builtin_ctzll(bits);
}

/* The item that a loop over `count` of them reaches `steps` after `at`, or else the current one. */
static inline uint32_t rc_ahead(const uint32_t *items, uint32_t count, uint32_t at, uint32_t steps)
{
	return items[count - at > steps ? at + steps : at];
}
