/*
 * Loops that use every core. The work is cut in the same places however many threads there are, so
 * a result that depends only on its slice is the same on every machine.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* For items that take some nanoseconds each. A loop over fewer starts no thread. */
#define RC_SLICE_ITEMS 65536

struct rc_slice {
	size_t first;
	size_t end;
};

typedef void rc_slice_worker(void *context, struct rc_slice slice);

/* Works on each slice of `grain` items, in no order, and returns when all are done. */
void rc_parallel(size_t count, size_t grain, rc_slice_worker *work, void *context);
/* Runs two jobs at once, if they have enough items to be worth a thread. */
void rc_run_both(size_t items, void (*first)(void *), void (*second)(void *), void *context);

struct rc_numbers {
	uint32_t *items; /* grown by RC_PUSH */
	size_t count;
};

typedef void rc_slice_selector(void *context, struct rc_slice slice, struct rc_numbers *chosen);

/* Joins what is chosen of each slice, in their order. Free the items. */
struct rc_numbers rc_parallel_select(size_t count, size_t grain, rc_slice_selector *select,
				     void *context);

unsigned rc_thread_count(void);
/* For tests. 0 restores the default. */
void rc_set_thread_count(unsigned count);
