#include "heap/live/live.h"

#include <errno.h>

#include "base/alloc.h"
#include "heap/live/obstacles.h"
#include "heap/live/pieces.h"
#include "heap/live/tracker.h"
#include "heap/page_reader.h"
#include "target/process.h"

#define OBSTACLE EOPNOTSUPP
/* Below this, one stopped copy takes about as long as the two pauses of a live one. */
#define LEAST_HELPED_BYTES (16 << 20)
/* A pause can copy this much in well under a millisecond. */
#define FEW_BYTES (1 << 20)
#define MOST_PASSES 8
/* So much memory in new mappings is worth another round of passes, but only so many times. */
#define MOST_UNTRACKED_BYTES (4 << 20)
#define MOST_ROUNDS 3
/* For a shorter piece, asking which of its pages are shared costs more than it saves. */
#define LONG_PIECE_PAGES 64
#define WINDOW_PAGES 512

struct live {
	struct rc_snapshot snapshot; /* first, so that steps can find the rest */
	struct rc_tracker tracker;
	struct rc_pieces pieces;
	struct rc_copied_mappings mappings;
	struct rc_page_ranges ranges;
	uint64_t covered; /* bytes in the pieces */
	uint64_t copied;  /* bytes in the last pass */
	int rounds;
	bool is_complete;
	uint64_t page_size;
	/* The pagemap's entries for those addresses. */
	struct rc_span window;
	uint64_t entries[WINDOW_PAGES];
};

/* Takes a reason that speaks of the process as "it", or null. */
static struct rc_error *obstacle(const struct rc_image *image, struct rc_error *reason)
{
	if (!reason)
		return NULL;
	if (image && !rc_image_alive(image)) {
		rc_error_free(reason);
		return rc_process_missing(image->pid);
	}

	const char *remedy = "use --snapshot stop, which pauses it for the whole copy";
	struct rc_error *error =
		image ? rc_error_new(0, remedy, "process %d cannot be copied while it runs: %s",
				     image->pid, reason->message)
		      : rc_error_new(0, remedy, "%s", reason->message);

	error->code = OBSTACLE;
	rc_error_free(reason);
	return error;
}

bool rc_live_is_obstacle(const struct rc_error *error)
{
	return error->code == OBSTACLE;
}

static uint64_t status_bytes(const struct rc_image *image, const char *label)
{
	return rc_proc_number(image->thread, "status", label, 10) * 1024;
}

bool rc_live_helps(const struct rc_image *image)
{
	struct rc_process_status status;
	uint64_t trackable = status_bytes(image, "\nRssAnon:") + status_bytes(image, "\nVmSwap:");

	return trackable >= LEAST_HELPED_BYTES &&
	       trackable > status_bytes(image, "\nHugetlbPages:") &&
	       rc_process_status(image->thread, &status) && status.state != 'T' &&
	       !rc_is_frozen(image);
}

static struct rc_error *check_running(const struct rc_image *image)
{
	RC_TRY(obstacle(image, rc_tracker_check_kernel()));
	if (image && rc_is_frozen(image))
		return obstacle(image, rc_error_new(0, NULL, "its cgroup is frozen"));
	return image ? obstacle(image, rc_check_open_files(image)) : NULL;
}

/* Only a stopped thread can be asked anything. */
static struct rc_error *require_stopped_thread(struct rc_snapshot *snapshot,
					       const struct rc_threads *threads)
{
	if (threads->count)
		return NULL;
	if (snapshot->stops_all)
		return obstacle(
			snapshot->image,
			rc_error_new(0, NULL,
				     "all its threads wait in calls that a stop would disturb"));
	snapshot->stops_all = true;
	return rc_error_new(EAGAIN, "try again", "no thread of process %d was stopped",
			    threads->process);
}

static struct rc_error *check_filter(struct rc_snapshot *snapshot, const struct rc_threads *threads)
{
	RC_TRY(require_stopped_thread(snapshot, threads));
	return obstacle(snapshot->image, rc_tracker_check_thread(snapshot->image, threads->ids[0]));
}

