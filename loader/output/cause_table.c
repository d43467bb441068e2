/* The tables of all CPU time: by cause, and by the line of the user's own code. */
#include "model/causes.h"
#include "output/table.h"

/* A line's causes are named down to this share of its samples. */
#define NOTABLE_SHARE 0.1

static struct rc_histogram_row row_of(const struct rc_view *view, const char *name,
				      uint64_t samples)
{
	return (struct rc_histogram_row){
		{ rc_grouped(samples), rc_share_text(samples, view->samples),
		  rc_percent(100 * rc_share_margin(samples, view->samples)) },
		.measure = samples,
		.name = name,
	};
}

static void draw(const struct rc_sink *sink, const char *heading,
		 const struct rc_histogram_row *rows, size_t count)
{
	if (count)
		rc_draw_histogram(
			sink, &(struct rc_histogram){ .headings = { "SAMPLES", "OF CPU", "+/-" },
						      .drop_order = { 2, 0, 1 },
						      .name_heading = heading,
						      .rows = rows,
						      .row_count = count });
}

void table_causes(const struct rc_sink *sink, const struct rc_view *view)
{
	struct rc_cause_row all = rc_view_causes(view);
	struct rc_histogram_row rows[RC_CAUSES];
	enum rc_cause order[RC_CAUSES];
	size_t count = 0;

	rc_rank_causes(&all, order);
	for (; count < RC_CAUSES && all.by_cause[order[count]]; count++)
		rows[count] =
			row_of(view, rc_cause_title(order[count]), all.by_cause[order[count]]);
	draw(sink, "CAUSE", rows, count);
}

/* "main.swift:11 App.f(): 62% copy, 30% kernel" */
static char *describe_line(const struct rc_stacks *stacks, const struct rc_cause_row *line)
{
	char *text = rc_site_text(stacks, RC_TO_OWN_LINE, line->key);
	enum rc_cause order[RC_CAUSES];

	rc_rank_causes(line, order);
	for (size_t i = 0; i < RC_CAUSES; i++) {
		double share = (double)line->by_cause[order[i]] / (double)line->samples;

		if (share >= NOTABLE_SHARE)
			rc_append(&text, "%s %.0f%% %s", i ? "," : ":", 100 * share,
				  rc_cause_name(order[i]));
	}
	return text;
}

void table_own_lines(const struct rc_sink *sink, const struct rc_view *view)
{
	const struct rc_stacks *stacks = &view->profile->stacks;
	RC_AUTO_FREE struct rc_cause_row *lines = NULL;
	size_t count = rc_view_causes_by_line(view, &lines);
	size_t shown = rc_rows_shown(sink, count);
	RC_AUTO_FREE struct rc_histogram_row *rows = rc_calloc(shown, sizeof(*rows));
	bool has_lines = false;

	for (size_t i = 0; i < shown; i++) {
		rows[i] = row_of(view, describe_line(stacks, &lines[i]), lines[i].samples);
		has_lines |= rc_place_frame(stacks, lines[i].key)->line != 0;
	}
	draw(sink, "YOUR LINE, AND ITS CAUSES", rows, shown);
	rc_draw_remainder(sink, count, shown);
	if (!has_lines)
		rc_draw_text(sink, RC_FAINT,
			     "No row has a line: build with -g, or give --debug-dir.");
	for (size_t i = 0; i < shown; i++)
		free((char *)rows[i].name);
}
