/*
 * Tracing one thread for a moment, from just before a fork or an exec to just after it. The calling
 * thread may trace nothing else. If it ends or we die, the thread runs on and loses no signal.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct rc_visit {
	pid_t thread;
	int status; /* of its present stop, or -1 */
};

/* Asks it to stop before its next instruction. False if it has another tracer, or is gone. */
bool rc_visit_begin(struct rc_visit *visit, pid_t thread);
/* False if it has died. */
bool rc_visit_await_stop(struct rc_visit *visit);

/* These let it run, and are false if the call fails or does not come soon. */
bool rc_visit_until_child(struct rc_visit *visit, struct rc_visit *child, bool *shares_memory);
/* With `patient`, until it execs or exits. The thread's id becomes that of its process. */
bool rc_visit_until_exec(struct rc_visit *visit, bool patient);

void rc_visit_end(struct rc_visit *visit);