static struct rc_error *check_filter_in_pause(struct rc_snapshot *snapshot)
{
	return rc_snapshot_pause(snapshot, 0, check_filter);
}

struct rc_error *rc_live_check(struct rc_image *image)
{
	struct rc_snapshot snapshot = { .image = image };
	struct rc_process_status status;

	RC_TRY(check_running(image));
	if (!image || !rc_process_status(image->thread, &status) || !status.seccomp)
		return NULL;
	return rc_snapshot_in_own_process(&snapshot, check_filter_in_pause);
}

static struct rc_error *find_mappings(struct live *live)
{
	RC_TRY(rc_snapshot_refresh(&live->snapshot));
	return rc_pages_find_mappings(live->snapshot.image, live->snapshot.space, &live->mappings);
}

/* The whole process is stopped, as a child that it forked now would keep the descriptor. */
static struct rc_error *start_tracking(struct rc_snapshot *snapshot,
				       const struct rc_threads *threads)
{
	struct live *live = (struct live *)snapshot;

	rc_close_at(&live->tracker.fd);
	RC_TRY(require_stopped_thread(snapshot, threads));
	RC_TRY(find_mappings(live));
	return obstacle(snapshot->image,
			rc_tracker_open(&live->tracker, threads->ids[0])
				?: rc_tracker_register(&live->tracker, &live->mappings));
}

static bool is_shared(struct live *live, uint64_t page)
{
	if (!rc_span_has(live->window, page)) {
		uint64_t size = WINDOW_PAGES * live->page_size;
		uint64_t start = page - page % size;

		live->window = (struct rc_span){ 0 };
		if (!rc_pagemap_read(live->tracker.pagemap, start, live->entries, WINDOW_PAGES))
			return true;
		live->window = (struct rc_span){ start, start + size };
	}
	return !(live->entries[(page - live->window.start) / live->page_size] & RC_PAGE_EXCLUSIVE);
}

static void read_piece(struct live *live, struct rc_page_reader *reader,
		       const struct rc_piece *piece, bool is_dense)
{
	struct rc_space *to = piece->is_late ? &live->pieces.late : live->pieces.first;
	struct rc_run run = piece->run;
	uint64_t window_size = WINDOW_PAGES * live->page_size;

	if (!is_dense && run.end - run.start < LONG_PIECE_PAGES * live->page_size) {
		rc_page_reader_add(reader, to, run, true);
		return;
	}
	while (run.start < run.end && !reader->error) {
		uint64_t limit = rc_lesser(run.end, rc_round_up(run.start + 1, window_size));
		uint64_t end = run.start + live->page_size;
		bool shared = is_shared(live, run.start);

		while (end < limit && is_shared(live, end) == shared)
			end += live->page_size;
		rc_page_reader_add(reader, to, rc_run_take(&run, end), shared);
		if (end % window_size == 0 && rc_snapshot_is_abandoned())
			reader->error =
				reader->error ?: rc_error_new(0, NULL, "rcprobe was killed");
	}
}

static struct rc_error *copy_stale_pieces(struct live *live, const char *step)
{
	struct rc_pieces *pieces = &live->pieces;

	live->copied = rc_pieces_stale_bytes(pieces);
	live->covered = 0;
	live->window = (struct rc_span){ 0 };
	for (size_t i = 0; i < pieces->count; i++)
		live->covered += pieces->items[i].run.end - pieces->items[i].run.start;

	struct rc_page_reader reader =
		rc_page_reader_open(live->snapshot.image->thread, step, live->copied);

	for (size_t i = 0; i < pieces->count; i++) {
		if (pieces->items[i].is_stale)
			read_piece(live, &reader, &pieces->items[i],
				   live->copied > live->covered / 8);
		pieces->items[i].is_stale = false;
	}

	struct rc_error *error = rc_page_reader_finish(&reader);

	for (size_t i = 0; i < reader.unread_count; i++)
		rc_tracker_unprotect(&live->tracker, reader.unread[i]);
	live->snapshot.lost = reader.lost;
	rc_page_reader_close(&reader);
	return error;
}

