/* Finding the compare-and-swap loops that change a count in the word before an object. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * An increment is seen just after a swap, as it may fail for good. A decrement is seen where its
 * loop first reads the count: the loop ends in one swap, after which another thread may free the
 * object.
 */
struct rc_swap {
	bool increments;
	uint64_t start;	 /* the swap, or that read with its fence */
	uint64_t probed; /* runs once with it and has no lock prefix, which uprobes refuse */
	uint8_t holder;	 /* plus `offset` is the object, at both */
	uint8_t offset;
};

struct rc_swaps {
	struct rc_swap *items;
	size_t count;
	bool incomplete; /* something changes such a word in a way that is not understood */
};

/* Of one function. Free the items. */
struct rc_swaps rc_find_swaps(const uint8_t *code, size_t size, uint64_t address);
