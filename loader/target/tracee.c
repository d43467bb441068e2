#include "target/tracee.h"

#include <errno.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "target/threads.h"

/* Fork handlers and posix_spawn make a few system calls first, with two stops each. */
#define MAX_STOPS 128

bool rc_tracee_seize(struct rc_tracee *tracee, pid_t thread)
{
	*tracee = (struct rc_tracee){ thread, -1 };
	return !ptrace(PTRACE_SEIZE, thread, NULL,
		       PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			       PTRACE_O_TRACEEXEC) &&
	       !ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
}

/* A signal whose stop had been consumed would be lost if we died. */
static bool await(struct rc_tracee *tracee, idtype_t whom)
{
	siginfo_t event;

	tracee->status = -1;
	if (waitid(whom, tracee->thread, &event,
		   WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD) ||
	    event.si_code != CLD_TRAPPED)
		return false;
	*tracee = (struct rc_tracee){ event.si_pid, event.si_status };
	return true;
}

bool rc_tracee_await_stop(struct rc_tracee *tracee)
{
	return await(tracee, P_PID);
}

static int event_of(const struct rc_tracee *tracee)
{
	return tracee->status >> 8;
}

static long signal_of(const struct rc_tracee *tracee)
{
	return event_of(tracee) || tracee->status == RC_SYSCALL_STOP ? 0 : tracee->status;
}

/* Stopped by job control, so it stays stopped when we detach. */
static bool is_suspended(const struct rc_tracee *tracee)
{
	return event_of(tracee) == PTRACE_EVENT_STOP && (tracee->status & 0xff) != SIGTRAP;
}

static bool is_fork_or_exec(uint64_t call)
{
#ifdef SYS_fork
	if (call == SYS_fork || call == SYS_vfork)
		return true;
#endif
	return call == SYS_clone || call == SYS_clone3 || call == SYS_execve ||
	       call == SYS_execveat;
}

static bool has_failed(const struct rc_tracee *tracee, bool *in_call)
{
	struct __ptrace_syscall_info call;

	if (tracee->status != RC_SYSCALL_STOP ||
	    ptrace(PTRACE_GET_SYSCALL_INFO, tracee->thread, sizeof(call), &call) <= 0)
		return false;
	if (call.op == PTRACE_SYSCALL_INFO_ENTRY)
		*in_call = is_fork_or_exec(call.entry.nr);
	/* The C library tries clone3 before clone. */
	return call.op == PTRACE_SYSCALL_INFO_EXIT && *in_call && call.exit.rval != -ENOSYS &&
	       call.exit.rval != -ERESTARTNOINTR;
}

/* Returns the next fork or exec event, or 0. */
static int run_to_event(struct rc_tracee *tracee, idtype_t whom, bool unlimited)
{
	bool in_call = false;

	for (int stops = 0; (unlimited || stops < MAX_STOPS) && !is_suspended(tracee); stops++) {
		ptrace(unlimited ? PTRACE_CONT : PTRACE_SYSCALL, tracee->thread, NULL,
		       signal_of(tracee));
		if (!await(tracee, whom) || has_failed(tracee, &in_call))
			break;
		if (event_of(tracee) && event_of(tracee) != PTRACE_EVENT_STOP)
			return event_of(tracee);
	}
	return 0;
}

bool rc_tracee_run_to_fork(struct rc_tracee *tracee, struct rc_tracee *child, bool *shares_memory)
{
	int event = run_to_event(tracee, P_PID, false);
	unsigned long id;

	if ((event != PTRACE_EVENT_FORK && event != PTRACE_EVENT_VFORK) ||
	    ptrace(PTRACE_GETEVENTMSG, tracee->thread, NULL, &id))
		return false;
	*child = (struct rc_tracee){ (pid_t)id, -1 };
	*shares_memory = event == PTRACE_EVENT_VFORK;
	return true;
}

bool rc_tracee_run_to_exec(struct rc_tracee *tracee, bool unlimited)
{
	ptrace(PTRACE_SETOPTIONS, tracee->thread, NULL, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC);
	if (run_to_event(tracee, unlimited ? P_PID : P_ALL, unlimited) != PTRACE_EVENT_EXEC)
		return false;
	/* A thread that has taken the leader's id refuses every request until this stop is
	 * consumed. */
	waitpid(tracee->thread, NULL, WNOHANG | __WALL | __WNOTHREAD);
	return true;
}

void rc_tracee_detach(struct rc_tracee *tracee)
{
	if (tracee->status >= 0)
		ptrace(PTRACE_DETACH, tracee->thread, NULL, signal_of(tracee));
	tracee->status = -1;
}
