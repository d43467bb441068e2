/*
 * Traces one thread briefly, from just before a fork or an exec to just after it. The calling
 * thread may trace nothing else. If it ends or we die, the tracee runs on and loses no signal.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct rc_tracee {
	pid_t thread;
	int status; /* of its present stop, or -1 */
};

/* Asks it to stop before its next instruction. False if it has another tracer, or is gone. */
bool rc_tracee_seize(struct rc_tracee *tracee, pid_t thread);
/* False if it has died. */
bool rc_tracee_await_stop(struct rc_tracee *tracee);

/* These let it run, and are false if the call fails or does not come soon. */
bool rc_tracee_run_to_fork(struct rc_tracee *tracee, struct rc_tracee *child, bool *shares_memory);
/* With `unlimited`, until it execs or exits. The thread's id becomes that of its process. */
bool rc_tracee_run_to_exec(struct rc_tracee *tracee, bool unlimited);

void rc_tracee_detach(struct rc_tracee *tracee);
