#include "target/threads.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/capabilities.h"
#include "base/clock.h"
#include "target/process.h"
#include "target/regset.h"
#include "target/restart.h"

#define STOP_TIMEOUT_NANOSECONDS 25000000
/* For a thread that only waits for a CPU: while others are stopped, and while none is. */
#define RUNNABLE_SECONDS 0.25
#define RUNNABLE_ALONE_SECONDS 1.0
/* The stop is put off for this long, for threads that it would disturb. None waits meanwhile. */
#define PUT_OFF_SECONDS 0.5
#define LOOK_MICROSECONDS 500

int rc_thread_peek_stop(pid_t thread)
{
	siginfo_t event;

	/* A signal whose stop had been consumed would be lost if we died. */
	if (waitid(P_PID, thread, &event, WEXITED | WSTOPPED | WNOWAIT | __WALL))
		return -1;
	return event.si_code == CLD_TRAPPED ? event.si_status : -1;
}

/* Resumes the thread until its next stop of the kind that the request asks for. */
static bool run_until(pid_t thread, enum __ptrace_request request, long signal)
{
	for (;;) {
		if (request == PTRACE_CONT)
			ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
		if (ptrace(request, thread, NULL, signal))
			return false;

		int status = rc_thread_peek_stop(thread);

		if (status < 0 || status >> 8 == PTRACE_EVENT_EXIT)
			return false;
		if (request == PTRACE_CONT ? status >> 8 == PTRACE_EVENT_STOP
					   : status == RC_SYSCALL_STOP)
			return true;
		signal = status >> 8 ? 0 : status;
	}
}

bool rc_thread_run_to_trap(pid_t thread, long signal)
{
	return run_until(thread, PTRACE_CONT, signal);
}

bool rc_thread_run_call(pid_t thread, struct user_regs_struct *registers)
{
	if (!rc_registers_set(thread, registers))
		return false;
	for (int stop = 0; stop < 2; stop++) /* its entry and its exit */
		if (!run_until(thread, PTRACE_SYSCALL, 0))
			return false;
	return rc_registers_get(thread, registers);
}

enum progress {
	RUNNING,
	STOPPED,
	DEAD,
};

/* Also for structs whose first member is an id. */
static int compare_ids(const void *left, const void *right)
{
	return *(const pid_t *)left - *(const pid_t *)right;
}

static struct rc_sleeper *find_sleeper(const struct rc_threads *threads, pid_t id)
{
	if (!threads->sleeper_count)
		return NULL;
	return bsearch(&id, threads->sleepers, threads->sleeper_count, sizeof(*threads->sleepers),
		       compare_ids);
}

static enum progress check_stop(const struct rc_threads *threads, pid_t thread)
{
	struct rc_sleeper *sleeper = find_sleeper(threads, thread);
	siginfo_t event = { 0 };

	if (!waitid(P_PID, thread, &event, WEXITED | WSTOPPED | WNOWAIT | WNOHANG | __WALL) &&
	    !event.si_pid)
		return RUNNING;
	if (event.si_code != CLD_TRAPPED) {
		waitpid(thread, NULL, __WALL | WNOHANG);
		return DEAD;
	}
	if (sleeper)
		sleeper->sleep.stops++;
	rc_restart_interrupted_call(thread, sleeper ? &sleeper->sleep : NULL);
	if (event.si_status >> 8)
		return STOPPED;
	/* A signal came first. It goes through, and the thread stops before the handler. */
	ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
	ptrace(PTRACE_CONT, thread, NULL, (long)event.si_status);
	return RUNNING;
}

/* False on a timeout. */
static bool await_sigchld(void)
{
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	return sigtimedwait(&child, NULL, &(struct timespec){ 0, STOP_TIMEOUT_NANOSECONDS }) > 0;
}

/* On a saturated host, a thread stops as soon as it gets a CPU. It may just have done so. */
static bool will_stop_soon(const struct rc_threads *threads, pid_t thread, bool alone)
{
	struct rc_process_status status;

	return rc_now() - threads->stopped_at <
		       (alone ? RUNNABLE_ALONE_SECONDS : RUNNABLE_SECONDS) &&
	       rc_process_status(thread, &status) && (status.state == 'R' || status.state == 't');
}

