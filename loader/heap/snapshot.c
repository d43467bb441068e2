#include "heap/snapshot.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/progress.h"
#include "heap/free_memory.h"
#include "heap/outside.h"
#include "heap/pages.h"
#include "target/process.h"
#include "target/threads.h"

/* The target may grow between the first listing of its pages and the pause. */
#define GROWTH(length) ((length) / 64 + (1 << 20))
#define ATTEMPTS 5
#define COPIER_STACK_BYTES (8 << 20)
/* A cautious guess at the pause. */
#define PAUSE_SECONDS(bytes) (0.01 + (double)(bytes) / 1e9)
#define EXIT_TIMEOUT_SECONDS 1.0
#define PROGRESS_BYTES (16 << 20)

struct snapshot {
	struct rc_image *image;
	struct rc_space *space;
	struct sleepers_bpf *sleeper_reader;
	uint64_t prepared; /* bytes of the buffer that are known to fit */
	size_t too_big;
	uint64_t lost;
	bool stops_all; /* as a thread that we had left asleep woke during the copy */
};

static struct rc_error *reserve_buffer(struct snapshot *snapshot, uint64_t size)
{
	RC_AUTO_FREE char *what = rc_format("a copy of process %d", snapshot->image->pid);

	RC_TRY(rc_require_free_memory(size - snapshot->prepared, what));
	snapshot->prepared = size;
	return rc_space_reserve(snapshot->space, size);
}

/* Page faults would make the pause several times as long. */
static struct rc_error *prepare_buffer(struct snapshot *snapshot)
{
	struct rc_space *space = snapshot->space;

	RC_TRY(rc_pages_list(snapshot->image, space, &snapshot->too_big));
	RC_TRY(reserve_buffer(snapshot, space->length + GROWTH(space->length)));

	struct rc_progress_step progress = rc_progress_start("Making room", snapshot->prepared);

	for (uint64_t at = 0; at < snapshot->prepared; at += RC_MIN_PAGE) {
		((volatile uint8_t *)space->buffer)[at] = 0;
		if (at % PROGRESS_BYTES == 0)
			rc_progress_show(&progress, at);
	}
	return NULL;
}

static struct rc_error *copy(struct snapshot *snapshot)
{
	struct rc_image *image = snapshot->image;
	struct rc_space *space = snapshot->space;

	if (!rc_image_alive(image))
		return rc_error_new(0, "try again", "process %d has exited or run another program",
				    image->pid);
	rc_image_check_thread(image, 0);
	RC_TRY(rc_image_refresh(image));
	RC_TRY(rc_pages_list(image, space, &snapshot->too_big));
	if (space->length > snapshot->prepared)
		RC_TRY(reserve_buffer(snapshot, space->length));
	return rc_pages_copy(image->thread, space, &snapshot->lost);
}

static struct rc_error *copy_stopped(struct snapshot *snapshot, const struct rc_threads *threads)
{
	struct rc_space *space = snapshot->space;
	struct rc_error *error = copy(snapshot);

	space->thread_count = 0;
	for (size_t i = 0; i < threads->sleeper_count; i++)
		if (threads->sleepers[i].left_asleep)
			rc_add_sleeping_thread(space, snapshot->sleeper_reader,
					       threads->sleepers[i].id,
					       &threads->sleepers[i].sleep);
	if (!rc_threads_stayed_asleep(threads)) {
		rc_error_free(error);
		snapshot->stops_all = true;
		return rc_error_new(EAGAIN, "try again",
				    "a thread of process %d ran during the copy", threads->process);
	}
	rc_add_stopped_threads(space, threads->ids, threads->count);
	return error;
}

struct copier {
	struct snapshot *snapshot;
	pid_t parent;
	double pause;
	struct rc_error *error;
	bool finished;
};

static struct rc_error *copy_in_pause(struct copier *copier)
{
	struct snapshot *snapshot = copier->snapshot;
	pid_t pid = snapshot->image->pid;
	struct rc_threads threads;
	struct rc_error *error = rc_threads_stop_others(
		&threads, pid, snapshot->stops_all ? INFINITY : PAUSE_SECONDS(snapshot->prepared));
	double start = threads.stopped_at;

	if (error && (error->code == EAGAIN || error->code == EBUSY)) {
		free(error->remedy);
		error->remedy =
			rc_strdup(error->code == EAGAIN ? "try again"
							: "detach that debugger or rcprobe first");
	}
	/* From here our death is harmless, so die with the parent and free the target at once. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != copier->parent)
		_exit(EXIT_FAILURE);
	error = error ?: copy_stopped(snapshot, &threads);
	prctl(PR_SET_PDEATHSIG, 0);
	rc_threads_release(&threads);
	copier->pause += rc_now() - start;
	return error;
}

static int run_copier(void *context)
{
	struct copier *copier = context;
	sigset_t all;

	/* Nothing may delay us while the target waits: neither Ctrl-Z nor a resumed thread. */
	setsid();
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	signal(SIGCHLD, SIG_DFL);
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		rc_error_free(copier->error);
		copier->error = copy_in_pause(copier);
		if (!copier->error || copier->error->code != EAGAIN)
			break;
	}
	copier->finished = true;
	return 0;
}

