#include "target/restart.h"

#include "base/alloc.h"

/*
 * The result has overwritten the call's first argument, and ptrace does not show the kernel's copy
 * of that. So the call ends early, as it does after SIGSTOP and SIGCONT.
 */
const bool rc_restart_is_possible = false;

double rc_restart_interrupted_call(pid_t thread RC_UNUSED, const struct rc_sleep *sleep RC_UNUSED)
{
	return 0;
}

void rc_restart_refresh(pid_t thread RC_UNUSED, double stopped_for RC_UNUSED)
{
}
