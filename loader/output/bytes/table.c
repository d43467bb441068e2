/* Allocations or copies for people: by type, by line of their own code, and the largest stacks. */
#include "output/table.h"
#include "analysis/allocs/allocs.h"
#include "base/alloc.h"
#include "output/bytes/format.h"
#include "output/findings.h"
#include "output/graph/sections.h"

#define STACKS_SHOWN 3
#define FRAMES_SHOWN 8

struct listing {
	const struct rc_sink *sink;
	const struct rc_view *view;
	struct rc_histogram_row *rows; /* each owns its name */
	size_t count;
};

static bool has_allocs(const struct rc_view *view)
{
	return view->profile->tally == RC_TALLY_ALLOCS;
}

/* In both kinds of profile, a number of things is followed by their bytes. */
static struct rc_number amount(size_t slot, uint64_t value)
{
	return slot % 2 ? rc_bytes_text(value) : rc_grouped(value);
}

static size_t ranked_slot(const struct rc_view *view)
{
	return view->options->sort < RC_SORT_TOTAL ? view->options->sort : RC_ALLOCATED_BYTES;
}

static struct rc_number margin_text(const struct rc_view *view, const struct rc_counts *counts)
{
	uint64_t bytes = counts->events[ranked_slot(view) | 1];
	struct rc_number text = { "" };

	if (bytes)
		snprintf(text.text, sizeof(text.text), "%.0f%%",
			 0.5 + 100.0 * (double)rc_allocs_margin(view->profile, bytes) /
					 (double)bytes);
	return text;
}

static void add_row(struct listing *listing, char *name, const struct rc_counts *counts)
{
	const struct rc_view *view = listing->view;
	struct rc_histogram_row row = { .measure = rc_view_measure(view, counts), .name = name };
	size_t column = 0;

	for (; column < view->measures->count; column++)
		row.cells[column] = amount(column, counts->events[column]);
	row.cells[column++] = rc_share_text(row.measure, rc_view_measure(view, &view->unfiltered));
	row.cells[column] = margin_text(view, counts);
	RC_PUSH(listing->rows, listing->count, row);
}

static void draw(struct listing *listing, const char *heading, size_t all)
{
	const struct rc_view *view = listing->view;
	struct rc_histogram allocs = { { "ALLOCS", "BYTES", "LIVE", "LIVE BYTES", "SHARE",
					 view->profile->estimated ? "MARGIN" : NULL },
				       .drop_order = { 2, 1, 5, 3, 6, 4 } };
	struct rc_histogram copies = { { "COPIES", "BYTES", "SHARE" }, .drop_order = { 2, 1, 3 } };
	struct rc_histogram *histogram = has_allocs(view) ? &allocs : &copies;

	histogram->drop_order[ranked_slot(view)] = 0;
	histogram->name_heading = heading;
	histogram->rows = listing->rows;
	histogram->row_count = listing->count;
	rc_draw_histogram(listing->sink, histogram);
	rc_draw_remainder(listing->sink, all, listing->count);
	for (size_t i = 0; i < listing->count; i++)
		free((char *)listing->rows[i].name);
	listing->count = 0;
}

static void write_types(struct listing *listing)
{
	const struct rc_view *view = listing->view;

	for (size_t i = 0; i < rc_rows_shown(listing->sink, view->row_count); i++)
		add_row(listing, rc_strdup(view->rows[i].name), &view->rows[i].counts);
	draw(listing, "TYPE", view->row_count);
}

/* Returns whether any has a line. */
static bool write_places(struct listing *listing)
{
	const struct rc_stacks *stacks = &listing->view->profile->stacks;
	RC_AUTO_FREE struct bytes_place *places = NULL;
	size_t count = bytes_list_places(listing->view, &places);
	bool has_lines = false;

	for (size_t i = 0; i < count; i++)
		has_lines |= rc_place_frame(stacks, places[i].key.place)->line != 0;
	for (size_t i = 0; i < rc_rows_shown(listing->sink, count); i++) {
		RC_AUTO_FREE char *site = rc_site_text(stacks, RC_TO_CALLER, places[i].key.place);

		add_row(listing, rc_format("%s: %s", site, places[i].largest.type->name),
			&places[i].counts);
	}
	draw(listing, "FIRST FRAME IN YOUR CODE, AND TYPE", count);
	return has_lines;
}