/*
 * Between waking a thread and restarting its call, our death would leave the call short. So the
 * target is stopped by a process of its own, which shares our memory and files while we wait.
 */
static struct rc_error *copy_in_own_process(struct snapshot *snapshot, double *pause)
{
	struct copier copier = { .snapshot = snapshot, .parent = getpid() };
	RC_AUTO_FREE char *stack = rc_allocated(malloc(COPIER_STACK_BYTES));
	pid_t child = clone(run_copier, stack + COPIER_STACK_BYTES,
			    CLONE_VM | CLONE_FILES | CLONE_VFORK, &copier);

	if (child < 0)
		return rc_error_new(errno, "raise the limit on processes: ulimit -u",
				    "cannot start a process to copy the heap");
	waitpid(child, NULL, __WALL);
	*pause = copier.pause;
	if (!copier.finished)
		return rc_error_new(0, "try again", "the process that copied the heap was killed");
	return copier.error;
}

/* A time namespace shifts two of the clocks. */
static double clock_of(pid_t pid, clockid_t clock, const char *name)
{
	return rc_clock_seconds(clock) +
	       (double)(int64_t)(rc_proc_number(pid, "timens_offsets", name, 10) -
				 rc_proc_number(getpid(), "timens_offsets", name, 10));
}

static void read_clocks(const struct snapshot *snapshot)
{
	pid_t pid = snapshot->image->thread;

	snapshot->space->clocks = (struct rc_clocks){ clock_of(pid, CLOCK_MONOTONIC, "monotonic"),
						      clock_of(pid, CLOCK_BOOTTIME, "boottime"),
						      rc_clock_seconds(CLOCK_REALTIME) };
}

static void warn_of_gaps(const struct snapshot *snapshot, struct rc_graph *graph)
{
	if (snapshot->too_big)
		rc_graph_warn_of_gap(graph, "objects in mappings of over %llu GiB are left out",
				     RC_MAX_MAPPING >> 30);
	if (snapshot->lost)
		rc_graph_warn_of_gap(graph, "%" PRIu64 " KiB of memory could not be read",
				     snapshot->lost / 1024);
}

struct rc_error *rc_snapshot_running(struct rc_image *image, struct rc_space *space,
				     struct rc_graph *graph)
{
	struct snapshot snapshot = { .image = image, .space = space };

	RC_TRY(prepare_buffer(&snapshot));
	space->has_all_threads = !rc_process_is_fork(image->pid);
	snapshot.sleeper_reader = rc_sleeper_reader_open(image->pid);
	/* On both sides of the pause, which it would lengthen. */
	rc_add_epoll_data(space, image->pid);

	struct rc_error *error = copy_in_own_process(&snapshot, &graph->pause);

	rc_add_epoll_data(space, image->pid);
	rc_sleeper_reader_close(snapshot.sleeper_reader);
	RC_TRY(error);
	rc_name_threads(space);
	read_clocks(&snapshot);
	warn_of_gaps(&snapshot, graph);
	return NULL;
}

/* The threads that an exit has killed stop too, on their way out, and can then be read. */
static void await_stops(const pid_t *threads, size_t count)
{
	double deadline = rc_now() + EXIT_TIMEOUT_SECONDS;
	struct rc_process_status status;

	for (size_t i = 0; i < count; i++)
		while (rc_process_status(threads[i], &status) && !strchr("tZX", status.state) &&
		       rc_now() < deadline)
			usleep(100);
}

void rc_snapshot_held_registers(const struct rc_image *image, struct rc_space *space)
{
	RC_AUTO_FREE pid_t *threads = NULL;
	size_t count = rc_process_threads(image->pid, &threads);

	space->has_all_threads = !rc_process_is_fork(image->pid);
	await_stops(threads, count);
	rc_add_stopped_threads(space, threads, count);
	rc_name_threads(space);
	rc_add_epoll_data(space, image->thread);
}

struct rc_error *rc_snapshot_held(struct rc_image *image, struct rc_space *space,
				  struct rc_graph *graph)
{
	struct snapshot snapshot = { .image = image, .space = space };
	double start = rc_now();

	RC_TRY(copy(&snapshot));
	graph->pause = rc_now() - start;
	read_clocks(&snapshot);
	warn_of_gaps(&snapshot, graph);
	return NULL;
}
