/* What a thread is asleep in, and since when, found out without waking it. */
#pragma once

#include "target/blocking.h"

/* Starts as zeros. */
struct rc_sleep {
	bool seen;
	bool fragile;	   /* it is in one of the calls of target/blocking.h */
	bool runnable;	   /* perhaps just woken, and still in its call */
	uint64_t switches; /* the voluntary ones, up to and including this sleep */
	unsigned stops;	   /* for its tracer since, each of which is one more */
	double since;	   /* never too early */
	bool dated;	   /* `since` is the kernel's word, and not when we first saw it */
	double deadline;   /* of its timeout, or 0 */
	struct rc_syscall call;
	uint64_t stack_pointer;
	uint64_t program_counter;
};

/* Keeps what it knows if the thread has not run since the last look, or if it is stopped. */
void rc_sleep_update(pid_t thread, struct rc_sleep *sleep);

/*
 * For one that no look has seen asleep. Its timeout may just have woken it, and if we interrupt it
 * before it has run, io_getevents still fails.
 */
void rc_sleep_update_runnable(pid_t thread, struct rc_sleep *sleep);

/* Whether the thread is still in that sleep, and has not run meanwhile. */
bool rc_sleep_continues(pid_t thread, const struct rc_sleep *sleep);

/* For a stopped thread: whether that is the sleep which it was woken from. Takes null. */
bool rc_sleep_was_last(pid_t thread, const struct rc_sleep *sleep);
