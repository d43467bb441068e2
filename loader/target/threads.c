#include "target/threads.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "target/arch.h"
#include "target/process.h"

int rc_thread_peek_stop(pid_t thread)
{
	siginfo_t event;

	/* A signal whose stop had been consumed would be lost if we died. */
	if (waitid(P_PID, thread, &event, WEXITED | WSTOPPED | WNOWAIT | __WALL))
		return -1;
	return event.si_code == CLD_TRAPPED ? event.si_status : -1;
}

static bool await_stop(pid_t thread)
{
	for (;;) {
		int status = rc_thread_peek_stop(thread);

		if (status < 0) {
			waitpid(thread, NULL, __WALL | WNOHANG);
			return false;
		}
		if (status >> 8) {
			rc_arch_undo_interruption(thread, &(struct rc_restarts){ 0 });
			return true;
		}
		/* A signal came first. It goes through, and the thread stops before the handler. */
		ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
		ptrace(PTRACE_CONT, thread, NULL, (long)status);
	}
}

static struct rc_error *refusal(pid_t process, pid_t thread, int code)
{
	struct rc_process_status status;

	if (code == ESRCH || !rc_process_status(thread, &status) || status.state == 'Z' ||
	    status.state == 'X')
		return NULL;
	if (!status.tracer)
		return rc_error_new(code, RC_REMEDY_ROOT, "cannot stop process %d", process);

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
	while (asked--)
		if (await_stop(ids[asked]))
			RC_PUSH(threads->ids, threads->count, ids[asked]);
	if (threads->count)
		qsort(threads->ids, threads->count, sizeof(*ids), compare_ids);
	return error;
}

struct rc_error *rc_threads_stop(struct rc_threads *threads, pid_t process, pid_t seized)
{
	struct rc_process_status status;
	bool found = true;

	*threads = (struct rc_threads){ .process = process };
	/* A listing can skip a thread while another exits, so the kernel's count has the last word.
	 */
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
