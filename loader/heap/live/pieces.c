#include "heap/live/pieces.h"

#include <string.h>

#include "base/alloc.h"
#include "base/progress.h"
#include "heap/live/tracker.h"

#define MOVE_BYTES (8 << 20)

static uint64_t size_of(struct rc_run run)
{
	return run.end - run.start;
}

/* Room on each side of a run, so that it can usually grow without moving its neighbours. */
static uint64_t slack_for(uint64_t size)
{
	return size / 64 & -(uint64_t)getpagesize();
}

static void add_piece(struct rc_pieces *pieces, struct rc_piece piece)
{
	struct rc_piece *last = pieces->count ? &pieces->items[pieces->count - 1] : NULL;

	if (last && last->run.end == piece.run.start && last->is_late == piece.is_late &&
	    last->is_stale == piece.is_stale &&
	    last->run.offset + size_of(last->run) == piece.run.offset)
		last->run.end = piece.run.end;
	else
		RC_PUSH(pieces->items, pieces->count, piece);
}

static struct rc_error *lay_out_first(struct rc_pieces *pieces, const struct rc_page_ranges *ranges)
{
	uint64_t length = 0;

	for (size_t i = 0; i < ranges->count; i++) {
		struct rc_run run = { ranges->items[i].span.start, ranges->items[i].span.end, 0 };

		while (i + 1 < ranges->count && ranges->items[i + 1].span.start == run.end)
			run.end = ranges->items[++i].span.end;
		run.offset = length + slack_for(size_of(run));
		length = run.offset + size_of(run) + slack_for(size_of(run));
		add_piece(pieces, (struct rc_piece){ run, .is_stale = true });
	}
	pieces->first->length = 0;
	pieces->first_length = length;
	return rc_space_reserve(pieces->first, length);
}

static void add_late(struct rc_pieces *pieces, uint64_t start, uint64_t end)
{
	add_piece(pieces, (struct rc_piece){ { start, end, pieces->late.length }, true, true });
	pieces->late.length += end - start;
}

struct rc_error *rc_pieces_update(struct rc_pieces *pieces, const struct rc_page_ranges *ranges,
				  bool spares_disk)
{
	if (!pieces->first_length)
		return lay_out_first(pieces, ranges);

	RC_AUTO_FREE struct rc_piece *earlier = pieces->items;
	size_t count = pieces->count;
	size_t next = 0;

	pieces->items = NULL;
	pieces->count = 0;
	for (size_t i = 0; i < ranges->count; i++) {
		bool is_stale = !rc_pages_are_unchanged(&ranges->items[i]);

		for (struct rc_span span = ranges->items[i].span; span.start < span.end;) {
			while (next < count && earlier[next].run.end <= span.start)
				next++;

			uint64_t known = next < count ? earlier[next].run.start : span.end;

			if (known > span.start) {
				add_late(pieces, span.start, rc_lesser(known, span.end));
				span.start = known;
				continue;
			}

			struct rc_piece piece = earlier[next];

			rc_run_take(&piece.run, span.start);
			piece.run = rc_run_take(&piece.run, span.end);
			piece.is_stale |= is_stale;
			if (piece.is_stale && spares_disk && !piece.is_late &&
			    pieces->first->in_file)
				add_late(pieces, piece.run.start, piece.run.end);
			else
				add_piece(pieces, piece);
			span.start = piece.run.end;
		}
	}
	return rc_space_reserve(&pieces->late, pieces->late.length);
}

uint64_t rc_pieces_stale_bytes(const struct rc_pieces *pieces)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < pieces->count; i++)
		if (pieces->items[i].is_stale)
			bytes += size_of(pieces->items[i].run);
	return bytes;
}

/* Each run starts late enough that no piece in the first buffer has to move down. */
static uint64_t lay_out_runs(const struct rc_pieces *pieces)
{
	struct rc_space *space = pieces->first;
	uint64_t length = 0;

	space->run_count = 0;
	for (size_t i = 0; i < pieces->count;) {
		struct rc_run run = { pieces->items[i].run.start, pieces->items[i].run.start,
				      length };

		for (; i < pieces->count && pieces->items[i].run.start == run.end; i++) {
			const struct rc_piece *piece = &pieces->items[i];

			if (!piece->is_late && piece->run.offset > run.offset + size_of(run))
				run.offset = piece->run.offset - size_of(run);
			run.end = piece->run.end;
		}
		RC_PUSH(space->runs, space->run_count, run);
		length = run.offset + size_of(run);
	}
	return length;
}

/* From its end, as the two places may overlap. */
static void move_piece(struct rc_pieces *pieces, const struct rc_piece *piece, uint64_t offset,
		       struct rc_progress_step *progress)
{
	struct rc_space *space = pieces->first;
	const uint8_t *from =
		(piece->is_late ? pieces->late.buffer : space->buffer) + piece->run.offset;

	for (uint64_t left = size_of(piece->run); left && from != space->buffer + offset;) {
		uint64_t part = rc_lesser(left, MOVE_BYTES);

		left -= part;
		memmove(space->buffer + offset + left, from + left, part);
		rc_space_note_writes(space, part);
		rc_progress_show(progress, space->length - offset - left);
	}
}

/* In descending order, a piece can only overwrite those that have already moved. */
struct rc_error *rc_pieces_assemble(struct rc_pieces *pieces)
{
	struct rc_space *space = pieces->first;
	uint64_t length = lay_out_runs(pieces);
	struct rc_progress_step progress = rc_progress_start("Ordering the copy", length);
	size_t run = space->run_count;

	space->length = pieces->first_length;
	RC_TRY(rc_space_reserve(space, length));
	space->length = length;
	for (size_t i = pieces->count; i--;) {
		const struct rc_piece *piece = &pieces->items[i];

		if (run == space->run_count || piece->run.start < space->runs[run].start)
			run--;
		move_piece(pieces, piece,
			   space->runs[run].offset + (piece->run.start - space->runs[run].start),
			   &progress);
	}
	return NULL;
}

void rc_pieces_destroy(struct rc_pieces *pieces)
{
	rc_space_destroy(&pieces->late);
	free(pieces->items);
}
