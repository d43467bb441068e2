#include "heap/reading.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "heap/heap.h"
#include "heap/snapshot.h"

struct rc_heap_reading {
	struct rc_image *image;
	const char *debug_directory;
	struct rc_space space;
	struct rc_graph graph;
	struct rc_error *error;
	atomic_bool needs_process;
	pthread_t tracer;
	sem_t finished;
};

/* Building a graph takes several times the memory of the copy, so one is built at a time. */
static pthread_mutex_t building = PTHREAD_MUTEX_INITIALIZER;

static bool is_same_as_ours(pid_t pid, const char *name)
{
	RC_AUTO_FREE char *their_path = rc_format("/proc/%d/%s", pid, name);
	RC_AUTO_FREE char *our_path = rc_format("/proc/self/%s", name);
	struct stat theirs;
	struct stat ours;

	return !stat(their_path, &theirs) && !stat(our_path, &ours) &&
	       theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

static void release_process(struct rc_heap_reading *reading)
{
	if (atomic_exchange(&reading->needs_process, false))
		pthread_kill(reading->tracer, SIGCHLD);
}

static void *read_heap(void *context)
{
	struct rc_heap_reading *reading = context;
	struct rc_image *image = reading->image;
	/* Debug files are looked up in its root, so in a container the process must stay alive. */
	pid_t root_pid =
		is_same_as_ours(image->pid, "root") && is_same_as_ours(image->pid, "ns/mnt")
			? getpid()
			: image->pid;
	struct rc_error *error = rc_snapshot_held(image, &reading->space, &reading->graph);

	if (!error && root_pid != image->pid)
		release_process(reading);
	pthread_mutex_lock(&building);
	/* Retry, since the previous graph has freed its memory by now. */
	if (error && error->code == ENOMEM) {
		rc_error_free(error);
		error = rc_snapshot_held(image, &reading->space, &reading->graph);
	}
	reading->error = error
				 ?: rc_heap_of_space(&reading->space, root_pid,
						     reading->debug_directory, &reading->graph);
	rc_space_destroy(&reading->space);
	rc_image_close(image);
	pthread_mutex_unlock(&building);
	release_process(reading);
	sem_post(&reading->finished);
	return NULL;
}

struct rc_heap_reading *rc_heap_reading_start(struct rc_image *image, const char *debug_directory,
					      enum rc_graph_contents contents)
{
	struct rc_heap_reading *reading = rc_calloc(1, sizeof(*reading));

	reading->image = image;
	reading->debug_directory = debug_directory;
	reading->needs_process = true;
	reading->tracer = pthread_self();
	rc_graph_init(&reading->graph, contents);
	rc_heap_begin(image, &reading->graph);
	rc_snapshot_held_registers(image, &reading->space);

	pthread_t worker;

	sem_init(&reading->finished, 0, 0);
	if (pthread_create(&worker, NULL, read_heap, reading))
		read_heap(reading);
	else
		pthread_detach(worker); /* or each of thousands would keep its stack to the end */
	return reading;
}

bool rc_heap_reading_needs_process(const struct rc_heap_reading *reading)
{
	return reading->needs_process;
}

struct rc_error *rc_heap_reading_finish(struct rc_heap_reading *reading, struct rc_graph *graph)
{
	while (sem_wait(&reading->finished))
		continue;

	struct rc_error *error = reading->error;

	*graph = reading->graph;
	free(reading);
	return error;
}
