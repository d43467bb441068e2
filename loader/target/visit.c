#include "target/visit.h"

#include <errno.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "target/threads.h"

/* A fork's handlers and posix_spawn make a few system calls first. Each takes two. */
#define MAX_STOPS 128
/* With which a fork starts again after a signal; user space never sees it. */
#define ERESTARTNOINTR 513

bool rc_visit_begin(struct rc_visit *visit, pid_t thread)
{
	*visit = (struct rc_visit){ thread, -1 };
	return !ptrace(PTRACE_SEIZE, thread, NULL,
		       PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			       PTRACE_O_TRACEEXEC) &&
	       !ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
}

/* A signal whose stop had been consumed would be lost if we died. */
static bool await(struct rc_visit *visit, idtype_t whom)
{
	siginfo_t event;

	visit->status = -1;
	if (waitid(whom, visit->thread, &event,
		   WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD) ||
	    event.si_code != CLD_TRAPPED)
		return false;
	*visit = (struct rc_visit){ event.si_pid, event.si_status };
	return true;
}

bool rc_visit_await_stop(struct rc_visit *visit)
{
	return await(visit, P_PID);
}

static int event_of(const struct rc_visit *visit)
{
	return visit->status >> 8;
}

static long signal_of(const struct rc_visit *visit)
{
	return event_of(visit) || visit->status == RC_SYSCALL_STOP ? 0 : visit->status;
}

/* It stays stopped when we detach. */
static bool is_suspended(const struct rc_visit *visit)
{
	return event_of(visit) == PTRACE_EVENT_STOP && (visit->status & 0xff) != SIGTRAP;
}

static bool is_awaited(uint64_t call)
{
#ifdef SYS_fork
	if (call == SYS_fork || call == SYS_vfork)
		return true;
#endif
	return call == SYS_clone || call == SYS_clone3 || call == SYS_execve ||
	       call == SYS_execveat;
}

static bool has_failed(const struct rc_visit *visit, bool *in_call)
{
	struct __ptrace_syscall_info call;

	if (visit->status != RC_SYSCALL_STOP ||
	    ptrace(PTRACE_GET_SYSCALL_INFO, visit->thread, sizeof(call), &call) <= 0)
		return false;
	if (call.op == PTRACE_SYSCALL_INFO_ENTRY)
		*in_call = is_awaited(call.entry.nr);
	/* The C library tries clone3 before clone. */
	return call.op == PTRACE_SYSCALL_INFO_EXIT && *in_call && call.exit.rval != -ENOSYS &&
	       call.exit.rval != -ERESTARTNOINTR;
}

/* Returns the next fork or exec event, or 0. */
static int run_to_event(struct rc_visit *visit, idtype_t whom, bool patient)
{
	bool in_call = false;

	for (int stops = 0; (patient || stops < MAX_STOPS) && !is_suspended(visit); stops++) {
		ptrace(patient ? PTRACE_CONT : PTRACE_SYSCALL, visit->thread, NULL,
		       signal_of(visit));
		if (!await(visit, whom) || has_failed(visit, &in_call))
			break;
		if (event_of(visit) && event_of(visit) != PTRACE_EVENT_STOP)
			return event_of(visit);
	}
	return 0;
}

bool rc_visit_until_child(struct rc_visit *visit, struct rc_visit *child, bool *shares_memory)
{
	int event = run_to_event(visit, P_PID, false);
	unsigned long id;

	if ((event != PTRACE_EVENT_FORK && event != PTRACE_EVENT_VFORK) ||
	    ptrace(PTRACE_GETEVENTMSG, visit->thread, NULL, &id))
		return false;
	*child = (struct rc_visit){ (pid_t)id, -1 };
	*shares_memory = event == PTRACE_EVENT_VFORK;
	return true;
}

bool rc_visit_until_exec(struct rc_visit *visit, bool patient)
{
	ptrace(PTRACE_SETOPTIONS, visit->thread, NULL, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC);
	if (run_to_event(visit, patient ? P_PID : P_ALL, patient) != PTRACE_EVENT_EXEC)
		return false;
	/* A thread that has taken the leader's id refuses every request until this stop is
	 * consumed. */
	waitpid(visit->thread, NULL, WNOHANG | __WALL | __WNOTHREAD);
	return true;
}

void rc_visit_end(struct rc_visit *visit)
{
	if (visit->status >= 0)
		ptrace(PTRACE_DETACH, visit->thread, NULL, signal_of(visit));
	visit->status = -1;
}
