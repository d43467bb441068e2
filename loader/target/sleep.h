/* Which system call a thread is blocked in, and since when, read from /proc without waking it. */
#pragma once

#include "target/blocking.h"

/* Starts as zeros. */
struct rc_sleep {
	bool seen;
	bool needs_restart;  /* it is in one of the calls of target/blocking.h */
	bool fragile;	     /* and that call cannot be restarted */
	bool runnable;	     /* perhaps just woken, and still in its call */
	uint64_t run_time;   /* its CPU time in nanoseconds, or 0 if the kernel does not say */
	uint64_t switches;   /* voluntary context switches, up to and including this sleep */
	unsigned stops;	     /* ptrace stops since then, each of which adds a switch */
	double since;	     /* when the sleep began, or later */
	bool since_is_exact; /* `since` is the scheduler's record, not when we first saw it */
	double deadline;     /* of its timeout, or 0 */
	struct rc_syscall call;
	uint64_t stack_pointer;
	uint64_t program_counter;
};

/* Leaves `sleep` as it is if the thread has not run since the last update, or is stopped. */
void rc_sleep_update(pid_t thread, struct rc_sleep *sleep);

/* The same, for a thread that is about to be stopped: it notes one that is runnable too. */
void rc_sleep_look(pid_t thread, struct rc_sleep *sleep);

/*
 * Whether a thread that was runnable at the last look has yet to run. Its timeout may have woken
 * it. If we interrupt it now, io_getevents and accept fail, and may leave no sign of their wait.
 */
bool rc_sleep_may_be_ending(pid_t thread, const struct rc_sleep *sleep);

/* Whether the thread is still in that sleep, and has not run meanwhile. */
bool rc_sleep_continues(pid_t thread, const struct rc_sleep *sleep);

/* Whether this is the sleep that a stopped thread was woken from. `sleep` may be null. */
bool rc_sleep_was_last(pid_t thread, const struct rc_sleep *sleep);
