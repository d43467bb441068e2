#pragma once

#include <stdint.h>

/* For qsort and bsearch over addresses, and over structs whose first member is one. */
static inline int rc_compare_addresses(const void *left_item, const void *right_item)
{
	uint64_t left = *(const uint64_t *)left_item;
	uint64_t right = *(const uint64_t *)right_item;

	return (left > right) - (left < right);
}
