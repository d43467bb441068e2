/*
 * Making a ptrace-stopped thread go on with a system call that ended only because it is traced: for
 * our stop, or for a signal that it ignores. The thread needs no tracer for that. If a signal
 * handler runs first, the call still ends early, as it would have.
 */
#pragma once

#include "target/sleep.h"

/* False where the functions below can do nothing. */
extern const bool rc_restart_is_possible;

/*
 * At any stop but one at a system call. `sleep` tells how much of a timeout is left, or is null.
 * Returns when a file's timeout is due, or 0. A seccomp filter, or another thread on that file, can
 * make the thread wait beyond that; a tracer that stays can stop it again then, to end the call.
 */
double rc_restart_interrupted_call(pid_t thread, const struct rc_sleep *sleep);

/* Just before it is resumed, so that the seconds for which it was stopped count as waited. */
void rc_restart_refresh(pid_t thread, double stopped_for);
