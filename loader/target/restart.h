/*
 * Resumes a system call that returned early only because its thread is traced: our stop woke it, or
 * a signal that it ignores. The call completes even after we detach. If a signal handler runs
 * first, it still returns early, as it would untraced.
 */
#pragma once

#include "target/sleep.h"

/*
 * Call it before stopping a thread; the first call may take a while. False if few calls can be
 * resumed: on arm64 it takes BPF to learn their first arguments.
 */
bool rc_restart_prepare(void);

/*
 * Call it at any ptrace stop but a system-call stop. `sleep` tells how much of a timeout is left,
 * or is null. Returns the deadline if the timeout is a file's (such as SO_RCVTIMEO), else 0. A
 * seccomp filter, or another thread using that file, can make the thread wait beyond the deadline;
 * a tracer that is still attached should interrupt it then, which ends the call.
 */
double rc_restart_interrupted_call(pid_t thread, const struct rc_sleep *sleep);

/* Call it just before resuming the thread: takes the time spent stopped off its timeout. */
void rc_restart_refresh(pid_t thread, double stopped_for);