/* A page that is still its file's is read from there, and a huge page of zeros needs no copy. */
static void drop_unwritten(struct rc_page_ranges *ranges)
{
	const uint64_t zeros = RC_PAGES_ZERO | RC_PAGES_HUGE;
	size_t kept = 0;

	for (size_t i = 0; i < ranges->count; i++)
		if (!(ranges->items[i].categories & RC_PAGES_OF_FILE) &&
		    (ranges->items[i].categories & zeros) != zeros)
			ranges->items[kept++] = ranges->items[i];
	ranges->count = kept;
}

static struct rc_error *cannot_scan(const struct live *live)
{
	return obstacle(live->snapshot.image, rc_error_new(errno, NULL, "cannot scan its pages"));
}

/* A page is protected before it is read, so any write that the copy may have missed is noted. */
static struct rc_error *run_pass(struct live *live)
{
	struct rc_image *image = live->snapshot.image;
	struct rc_tracker *tracker = &live->tracker;
	bool is_first = !live->pieces.first_length;

	/* Before Linux 6.13, pages that mremap() had moved stayed protected. */
	for (size_t i = 0; !is_first && i < tracker->fresh_count; i++)
		rc_tracker_unprotect(tracker, tracker->fresh[i]);
	tracker->fresh_count = live->ranges.count = 0;
	tracker->includes_swap = status_bytes(image, "\nVmSwap:");
	RC_TRY(find_mappings(live));
	for (size_t i = 0; i < live->mappings.count; i++)
		if (!rc_tracker_protect(tracker, &live->mappings.items[i], &live->ranges))
			return cannot_scan(live);
	/* A read that pinned a page before now, and ends after our copy, has its file open now. */
	RC_TRY(obstacle(image, rc_check_open_files(image)));
	drop_unwritten(&live->ranges);
	RC_TRY(rc_pieces_update(&live->pieces, &live->ranges, false));
	return copy_stale_pieces(live, is_first ? "Copying" : "Copying what has changed");
}

/* Until little is written during one, or the target writes as fast as we copy. */
static struct rc_error *run_passes(struct live *live)
{
	uint64_t before = UINT64_MAX;

	for (int pass = 0; pass < MOST_PASSES && !rc_snapshot_is_abandoned(); pass++) {
		RC_TRY(run_pass(live));
		if (live->copied <= FEW_BYTES || live->copied > before / 4 * 3)
			break;
		before = live->copied;
	}
	return NULL;
}

/* The scan says "in swap" of guard pages too, which only the page's own entry tells apart. */
static bool add_swapped(struct live *live, struct rc_page_range range, bool has_file)
{
	struct rc_residency *residency = &live->snapshot.space->residency;
	struct rc_space found = { 0 };
	bool exists = rc_pages_list_span(live->tracker.pagemap, range.span, &found);

	/* In a file's mapping, it may be the mark that a discarded page has left. */
	if (has_file)
		range.categories |= RC_PAGES_WRITTEN;
	for (size_t i = 0; i < found.run_count; i++) {
		range.span = (struct rc_span){ found.runs[i].start, found.runs[i].end };
		RC_PUSH(live->ranges.items, live->ranges.count, range);
		rc_spans_extend(&residency->swapped, &residency->swapped_count, range.span);
	}
	rc_space_destroy(&found);
	return exists;
}

/* Sets `untracked` to the bytes in mappings that have appeared or moved since they were registered.
 */
static struct rc_error *list_pages(struct live *live, uint64_t *untracked)
{
	struct rc_residency *residency = &live->snapshot.space->residency;
	struct rc_page_ranges found = { 0 };
	bool works = true;

