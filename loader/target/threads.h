/*
 * Stopping every thread of a process with ptrace. If we die meanwhile, they run on and lose no
 * signal. A thread that cannot stop blocks the caller, though not the other threads, so the caller
 * needs a watchdog. It must have SIGCHLD blocked. A system call that the stop cuts short goes on
 * after the release, with nothing attached: see target/restart.h.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>
#include <sys/user.h>

#include "base/error.h"
#include "target/sleep.h"

/* The status of a stop at a system call, under PTRACE_O_TRACESYSGOOD. */
#define RC_SYSCALL_STOP (SIGTRAP | 0x80)

struct rc_sleeper {
	pid_t id;
	struct rc_sleep sleep;
	bool left_asleep;
	double stopped_at; /* when it was seen to have stopped, or 0 */
};

struct rc_threads {
	pid_t process;
	pid_t *ids; /* those that are stopped. A main thread that has exited is not among them */
	size_t count;
	struct rc_sleeper *sleepers; /* what each thread was doing just before the stop */
	size_t sleeper_count;
	size_t left_asleep_count;
	double stopped_at;
};

/*
 * The error's code is EBUSY for another tracer, and EAGAIN if a thread was slow: then all are
 * detached. It refuses if a thread stays in a call that cannot be restarted.
 */
RC_MUST_CHECK struct rc_error *rc_threads_stop(struct rc_threads *threads, pid_t process);
/*
 * The same, but leaves alone the threads whose calls a stop would cut short, if they are likely to
 * sleep for another `seconds`, which may be INFINITY; and always if the call cannot be restarted.
 * Nothing keeps them asleep: ask rc_threads_stayed_asleep afterwards.
 */
RC_MUST_CHECK struct rc_error *rc_threads_stop_others(struct rc_threads *threads, pid_t process,
						      double seconds);
bool rc_threads_stayed_asleep(const struct rc_threads *threads);

void rc_threads_release(struct rc_threads *threads);

/* The status of a traced thread's next stop, without consuming it; -1 if it has died. */
int rc_thread_peek_stop(pid_t thread);

/*
 * Resumes a stopped thread, with a signal or 0, and stops it again before its next instruction, out
 * of any system call. False if it exits.
 */
bool rc_thread_run_to_trap(pid_t thread, long signal);
/* Runs it from `registers` to the exit of its next system call, and updates them. */
bool rc_thread_run_call(pid_t thread, struct user_regs_struct *registers);
