#include "target/threads.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/capabilities.h"
#include "target/arch.h"
#include "target/process.h"

#define PATIENCE_NANOSECONDS 25000000

int rc_thread_peek_stop(pid_t thread)
{
	siginfo_t event;

	/* A signal whose stop had been consumed would be lost if we died. */
	if (waitid(P_PID, thread, &event, WEXITED | WSTOPPED | WNOWAIT | __WALL))
		return -1;
	return event.si_code == CLD_TRAPPED ? event.si_status : -1;
}

enum progress {
	RUNNING,
	STOPPED,
	DEAD,
};

static enum progress check_stop(pid_t thread)
{
	siginfo_t event = { 0 };

	if (!waitid(P_PID, thread, &event, WEXITED | WSTOPPED | WNOWAIT | WNOHANG | __WALL) &&
	    !event.si_pid)
		return RUNNING;
	if (event.si_code != CLD_TRAPPED) {
		waitpid(thread, NULL, __WALL | WNOHANG);
		return DEAD;
	}
	rc_arch_undo_interruption(thread, &(struct rc_restarts){ 0 });
	if (event.si_status >> 8)
		return STOPPED;
	/* A signal came first. It goes through, and the thread stops before the handler. */
	ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
	ptrace(PTRACE_CONT, thread, NULL, (long)event.si_status);
	return RUNNING;
}

/* False if no thread has had anything to report for a while. */
static bool await_news(void)
{
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	return sigtimedwait(&child, NULL, &(struct timespec){ 0, PATIENCE_NANOSECONDS }) > 0;
}

/* One is in vfork, or waits for a disk. The rest must not wait with it. */
static struct rc_error *give_up(struct rc_threads *threads, pid_t *pending, size_t count)
{
	pid_t process = threads->process;

	rc_threads_release(threads, 0);
	while (count) {
		for (size_t i = count; i--;) {
			enum progress progress = check_stop(pending[i]);

			if (progress == DEAD ||
			    (progress == STOPPED && !ptrace(PTRACE_DETACH, pending[i], NULL, NULL)))
				pending[i] = pending[--count];
		}
		if (count)
			await_news();
	}
	return rc_error_new(EAGAIN, "try again, or use --engine uprobe",
			    "a thread of process %d is too slow to stop", process);
}

static struct rc_error *refusal(pid_t process, pid_t thread, int code)
{
	struct rc_process_status status;

	if (code == ESRCH || !rc_process_status(thread, &status) || status.state == 'Z' ||
	    status.state == 'X')
		return NULL;
	if (!status.tracer)
		return rc_error_new(code, rc_remedy_grant(RC_CAP(SYS_PTRACE)).text,
				    "cannot stop process %d", process);

	RC_AUTO_FREE char *tracer = rc_process_executable(status.tracer);
	struct rc_error *error =
		rc_error_new(0, "detach that debugger or rcprobe first, or use --engine uprobe",
			     "process %d is already traced by process %d (%s)", process,
			     status.tracer, tracer ?: "?");

	error->code = EBUSY;
	return error;
}

static int compare_ids(const void *left, const void *right)
{
	return *(const pid_t *)left - *(const pid_t *)right;
}

/* Stops the threads that are not yet in the list, which is kept sorted. */
static struct rc_error *stop_new(struct rc_threads *threads, pid_t seized, bool *found)
{
	RC_AUTO_FREE pid_t *ids = NULL;
	size_t count = rc_process_threads(threads->process, &ids);
	struct rc_error *error = NULL;
	size_t asked = 0;

	for (size_t i = 0; i < count && !error; i++) {
		pid_t id = ids[i];

		if (threads->count &&
		    bsearch(&id, threads->ids, threads->count, sizeof(id), compare_ids))
			continue;
		if (id != seized && ptrace(PTRACE_SEIZE, id, NULL, PTRACE_O_TRACESYSGOOD))
			error = refusal(threads->process, id, errno);
		else if (!ptrace(PTRACE_INTERRUPT, id, NULL, NULL))
			ids[asked++] = id;
	}
	*found = asked;
	/* The leader last: its death is reported only after the others' have been collected. */
	while (asked) {
		enum progress progress = check_stop(ids[asked - 1]);

		if (progress == STOPPED)
			RC_PUSH(threads->ids, threads->count, ids[asked - 1]);
		if (progress != RUNNING) {
			asked--;
		} else if (!await_news()) {
			rc_error_free(error);
			return give_up(threads, ids, asked);
		}
	}
	if (threads->count)
		qsort(threads->ids, threads->count, sizeof(*ids), compare_ids);
	return error;
}

struct rc_error *rc_threads_stop(struct rc_threads *threads, pid_t process, pid_t seized)
{
	struct rc_process_status status;
	bool found = true;

	*threads = (struct rc_threads){ .process = process };
	/* A listing can skip a thread while another exits, so the kernel's count decides. */
	while (found || (rc_process_status(process, &status) &&
			 threads->count + (status.state == 'Z') < (size_t)status.threads))
		RC_TRY(stop_new(threads, seized, &found));
	return threads->count ? NULL : rc_process_missing(process);
}

bool rc_threads_release(struct rc_threads *threads, pid_t kept)
{
	bool found = false;

	for (size_t i = 0; i < threads->count; i++) {
		if (threads->ids[i] == kept)
			found = true;
		else if (ptrace(PTRACE_DETACH, threads->ids[i], NULL, NULL))
			waitpid(threads->ids[i], NULL, __WALL | WNOHANG); /* killed meanwhile */
	}
	free(threads->ids);
	*threads = (struct rc_threads){ 0 };
	return found;
}
