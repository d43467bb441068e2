/*
 * Finds the compare-and-swap loops that change a reference count stored in the word before an
 * object. arch/CPU/swaps.c implements it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * An increment is probed just after its swap, because the loop may give up without one. A decrement
 * is probed where its loop first reads the count: the loop always ends in one successful swap, and
 * after that another thread may free the object.
 */
struct rc_swap {
	bool increments;
	uint64_t start;	 /* the swap, or that read with its fence */
	uint64_t probed; /* runs once per `start`, and has no lock prefix, which uprobes refuse */
	uint8_t holder;	 /* this register plus `offset` is the object, at both addresses */
	uint8_t offset;
};

struct rc_swaps {
	struct rc_swap *items;
	size_t count;
	bool incomplete; /* something changes such a word in a way that is not understood */
};

/* Of one function. Free the items. */
struct rc_swaps rc_find_swaps(const uint8_t *code, size_t size, uint64_t address);
