/* Finds the compare-and-swap loops that change a reference count in the word before an object. */
#pragma once

#include "point.h"
#include "target/operations.h"

#define RC_COUNT_OFFSET (-8)

/*
 * An increment is probed just after its swap, because the loop may give up without one. A decrement
 * is probed where its loop first reads the count: the loop always ends in one successful swap, and
 * after that another thread may free the object.
 */
struct rc_swap {
	bool increments;
	uint64_t start;	 /* the swap, or that read with its fence */
	uint64_t probed; /* runs once per `start`, and is nothing that uprobes refuse */
	uint8_t holder;	 /* this register plus `offset` is the object, at both addresses */
	uint8_t offset;
	struct rc_swap_result result; /* of an increment */
};

struct rc_swaps {
	struct rc_swap *items;
	size_t count;
	bool incomplete; /* something changes such a word in a way that is not understood */
};

/* Of one function. The module is as for rc_list_operations. Free the items. */
struct rc_swaps rc_find_swaps(const struct rc_module *module, const uint8_t *code, size_t size,
			      uint64_t address);

/* arch/CPU/swaps.c implements the rest. */

/* A quick look, which is false only if the code has no atomic on 64 bits. */
bool rc_may_have_atomics(const uint8_t *code, size_t size);
/*
 * These are given a swap whose addresses and holder are those of the instruction itself, and move
 * them to where a probe can be. False if there is no such place.
 */
bool rc_place_increment(const struct rc_operations *listing, const struct rc_operation *swap,
			struct rc_swap *place);
bool rc_place_decrement(const struct rc_operations *listing, const struct rc_operation *read,
			struct rc_swap *place);
