/* The report of `rcprobe sample`: shares of CPU time, by activity and by type. */
#include "output/table.h"

static struct rc_number margin(uint64_t part, uint64_t whole)
{
	return rc_percent(100 * rc_share_margin(part, whole));
}

static struct rc_histogram_row row_of(const struct rc_view *view, const char *name,
				      uint64_t samples)
{
	return (struct rc_histogram_row){
		{ rc_grouped(samples), rc_share_text(samples, view->samples),
		  margin(samples, view->samples),
		  rc_share_text(samples, rc_view_measure(view, &view->unfiltered)) },
		.measure = samples,
		.name = name,
	};
}

static void write_activities(const struct rc_sink *sink, const struct rc_view *view)
{
	const struct rc_measures *measures = view->measures;
	struct rc_histogram_row rows[RC_MAX_MEASURES];

	for (size_t i = 0; i < measures->count; i++)
		rows[i] = row_of(view, measures->items[i].title, view->unfiltered.events[i]);
	rc_draw_histogram(sink, &(struct rc_histogram){ .headings = { "SAMPLES", "OF CPU", "+/-" },
							.drop_order = { 1 },
							.name_heading = "ACTIVITY",
							.rows = rows,
							.row_count = measures->count });
}

static void write_types(const struct rc_sink *sink, const struct rc_view *view)
{
	size_t shown = rc_rows_shown(sink, view->row_count);
	RC_AUTO_FREE struct rc_histogram_row *rows = rc_calloc(shown, sizeof(*rows));

	for (size_t i = 0; i < shown; i++)
		rows[i] = row_of(view, view->rows[i].name,
				 rc_view_measure(view, &view->rows[i].counts));
	if (shown)
		rc_draw_histogram(sink, &(struct rc_histogram){
						.headings = { "SAMPLES", "OF CPU", "+/-", "SHARE" },
						.drop_order = { 2, 0, 0, 1 },
						.name_heading = table_name_heading(view),
						.rows = rows,
						.row_count = shown,
					});
	table_remainder(sink, view, shown);
}

static void write_notes(const struct rc_sink *sink, const struct rc_view *view)
{
	enum rc_sort sort = view->options->sort;

	putc('\n', sink->stream);
	rc_draw_text(
		sink, RC_FAINT,
		"Types are shown for %s, without malloc, free and deinits. Margins are for 95%% "
		"confidence; a longer run or a higher -F narrows them. --by own charges all CPU "
		"time to your own lines.",
		sort < RC_SORT_TOTAL ? view->measures->items[sort].name : "all four activities");
}

void table_samples(const struct rc_sink *sink, const struct rc_view *view)
{
	uint64_t counting = rc_counts_all(&view->unfiltered);

	if (!view->samples) {
		rc_draw_text(sink, RC_PLAIN, "No samples: the target used next to no CPU time.");
		return;
	}
	if (view->options->grouping == RC_BY_OWN) {
		rc_draw_text(sink, RC_PLAIN, "%s samples of CPU time",
			     rc_grouped(view->samples).text);
		table_own_lines(sink, view);
		table_causes(sink, view);
		return;
	}
	rc_draw_text(sink, RC_PLAIN, "Reference counting: %s +/- %s of CPU time (%s of %s samples)",
		     rc_share_text(counting, view->samples).text,
		     margin(counting, view->samples).text, rc_grouped(counting).text,
		     rc_grouped(view->samples).text);
	write_activities(sink, view);
	if (view->options->grouping != RC_BY_SITE)
		write_types(sink, view);
	table_sites(sink, view);
	if (view->period == RC_WHOLE_RUN)
		write_notes(sink, view);
	table_causes(sink, view);
}