/* The frames from the user's own outwards, after the innermost of all. */
static void write_frames(const struct rc_sink *sink, const struct rc_stacks *stacks, uint32_t stack)
{
	uint32_t own = rc_stack_at(stacks, stack)->own_site;
	size_t shown = 0;

	for (; stack && shown < FRAMES_SHOWN; stack = rc_stack_at(stacks, stack)->key.caller) {
		const struct rc_frame *frame = rc_stack_frame(stacks, stack);
		RC_AUTO_FREE char *text = rc_frame_text(frame);

		own = rc_stack_at(stacks, stack)->place == own ? 0 : own;
		if (own && shown >= FRAMES_SHOWN / 4)
			continue;
		heap_item(sink, frame->flags & RC_FRAME_OWN ? RC_PLAIN : RC_FAINT, "    ", "%s",
			  text);
		shown++;
	}
}

static void write_stacks(const struct rc_sink *sink, const struct rc_view *view)
{
	RC_AUTO_FREE struct rc_stack_row *rows = NULL;
	size_t count = bytes_list_stacks(view, &rows);
	size_t slot = ranked_slot(view);

	for (size_t i = 0;
	     i < rc_rows_shown(sink, count) && i < STACKS_SHOWN && rows[i].counts.events[slot & ~1];
	     i++) {
		putc('\n', sink->stream);
		rc_draw_text(sink, RC_STRONG, "Stack %zu of %s: %s%s in %s %s of %s", i + 1,
			     rc_grouped(count).text,
			     rc_bytes_text(rows[i].counts.events[slot | 1]).text,
			     slot >= RC_LIVE ? " live" : "",
			     rc_grouped(rows[i].counts.events[slot & ~1]).text,
			     has_allocs(view) ? "allocations" : "copies", rows[i].type->name);
		write_frames(sink, &view->profile->stacks, rows[i].stack);
	}
}

static void write_total(const struct rc_sink *sink, const struct rc_view *view)
{
	const char *which = view->options->type_glob_count ? " of the selected types" : "";
	struct rc_counts total = { 0 };
	const __u64 *sum = total.events;

	for (size_t i = 0; i < view->row_count; i++)
		rc_counts_add(&total, &view->rows[i].counts);
	if (!has_allocs(view))
		rc_draw_text(sink, RC_PLAIN, "%s copies%s, of %s in all",
			     rc_grouped(sum[RC_COPIED]).text, which,
			     rc_bytes_text(sum[RC_COPIED_BYTES]).text);
	else
		rc_draw_text(sink, RC_PLAIN, "%s%s allocations%s, of %s; %s still live, with %s",
			     view->profile->estimated ? "About " : "",
			     rc_grouped(sum[RC_ALLOCATED]).text, which,
			     rc_bytes_text(sum[RC_ALLOCATED_BYTES]).text,
			     rc_grouped(sum[RC_LIVE]).text, rc_bytes_text(sum[RC_LIVE_BYTES]).text);
}

static void write_notes(const struct rc_sink *sink, const struct rc_view *view, bool has_lines)
{
	const struct rc_profile *profile = view->profile;

	putc('\n', sink->stream);
	if (has_allocs(view))
		rc_draw_text(sink, RC_FAINT,
			     "Live is what was allocated during the run and not freed by its end; "
			     "--sort live_bytes ranks by it.");
	if (has_allocs(view) && profile->estimated)
		rc_draw_text(sink, RC_FAINT,
			     "These are estimates, from a stack every %s on average; a margin is "
			     "for 95%% confidence. --every 1 takes all.",
			     rc_bytes_text(profile->every).text);
	else if (profile->estimated)
		rc_draw_text(sink, RC_FAINT,
			     "The totals by type are exact. Some frequent small copies are divided "
			     "among their stacks by sampling.");
	if (view->row_count && !has_lines)
		rc_draw_text(sink, RC_FAINT,
			     "No frame has a line: build with -g, or give --debug-dir.");
}

void rc_write_bytes_table(const struct rc_sink *sink, const struct rc_view *view)
{
	struct listing listing = { sink, view, NULL, 0 };
	bool has_lines = false;

	table_title(sink, view, view->period == RC_WHOLE_RUN ? rc_profile_finding(view) : NULL);
	write_total(sink, view);
	if (view->row_count) {
		has_lines = write_places(&listing);
		write_types(&listing);
		write_stacks(sink, view);
	}
	write_notes(sink, view, has_lines);
	rc_draw_warnings(sink, &view->profile->warnings);
	free(listing.rows);
}
