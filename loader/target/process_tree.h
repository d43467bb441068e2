/*
 * A command and its descendants, followed with ptrace. A process is stopped during each callback,
 * so that probes can be in place before its next instruction. If we die, all run on.
 */
#pragma once

#include <sys/ptrace.h>

#include "target/launch.h"

#define RC_PROCESS_TREE_OPTIONS                                                                    \
	(PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |     \
	 PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD)

struct rc_process_tree;

struct rc_process_tree_ops {
	/* A child that shares its parent's memory is not `separate` until it execs. */
	void (*forked)(void *context, pid_t parent, pid_t child, bool separate);
	void (*execed)(void *context, pid_t pid);
	/* A probe on the dynamic loader has stopped the thread, by sending it SIGCONT. */
	void (*held)(void *context, pid_t pid, pid_t thread);
	/* Without such a probe: whether to watch its system calls, at a cost, for `mapped_code`. */
	bool (*watches_loads)(void *context, pid_t pid);
	/* The thread has mapped a file as code and is closing it; none of that code has run. */
	void (*mapped_code)(void *context, pid_t pid, pid_t thread);
	/*
	 * One of its threads is about to exit; its memory is still there. If this returns true, the
	 * thread stays stopped until rc_process_tree_resume.
	 */
	bool (*exiting)(void *context, pid_t pid, pid_t thread);
	/* Job control has stopped it. */
	void (*suspended)(void *context, pid_t pid);
	void (*exited)(void *context, pid_t pid, int wait_status);
};

/* The first callback is `forked`, for the command itself, with 0 for its parent. */
RC_MUST_CHECK struct rc_error *rc_process_tree_start(const struct rc_launch *launch,
						     const struct rc_process_tree_ops *ops,
						     void *context, struct rc_process_tree **tree);
/* Detaches from those that are left, which run on. */
void rc_process_tree_free(struct rc_process_tree *tree);

/*
 * Handles the stops that are waiting, up to a limit. True if there may be more. A timeout that a
 * stop cuts short may be late by the time between two calls, so call it at least this often.
 */
#define RC_PROCESS_TREE_SERVE_SECONDS 0.05
bool rc_process_tree_serve(struct rc_process_tree *tree);

void rc_process_tree_resume(struct rc_process_tree *tree, pid_t thread);

/* Sends a signal to every process of the process tree. */
void rc_process_tree_signal(const struct rc_process_tree *tree, int signal);