static void add_stopped(struct rc_threads *threads, pid_t id)
{
	struct rc_sleeper *sleeper = find_sleeper(threads, id);

	if (sleeper)
		sleeper->stopped_at = rc_now();
	RC_PUSH(threads->ids, threads->count, id);
}

/* A thread cannot stop, as in vfork or a disk wait. Releases the others, then waits for it. */
static struct rc_error *give_up(struct rc_threads *threads, pid_t *pending, size_t count)
{
	pid_t process = threads->process;

	/* We have interrupted these, so their calls must be restarted before we detach. */
	for (size_t i = count; i--;) {
		enum progress progress = check_stop(threads, pending[i]);

		if (progress == STOPPED)
			add_stopped(threads, pending[i]);
		if (progress != RUNNING)
			pending[i] = pending[--count];
	}
	rc_threads_release(threads);
	while (count) {
		for (size_t i = count; i--;) {
			enum progress progress = check_stop(threads, pending[i]);

			if (progress == DEAD ||
			    (progress == STOPPED && !ptrace(PTRACE_DETACH, pending[i], NULL, NULL)))
				pending[i] = pending[--count];
		}
		if (count)
			await_sigchld();
	}
	return rc_error_new(EAGAIN, "try again, or use --engine uprobe",
			    "a thread of process %d is too slow to stop", process);
}

static struct rc_error *seize_error(pid_t process, pid_t thread, int code)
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

/* Stops the threads that are not yet in the list, which is kept sorted. */
static struct rc_error *stop_new(struct rc_threads *threads, bool *found)
{
	RC_AUTO_FREE pid_t *ids = NULL;
	size_t count = rc_process_threads(threads->process, &ids);
	struct rc_error *error = NULL;
	size_t asked = 0;

	for (size_t i = 0; i < count && !error; i++) {
		pid_t id = ids[i];
		const struct rc_sleeper *sleeper = find_sleeper(threads, id);

		if ((sleeper && sleeper->left_asleep) ||
		    (threads->count &&
		     bsearch(&id, threads->ids, threads->count, sizeof(id), compare_ids)))
			continue;
		if (ptrace(PTRACE_SEIZE, id, NULL, PTRACE_O_TRACESYSGOOD))
			error = seize_error(threads->process, id, errno);
		else if (!ptrace(PTRACE_INTERRUPT, id, NULL, NULL))
			ids[asked++] = id;
	}
	*found = asked;
	/* The leader last: its death is reported only after the others' have been collected. */
	while (asked) {
		enum progress progress = check_stop(threads, ids[asked - 1]);

		if (progress == STOPPED)
			add_stopped(threads, ids[asked - 1]);
		if (progress != RUNNING) {
			asked--;
		} else if (!await_sigchld() && !will_stop_soon(threads, ids[asked - 1],
							       asked == 1 && !threads->count)) {
			rc_error_free(error);
			return give_up(threads, ids, asked);
		}
	}
	if (threads->count)
		qsort(threads->ids, threads->count, sizeof(*ids), compare_ids);
	return error;
}

static void look_at_all(struct rc_threads *threads)
{
	for (size_t i = 0; i < threads->sleeper_count; i++)
		rc_sleep_look(threads->sleepers[i].id, &threads->sleepers[i].sleep);
}

/*
 * Only while a thread sleeps can we learn how much of its timeout is left. So one that has been
 * woken gets until `deadline` to leave its call.
 */
static void find_sleepers(struct rc_threads *threads, pid_t process, double deadline)
{
	RC_AUTO_FREE pid_t *ids = NULL;
	size_t count = rc_process_threads(process, &ids);
	bool waited = false;

	*threads = (struct rc_threads){ .process = process };
	if (count)
		qsort(ids, count, sizeof(*ids), compare_ids);
	for (size_t i = 0; i < count; i++)
		RC_PUSH(threads->sleepers, threads->sleeper_count,
			(struct rc_sleeper){ .id = ids[i] });
	look_at_all(threads);
	for (size_t i = 0; i < count; i++) {
		while (rc_sleep_may_be_ending(ids[i], &threads->sleepers[i].sleep) &&
		       rc_now() < deadline) {
			usleep(LOOK_MICROSECONDS);
			waited = true;
		}
	}
	if (waited)
		look_at_all(threads);
}

