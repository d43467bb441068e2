/* Sorting and searching. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What a comparison function returns for two numbers of any one type. */
#define RC_ASCENDING(left, right) (((left) > (right)) - ((left) < (right)))
#define RC_DESCENDING(left, right) RC_ASCENDING(right, left)

/* For qsort and bsearch over addresses, and over structs whose first member is one. */
static inline int rc_compare_addresses(const void *left_item, const void *right_item)
{
	return RC_ASCENDING(*(const uint64_t *)left_item, *(const uint64_t *)right_item);
}

/* In such items, sorted: the last whose address is not above `address`, or null. */
static inline void *rc_last_up_to(uint64_t address, const void *items, size_t count, size_t size)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * size) <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low ? (char *)items + (low - 1) * size : NULL;
}
