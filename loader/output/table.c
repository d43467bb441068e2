/* The report for people: totals, histograms of entry points and types, and the cost. */
#include <math.h>
#include <string.h>

#include "output/findings.h"
#include "output/table.h"

enum {
	SHARE_COLUMN = RC_EVENT_KINDS,
	RATE_COLUMN
};

static struct rc_number rate(const struct rc_view *view, uint64_t count)
{
	return rc_scaled(view->end > view->start ? (double)count / (view->end - view->start) : 0);
}

#define NOTABLE_HOLD_SECONDS 0.01
#define LARGEST_MEASURED_SLOWDOWN 7
#define LARGEST_STATED_SLOWDOWN 20

char *rc_describe_cost(struct rc_cost cost)
{
	double part = rc_cost_share(cost);
	const char *about = cost.sampled ? "about" : "at least";

	/* Traps also slow the code between them, so at this share the estimate is only a floor. */
	if (part >= 1 - 1.0 / LARGEST_MEASURED_SLOWDOWN)
		return rc_format("most of the target's CPU time, which slows it %.0f times or more",
				 floor(fmin(1 / fmax(1 - part, 0.01), LARGEST_STATED_SLOWDOWN)));
	if (part < 0.01 && cost.sampled)
		return rc_strdup("under 1% of the target's CPU time");
	if (part < 0.1)
		return rc_format("%s %.*f%% of the target's CPU time", about, part < 0.01,
				 100 * part);
	return rc_format("%s %.0f%% of the target's CPU time, which slows it %s %.1f times", about,
			 100 * part, about, 1 / (1 - part));
}

void table_title(const struct rc_sink *sink, const struct rc_view *view, char *finding)
{
	const struct rc_profile *profile = view->profile;
	RC_AUTO_FREE char *names = NULL;

	if (!finding) {
		if (sink->intervals || sink->style.terminal)
			putc('\n', sink->stream);
		rc_draw_text(sink, RC_STRONG, "From %.2f s to %.2f s", view->start, view->end);
		return;
	}
	rc_draw_finding(sink, finding, rc_profile_is_incomplete(profile));
	for (size_t i = 0; i < profile->process_count; i++)
		rc_list_process(&names, i, profile->process_count, profile->processes[i].name,
				profile->processes[i].pid);
	rc_draw_text(sink, RC_STRONG, "%s, for %s%s", names ?: "", rc_seconds(view->end).text,
		     sink->intervals ? " in all" : "");
}

static void write_totals(const struct rc_sink *sink, const struct rc_view *view)
{
	for (size_t i = 0; i < view->profile->runtime_count; i++) {
		const __u64 *events = view->globals[i].counts.events;

		rc_draw_text(sink, RC_PLAIN, "%s%s: %s retains, %s releases, %s allocs, %s frees",
			     view->globals[i].runtime,
			     view->options->type_glob_count ? ", selected types" : "",
			     rc_grouped(events[RC_RETAIN]).text,
			     rc_grouped(events[RC_RELEASE]).text, rc_grouped(events[RC_ALLOC]).text,
			     rc_grouped(events[RC_FREE]).text);
	}
}

static void write_entry_points(const struct rc_sink *sink, const struct rc_view *view)
{
	RC_AUTO_FREE struct rc_histogram_row *rows = rc_calloc(view->call_count, sizeof(*rows));
	struct rc_histogram histogram = {
		.headings = { "CALLS", "SHARE", "PER SEC" },
		.drop_order = { 0, 1, 2 },
		.name_heading =
			view->options->type_glob_count ? "ENTRY POINT (ALL TYPES)" : "ENTRY POINT",
		.rows = rows,
	};
	uint64_t total = 0;

	for (size_t i = 0; i < view->call_count; i++)
		total += view->calls[i].calls.with_object;
	for (size_t i = 0; i < view->call_count; i++) {
		uint64_t calls = view->calls[i].calls.with_object;

		if (calls)
			rows[histogram.row_count++] = (struct rc_histogram_row){
				{ rc_grouped(calls), rc_share_text(calls, total),
				  rate(view, calls) },
				.measure = calls,
				.name = view->calls[i].name,
			};
	}
	if (total)
		rc_draw_histogram(sink, &histogram);
	else
		rc_draw_text(sink, RC_PLAIN, "No object was retained, released, made or freed.");
	if (view->ignored)
		rc_draw_text(sink, RC_FAINT,
			     "%s more calls carried no object (nil, small strings).",
			     rc_grouped(view->ignored).text);
}

static const char *mark_of(const struct rc_counts *counts)
{
	if (rc_counts_all_immortal(counts))
		return "(immortal)";
	if (counts->immortal)
		return counts->on_stack ? "(some immortal, stack)" : "(some immortal)";
	return counts->on_stack ? "(stack)" : NULL;
}

