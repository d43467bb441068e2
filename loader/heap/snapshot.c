#include "heap/snapshot.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "heap/live/live.h"
#include "heap/mapped_words.h"
#include "heap/outside.h"
#include "heap/pages.h"
#include "heap/pause.h"
#include "target/process.h"

/* The target may grow between the first listing of its pages and the pause. */
#define GROWTH(length) ((length) / 64 + (1 << 20))
#define EXIT_TIMEOUT_SECONDS 1.0
/* From this size, the pause of a stopped copy is worth a word to the user. */
#define NOTICEABLE_BYTES (256 << 20)

static struct rc_error *prepare_buffer(struct rc_snapshot *snapshot)
{
	struct rc_space *space = snapshot->space;

	RC_TRY(rc_pages_list(snapshot->image, space, &snapshot->too_big));

	uint64_t size = space->length + GROWTH(space->length);

	space->length = 0;
	return rc_pages_make_room(space, size, true);
}

static struct rc_error *copy(struct rc_snapshot *snapshot)
{
	struct rc_space *space = snapshot->space;

	RC_TRY(rc_snapshot_refresh(snapshot));
	RC_TRY(rc_pages_list(snapshot->image, space, &snapshot->too_big));
	RC_TRY(rc_space_reserve(space, space->length));
	return rc_pages_copy(snapshot->image->thread, space, &snapshot->lost);
}

static struct rc_error *copy_stopped(struct rc_snapshot *snapshot, const struct rc_threads *threads)
{
	rc_snapshot_die_with_parent();
	RC_TRY(copy(snapshot));
	rc_snapshot_add_threads(snapshot, threads);
	return NULL;
}

static struct rc_error *copy_in_one_pause(struct rc_snapshot *snapshot)
{
	return rc_snapshot_pause(snapshot, snapshot->space->capacity, copy_stopped);
}

static struct rc_error *take_stopped(struct rc_snapshot *snapshot)
{
	RC_TRY(prepare_buffer(snapshot));
	return rc_snapshot_in_own_process(snapshot, copy_in_one_pause);
}

static struct rc_error *take(struct rc_snapshot *snapshot, enum rc_snapshot_mode mode)
{
	struct rc_image *image = snapshot->image;

	if (mode == RC_SNAPSHOT_STOP || (mode == RC_SNAPSHOT_AUTO && !rc_live_helps(image)))
		return take_stopped(snapshot);

	struct rc_error *error = rc_live_take(snapshot);

	if (!error || mode == RC_SNAPSHOT_LIVE || !rc_live_is_obstacle(error))
		return error;
	if (rc_proc_number(image->thread, "status", "\nRssAnon:", 10) * 1024 >= NOTICEABLE_BYTES)
		rc_log("%s. It is paused for the whole copy.", error->message);
	rc_error_free(error);
	rc_space_drop_buffer(snapshot->space);
	return take_stopped(snapshot);
}

static void warn_of_gaps(const struct rc_snapshot *snapshot, struct rc_graph *graph)
{
	if (snapshot->too_big)
		rc_graph_warn_of_gap(graph, "objects in mappings of over %llu GiB are left out",
				     RC_MAX_MAPPING >> 30);
	if (snapshot->lost)
		rc_graph_warn_of_gap(graph, "%" PRIu64 " KiB of memory could not be read",
				     snapshot->lost / 1024);
}

struct rc_error *rc_snapshot_running(struct rc_image *image, enum rc_snapshot_mode mode,
				     struct rc_space *space, struct rc_graph *graph)
{
	struct rc_snapshot snapshot = { .image = image, .space = space };

	space->has_all_threads = !rc_process_is_fork(image->pid);
	rc_prepare_for_sleepers(image->pid);
	/* On both sides of the pause, which it would lengthen. */
	rc_read_descriptors(space, image->pid);

	struct rc_error *error = take(&snapshot, mode);

	graph->pause = snapshot.pause;
	rc_read_descriptors(space, image->pid);
	RC_TRY(error);
	rc_add_later_mapped_words(space, image->thread);
	rc_name_threads(space);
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
	rc_read_descriptors(space, image->thread);
}

struct rc_error *rc_snapshot_held(struct rc_image *image, struct rc_space *space,
				  struct rc_graph *graph)
{
	struct rc_snapshot snapshot = { .image = image, .space = space };
	double start = rc_now();

	RC_TRY(copy(&snapshot));
	rc_add_mapped_words(space, image->thread);
	graph->pause = rc_now() - start;
	rc_add_later_mapped_words(space, image->thread);
	warn_of_gaps(&snapshot, graph);
	return NULL;
}