	live->ranges.count = *untracked = 0;
	for (size_t i = 0; works && i < live->mappings.count; i++) {
		const struct rc_copied_mapping *mapping = &live->mappings.items[i];

		found.count = 0;
		works = rc_tracker_list(&live->tracker, mapping, &found);
		drop_unwritten(&found);
		for (size_t j = 0; works && j < found.count; j++) {
			struct rc_page_range range = found.items[j];

			if (!(range.categories & RC_PAGES_PRESENT)) {
				works = add_swapped(live, range, mapping->has_file);
				continue;
			}
			RC_PUSH(live->ranges.items, live->ranges.count, range);
			if (range.categories & RC_PAGES_ZERO)
				rc_spans_extend(&residency->shared, &residency->shared_count,
						range.span);
			if (!(range.categories & RC_PAGES_TRACKED) && rc_can_track(mapping))
				*untracked += range.span.end - range.span.start;
		}
	}

	struct rc_error *error = works ? NULL : cannot_scan(live);

	free(found.items);
	return error;
}

static struct rc_error *copy_rest(struct rc_snapshot *snapshot, const struct rc_threads *threads)
{
	struct live *live = (struct live *)snapshot;
	uint64_t untracked;

	live->is_complete = false;
	if (live->tracker.fresh_count)
		return NULL; /* an earlier attempt at this pause has asked for another round */
	RC_TRY(find_mappings(live));
	RC_TRY(list_pages(live, &untracked));
	if (untracked > MOST_UNTRACKED_BYTES && live->rounds < MOST_ROUNDS)
		return obstacle(snapshot->image,
				rc_tracker_register(&live->tracker, &live->mappings));
	RC_TRY(rc_pieces_update(&live->pieces, &live->ranges, live->copied <= LEAST_HELPED_BYTES));
	RC_TRY(copy_stale_pieces(live, "Copying the rest"));
	rc_snapshot_add_threads(snapshot, threads);
	snapshot->too_big = live->mappings.too_big;
	live->is_complete = true;
	return NULL;
}

/* For the pages that the last pass did not cover, and some more. */
static struct rc_error *make_room_for_rest(struct live *live)
{
	const struct rc_image *image = live->snapshot.image;
	uint64_t resident = status_bytes(image, "\nHugetlbPages:");

	if (live->rounds == MOST_ROUNDS)
		resident += status_bytes(image, "\nRssAnon:") -
			    rc_lesser(live->covered, status_bytes(image, "\nRssAnon:"));
	return rc_pages_make_room(&live->pieces.late,
				  live->pieces.late.length + resident + MOST_UNTRACKED_BYTES,
				  false);
}

static struct rc_error *copy(struct live *live)
{
	RC_TRY(rc_pages_open_map(live->snapshot.image->pid, &live->tracker.pagemap));
	RC_TRY(rc_snapshot_pause(&live->snapshot, 0, start_tracking));
	while (!live->is_complete) {
		live->rounds++;
		RC_TRY(run_passes(live));
		if (rc_snapshot_is_abandoned())
			break;
		RC_TRY(make_room_for_rest(live));
		RC_TRY(rc_snapshot_pause(&live->snapshot, live->copied, copy_rest));
	}
	return NULL;
}

static struct rc_error *copy_and_restore(struct rc_snapshot *snapshot)
{
	struct live *live = (struct live *)snapshot;
	struct rc_error *error = copy(live);

	rc_tracker_close(&live->tracker);
	return error;
}

struct rc_error *rc_live_take(struct rc_snapshot *snapshot)
{
	RC_TRY(check_running(snapshot->image));
	/* If the copy fits nowhere, say so before the target is touched. */
	RC_TRY(rc_pages_make_room(snapshot->space, status_bytes(snapshot->image, "\nRssAnon:"),
				  true));

	struct live live = { *snapshot, .tracker = { snapshot->image, .fd = -1, .pagemap = -1 },
			     .pieces.first = snapshot->space, .page_size = getpagesize() };
	struct rc_error *error = rc_snapshot_in_own_process(&live.snapshot, copy_and_restore);

	/* It is still open if that process was killed. */
	rc_close_at(&live.tracker.fd);
	error = error ?: rc_pieces_assemble(&live.pieces);
	*snapshot = live.snapshot;
	rc_pieces_destroy(&live.pieces);
	free(live.mappings.items);
	free(live.ranges.items);
	return error;
}
