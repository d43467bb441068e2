/*
 * A command and all that it starts, followed with ptrace. A process stands still during each
 * callback, so that probes can be in place before its next instruction. If we die, all run on.
 */
#pragma once

#include <sys/ptrace.h>

#include "target/launch.h"

#define RC_FAMILY_OPTIONS                                                                          \
	(PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |     \
	 PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD)

struct rc_family;

/* Whoever cares nothing for library loads leaves `held`, `watches_loads` and `mapped_code` null. */
struct rc_family_ops {
	/* A child that shares its parent's memory is not `separate` until it execs. */
	void (*forked)(void *context, pid_t parent, pid_t child, bool separate);
	void (*execed)(void *context, pid_t pid);
	/* It got a SIGCONT, which is how a probe on the dynamic loader holds it. */
	void (*held)(void *context, pid_t pid);
	/* Without such a probe: whether to watch its system calls, at a cost, for `mapped_code`. */
	bool (*watches_loads)(void *context, pid_t pid);
	/* The thread has mapped a file as code and is closing it; none of that code has run. */
	void (*mapped_code)(void *context, pid_t pid, pid_t thread);
	/* One of its threads is about to exit; its memory is still there. */
	void (*exiting)(void *context, pid_t pid, pid_t thread);
	/* Job control has stopped it. */
	void (*suspended)(void *context, pid_t pid);
	void (*exited)(void *context, pid_t pid, int wait_status);
};

/* The first callback is `forked`, for the command itself, with 0 for its parent. */
RC_MUST_CHECK struct rc_error *rc_family_start(const struct rc_launch *launch,
					       const struct rc_family_ops *ops, void *context,
					       struct rc_family **family);
void rc_family_free(struct rc_family *family);

/* Handles the stops that are waiting, up to a limit. True if there may be more. */
bool rc_family_serve(struct rc_family *family);

/* Sends a signal to every process of the family. */
void rc_family_signal(const struct rc_family *family, int signal);