const char *table_name_heading(const struct rc_view *view)
{
	return view->options->grouping == RC_BY_TYPE ? "TYPE" : "MODULE";
}

void table_remainder(const struct rc_sink *sink, const struct rc_view *view, size_t shown)
{
	uint64_t rest = 0;

	for (size_t i = shown; i < view->row_count; i++)
		rest += rc_view_measure(view, &view->rows[i].counts);
	if (shown < view->row_count)
		rc_draw_text(sink, RC_FAINT, "%s more, with %s between them; --top all shows them.",
			     rc_grouped(view->row_count - shown).text,
			     rc_share_text(rest, rc_view_measure(view, &view->unfiltered)).text);
}

/* Returns the sum of the rows that have marks. */
static struct rc_counts write_types(const struct rc_sink *sink, const struct rc_view *view)
{
	size_t shown = rc_rows_shown(sink, view->row_count);
	RC_AUTO_FREE struct rc_histogram_row *rows = rc_calloc(shown, sizeof(*rows));
	bool by_type = view->options->grouping == RC_BY_TYPE;
	struct rc_histogram histogram = {
		.headings = { "RETAINS", "RELEASES", "ALLOCS", "FREES", "SHARE", "PER SEC" },
		.drop_order = { 1, 2, 4, 5, 3, 6 },
		.name_heading = table_name_heading(view),
		.rows = rows,
		.row_count = shown,
	};
	struct rc_counts marked = { 0 };

	histogram.drop_order[view->options->sort < RC_SORT_TOTAL ? view->options->sort : 0] = 0;
	for (size_t i = 0; i < shown; i++) {
		const struct rc_counts *counts = &view->rows[i].counts;
		struct rc_histogram_row *row = &rows[i];

		row->name = view->rows[i].name;
		row->mark = by_type ? mark_of(counts) : NULL;
		row->measure = rc_view_measure(view, counts);
		for (int event = 0; event < RC_EVENT_KINDS; event++)
			row->cells[event] = rc_grouped(counts->events[event]);
		row->cells[SHARE_COLUMN] =
			rc_share_text(row->measure, rc_view_measure(view, &view->unfiltered));
		row->cells[RATE_COLUMN] = rate(view, row->measure);
		if (row->mark)
			rc_counts_add(&marked, counts);
	}
	if (shown)
		rc_draw_histogram(sink, &histogram);
	table_remainder(sink, view, shown);
	return marked;
}

static void write_notes(const struct rc_sink *sink, const struct rc_view *view,
			const struct rc_counts *marked)
{
	const struct rc_profile *profile = view->profile;
	enum rc_sort sort = view->options->sort;
	struct rc_cost cost = rc_profile_cost(profile);
	RC_AUTO_FREE char *effect = rc_describe_cost(cost);

	putc('\n', sink->stream);
	if (view->row_count)
		rc_draw_text(
			sink, RC_FAINT, "Shares, rates and bars are of %s.%s%s",
			sort < RC_SORT_TOTAL ? rc_event_name(sort) : "retains plus releases",
			marked->immortal
				? " Immortal objects are never freed, but their calls cost time."
				: "",
			marked->on_stack ? " Objects on the stack may have no free." : "");
	if (cost.hits)
		rc_draw_text(sink, RC_PLAIN, "Probe cost: %s %s (%s calls at %s ns): %s.",
			     cost.sampled ? "about" : "at least", rc_seconds(cost.seconds).text,
			     rc_grouped(cost.hits).text, rc_nanoseconds(profile->call_cost).text,
			     effect);
	else
		rc_draw_text(sink, RC_PLAIN, "Probe cost: none.");
	if (profile->held_seconds > NOTABLE_HOLD_SECONDS)
		rc_draw_text(
			sink, RC_PLAIN,
			"Forks, execs and library loads waited %s in all; --no-follow leaves forks alone.",
			rc_seconds(profile->held_seconds).text);
}

static void write_counts(const struct rc_sink *sink, const struct rc_view *view)
{
	write_totals(sink, view);
	write_entry_points(sink, view);

	struct rc_counts marked = { 0 };

	if (view->options->grouping < RC_BY_SITE)
		marked = write_types(sink, view);
	table_sites(sink, view);

	if (view->period == RC_WHOLE_RUN)
		write_notes(sink, view, &marked);
}

void rc_write_table(const struct rc_sink *sink, const struct rc_view *view)
{
	table_title(sink, view, view->period == RC_WHOLE_RUN ? rc_profile_finding(view) : NULL);
	if (view->measures->sampled)
		table_samples(sink, view);
	else
		write_counts(sink, view);
	if (view->period == RC_WHOLE_RUN)
		rc_draw_warnings(sink, &view->profile->warnings);
}