static struct rc_error *stop_all(struct rc_threads *threads)
{
	pid_t process = threads->process;
	struct rc_process_status status;
	bool found = true;

	threads->stopped_at = rc_now();
	/* A listing can skip a thread while another exits, so the kernel's count decides. */
	while (found || (rc_process_status(process, &status) &&
			 threads->count + threads->left_asleep_count + (status.state == 'Z') <
				 (size_t)status.threads))
		RC_TRY(stop_new(threads, &found));
	return threads->count || threads->left_asleep_count ? NULL : rc_process_missing(process);
}

static const struct rc_sleeper *find_fragile(const struct rc_threads *threads)
{
	for (size_t i = 0; i < threads->sleeper_count; i++)
		if (threads->sleepers[i].sleep.fragile)
			return &threads->sleepers[i];
	return NULL;
}

struct rc_error *rc_threads_stop(struct rc_threads *threads, pid_t process)
{
	rc_restart_prepare();

	double deadline = rc_now() + PUT_OFF_SECONDS;

	find_sleepers(threads, process, deadline);
	for (const struct rc_sleeper *fragile; (fragile = find_fragile(threads));) {
		while (rc_sleep_continues(fragile->id, &fragile->sleep) && rc_now() < deadline)
			usleep(LOOK_MICROSECONDS);
		if (rc_now() >= deadline)
			return rc_error_new(
				0, "try again, or use --engine uprobe",
				"thread %d of process %d waits in a call on descriptor %d "
				"that a stop would disturb",
				fragile->id, process, (int)fragile->sleep.call.arguments[0]);
		rc_threads_release(threads);
		find_sleepers(threads, process, deadline);
	}
	return stop_all(threads);
}

/*
 * A thread that has only just blocked will probably wake soon. It is better stopped, if its call
 * can be restarted.
 */
static bool will_stay_asleep(const struct rc_sleep *sleep, double seconds, bool can_restart)
{
	double now = rc_now();

	if (sleep->fragile)
		return true;
	if (!sleep->needs_restart || isinf(seconds) ||
	    (sleep->deadline && sleep->deadline < now + seconds))
		return false;
	return now - sleep->since > seconds || !sleep->since_is_exact || !can_restart;
}

struct rc_error *rc_threads_stop_others(struct rc_threads *threads, pid_t process, double seconds)
{
	bool can_restart = rc_restart_prepare();

	find_sleepers(threads, process, rc_now() + PUT_OFF_SECONDS);
	for (size_t i = 0; i < threads->sleeper_count; i++) {
		struct rc_sleeper *sleeper = &threads->sleepers[i];
		struct rc_process_status status;

		/* Another tracer could change its memory meanwhile. */
		sleeper->left_asleep = will_stay_asleep(&sleeper->sleep, seconds, can_restart) &&
				       rc_process_status(sleeper->id, &status) && !status.tracer;
		threads->left_asleep_count += sleeper->left_asleep;
	}
	return stop_all(threads);
}

bool rc_threads_stayed_asleep(const struct rc_threads *threads)
{
	for (size_t i = 0; i < threads->sleeper_count; i++) {
		const struct rc_sleeper *sleeper = &threads->sleepers[i];

		if (sleeper->left_asleep && !rc_sleep_continues(sleeper->id, &sleeper->sleep))
			return false;
	}
	return true;
}

void rc_threads_release(struct rc_threads *threads)
{
	for (size_t i = 0; i < threads->count; i++) {
		const struct rc_sleeper *sleeper = find_sleeper(threads, threads->ids[i]);

		/* The kernel has counted the time until the thread stopped as waited already. */
		if (sleeper && sleeper->stopped_at)
			rc_restart_refresh(threads->ids[i], rc_now() - sleeper->stopped_at);
		if (ptrace(PTRACE_DETACH, threads->ids[i], NULL, NULL))
			waitpid(threads->ids[i], NULL, __WALL | WNOHANG); /* killed meanwhile */
	}
	free(threads->sleepers);
	free(threads->ids);
	*threads = (struct rc_threads){ .stopped_at = threads->stopped_at };
}
