#include "heap/pause.h"

#include <errno.h>
#include <math.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/priority.h"
#include "heap/mapped_words.h"
#include "heap/outside.h"
#include "target/process.h"

#define ATTEMPTS 5
#define STACK_BYTES (8 << 20)
/* A cautious guess at the pause. */
#define PAUSE_SECONDS(bytes) (0.01 + (double)(bytes) / 1e9)

struct job {
	struct rc_snapshot *snapshot;
	rc_snapshot_work *work;
	struct rc_error *error;
	bool finished;
};

static pid_t parent;

bool rc_snapshot_is_abandoned(void)
{
	return getppid() != parent;
}

void rc_snapshot_die_with_parent(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (rc_snapshot_is_abandoned())
		_exit(EXIT_FAILURE);
}

static int run_job(void *context)
{
	struct job *job = context;
	sigset_t all;

	/* Neither Ctrl-C nor Ctrl-Z may reach us while the target waits. */
	setsid();
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	signal(SIGCHLD, SIG_DFL);
	job->error = job->work(job->snapshot);
	job->finished = true;
	return 0;
}

struct rc_error *rc_snapshot_in_own_process(struct rc_snapshot *snapshot, rc_snapshot_work *work)
{
	struct job job = { snapshot, .work = work };
	RC_AUTO_FREE char *stack = rc_allocated(malloc(STACK_BYTES));

	parent = getpid();

	pid_t child =
		clone(run_job, stack + STACK_BYTES, CLONE_VM | CLONE_FILES | CLONE_VFORK, &job);

	if (child < 0)
		return rc_error_new(errno, "raise the limit on processes: ulimit -u",
				    "cannot start a process to copy the heap");
	waitpid(child, NULL, __WALL);
	if (!job.finished)
		return rc_error_new(0, "try again", "the process that copied the heap was killed");
	return job.error;
}

static struct rc_error *run_step(struct rc_snapshot *snapshot, const struct rc_threads *threads,
				 rc_snapshot_step *step)
{
	struct rc_error *error = step(snapshot, threads);

	prctl(PR_SET_PDEATHSIG, 0);
	if (rc_threads_stayed_asleep(threads))
		return error;
	rc_error_free(error);
	snapshot->stops_all = true;
	return rc_error_new(EAGAIN, "try again", "a thread of process %d ran during the copy",
			    threads->process);
}

static struct rc_error *pause_once(struct rc_snapshot *snapshot, uint64_t bytes,
				   rc_snapshot_step *step)
{
	struct rc_threads threads;
	struct rc_error *error =
		rc_threads_stop_others(&threads, snapshot->image->pid,
				       snapshot->stops_all ? INFINITY : PAUSE_SECONDS(bytes));
	double start = threads.stopped_at;

	if (error && (error->code == EAGAIN || error->code == EBUSY)) {
		free(error->remedy);
		error->remedy =
			rc_strdup(error->code == EAGAIN ? "try again"
							: "detach that debugger or rcprobe first");
	}
	error = error ?: run_step(snapshot, &threads, step);
	rc_threads_release(&threads);
	snapshot->pause += rc_now() - start;
	return error;
}

struct rc_error *rc_snapshot_pause(struct rc_snapshot *snapshot, uint64_t bytes,
				   rc_snapshot_step *step)
{
	struct rc_error *error = NULL;
	/* Nothing may delay us while the target waits, not even a thread that we have resumed. */
	struct rc_priority before = rc_priority_raise();

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		rc_error_free(error);
		error = pause_once(snapshot, bytes, step);
		if (!error || error->code != EAGAIN || rc_snapshot_is_abandoned())
			break;
	}
	rc_priority_restore(before);
	snapshot->stops_all = false;
	return error;
}

/* A time namespace shifts two of the clocks. */
static double clock_of(pid_t pid, clockid_t clock, const char *name)
{
	return rc_clock_seconds(clock) +
	       (double)(int64_t)(rc_proc_number(pid, "timens_offsets", name, 10) -
				 rc_proc_number(getpid(), "timens_offsets", name, 10));
}

static void read_clocks(const struct rc_snapshot *snapshot)
{
	pid_t pid = snapshot->image->thread;

	snapshot->space->clocks = (struct rc_clocks){ clock_of(pid, CLOCK_MONOTONIC, "monotonic"),
						      clock_of(pid, CLOCK_BOOTTIME, "boottime"),
						      rc_clock_seconds(CLOCK_REALTIME) };
}

struct rc_error *rc_snapshot_refresh(struct rc_snapshot *snapshot)
{
	struct rc_image *image = snapshot->image;

	if (!rc_image_alive(image))
		return rc_error_new(0, "try again", "process %d has exited or run another program",
				    image->pid);
	rc_image_check_thread(image, 0);
	read_clocks(snapshot);
	return rc_image_refresh(image);
}

void rc_snapshot_add_threads(struct rc_snapshot *snapshot, const struct rc_threads *threads)
{
	struct rc_space *space = snapshot->space;

	space->thread_count = 0;
	for (size_t i = 0; i < threads->sleeper_count; i++)
		if (threads->sleepers[i].left_asleep)
			rc_add_sleeping_thread(space, threads->sleepers[i].id,
					       &threads->sleepers[i].sleep);
	rc_add_stopped_threads(space, threads->ids, threads->count);
	rc_add_mapped_words(space, snapshot->image->thread);
}
