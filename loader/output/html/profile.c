/*
 * A profile's documents: types, lines, a flame graph for each measure, and intervals. --json is no
 * base for them, as it spells out every stack.
 */
#include "base/alloc.h"
#include "model/causes.h"
#include "output/history/json.h"
#include "output/history/parts.h"
#include "output/html/heap.h"
#include "output/html/trees.h"

/* Each has a whole stack. */
#define MOST_SUSPECTS 500

static json_object *describe_counts(const struct rc_view *view, const struct rc_counts *counts)
{
	json_object *row = rc_json_object();
	json_object *values = rc_json_array();

	for (size_t slot = 0; slot < view->measures->count; slot++)
		json_object_array_add(values, json_object_new_uint64(counts->events[slot]));
	json_object_object_add(row, "values", values);
	return row;
}

static void add_types(json_object *document, const struct rc_view *view)
{
	json_object *types = html_add_list(document, "types", view->row_count);
	struct rc_counts total = { 0 };

	for (size_t i = 0; i < view->row_count; i++) {
		rc_counts_add(&total, &view->rows[i].counts);
		if (i >= HTML_MOST_ROWS)
			continue;

		json_object *row = describe_counts(view, &view->rows[i].counts);

		rc_json_text(row, "type", view->rows[i].name);
		json_object_array_add(types, row);
	}
	json_object_object_add(document, "total", describe_counts(view, &total));
}

static void add_lines(json_object *document, const struct rc_view *view, const char *key,
		      enum rc_attribution attribution, bool each_type)
{
	const struct rc_stacks *stacks = &view->profile->stacks;
	RC_AUTO_FREE struct rc_site_row *sites = NULL;
	size_t count =
		view->profile->depth ? rc_view_sites(view, attribution, each_type, &sites) : 0;
	json_object *lines = html_add_list(document, key, count);

	for (size_t i = 0; i < count && i < HTML_MOST_ROWS; i++) {
		const struct rc_frame *frame = rc_place_frame(stacks, sites[i].key.place);
		json_object *row = describe_counts(view, &sites[i].counts);

		rc_json_text(row, "function",
			     rc_site_function(stacks, attribution, sites[i].key.place));
		rc_json_text(row, "file", frame->file);
		rc_json_count(row, "line", frame->line);
		rc_json_flag(row, "approximate", frame->flags & RC_FRAME_APPROXIMATE);
		rc_json_flag(row, "unplaced", !sites[i].key.place);
		if (each_type)
			rc_json_text(row, "type",
				     view->profile->type_list[sites[i].key.type]->name);
		json_object_array_add(lines, row);
	}
}

static void add_measures(json_object *document, const struct rc_view *view, size_t most_bytes)
{
	json_object *measures = rc_json_object();

	for (size_t slot = 0; slot < view->measures->count; slot++) {
		const struct rc_measure *measure = &view->measures->items[slot];
		json_object *object = rc_json_object();
		struct rc_view_options options = *view->options;
		struct rc_view weighed = *view;

		options.sort = slot;
		weighed.options = &options;
		rc_json_text(object, "name", measure->name);
		rc_json_text(object, "label", measure->label);
		rc_json_text(object, "unit", measure->unit);
		json_object_object_add(
			object, "tree",
			html_call_tree(&weighed, most_bytes / view->measures->count));
		json_object_object_add(measures, measure->name, object);
	}
	json_object_object_add(document, "measures", measures);
}

static void add_timeline(json_object *document, const struct rc_history *history)
{
	const struct rc_object *chosen = rc_timeline_object(history);
	const struct rc_timeline *timeline = &history->timeline;
	struct rc_index stacks = RC_SET_OF(uint64_t);

	if (!chosen)
		return;

	json_object *events = html_add_list(document, "timeline", timeline->event_count);

	json_object_object_add(document, "object", history_json_object(history, chosen));
	for (size_t i = 0; i < rc_timeline_length(timeline) && i < HTML_MOST_ROWS; i++)
		json_object_array_add(
			events, history_json_event(history, rc_timeline_at(timeline, i), &stacks));
	rc_index_clear(&stacks);
}

static void add_history(json_object *document, const struct rc_history *history)
{
	struct rc_survivors survivors;

	rc_survivors_find(&survivors, history);

	json_object *suspects = html_add_list(document, "suspects", survivors.suspect_count);
	json_object *groups = html_add_list(document, "survivors", survivors.group_count);
	json_object *shared = html_add_list(document, "shared", history->shared_count);

	for (size_t i = 0; i < survivors.suspect_count && i < MOST_SUSPECTS; i++) {
		json_object *row = history_json_suspect(history, &survivors.suspects[i]);

		rc_json_text(row, "verdict", history_verdict(&survivors.suspects[i]));
		json_object_array_add(suspects, row);
	}
	for (size_t i = 0; i < survivors.group_count && i < HTML_MOST_ROWS; i++)
		json_object_array_add(groups, history_json_group(history, &survivors.groups[i]));
	for (size_t i = 0; i < history->shared_count; i++)
		json_object_array_add(shared, history_json_shared(history, &history->shared[i]));
	add_timeline(document, history);
	rc_survivors_destroy(&survivors);
}

static const char *subject_of(const struct rc_view *view)
{
	if (view->profile->tally)
		return view->profile->tally == RC_TALLY_ALLOCS ? "allocs" : "copies";
	if (view->profile->frequency)
		return view->options->causes ? "cpu" : "samples";
	return "counts";
}

static json_object *describe_run(const struct rc_view *view)
{
	const struct rc_profile *profile = view->profile;
	RC_AUTO_FREE char *margin = profile->tally ? NULL : rc_view_describe_margin(view);
	json_object *document = rc_json_document(rc_profile_pid(profile));
	json_object *processes = html_add_list(document, "processes", profile->process_count);

	for (size_t i = 0; i < profile->process_count; i++)
		rc_json_append_process(processes, profile->processes[i].pid,
				       profile->processes[i].name);
	rc_json_warnings(document, &profile->warnings);
	rc_json_text(document, "subject", subject_of(view));
	rc_json_signed(document, "started", profile->started.tv_sec);
	rc_json_real(document, "duration_s", view->end - view->start);
	rc_json_count(document, "samples", view->samples);
	rc_json_count(document, "depth", profile->depth);
	rc_json_flag(document, "estimated", profile->tally && profile->estimated);
	rc_json_text(document, "margin", margin ?: "");
	return document;
}

/* Types stay apart whatever --by says, and the biggest rows are those that are kept. */
static void build_view(struct rc_view *view, struct rc_view_options *options,
		       const struct rc_view *given, bool causes)
{
	*options = causes ? rc_all_causes : *given->options;
	options->causes = causes;
	options->grouping = RC_BY_TYPE;
	options->sort = options->sort == RC_SORT_NAME ? RC_SORT_TOTAL : options->sort;
	rc_view_build(view, given->profile, options, given->period);
}

static bool shows_causes(const struct rc_view *view)
{
	return view->profile->frequency && rc_profile_has_causes(view->profile) &&
	       !view->options->type_glob_count;
}

static void write_view(const struct rc_sink *sink, const struct rc_view *given, bool causes,
		       const char *kind, size_t most_bytes)
{
	struct html_intervals *intervals = &sink->page->intervals;
	struct rc_view_options options;
	struct rc_view view;

	build_view(&view, &options, given, causes);

	json_object *document = describe_run(&view);
	bool own = view.profile->depth == RC_STACKS;

	add_types(document, &view);
	add_lines(document, &view, "lines", own ? RC_TO_OWN_LINE : RC_TO_CALLER, false);
	add_lines(document, &view, "sites", own ? RC_TO_OWN_LINE : RC_TO_CALLER, true);
	add_measures(document, &view, most_bytes / 2);
	if (intervals->count > 1)
		json_object_object_add(document, "intervals",
				       html_intervals_json(intervals, &view));
	html_intervals_clear(intervals);
	if (view.profile->history)
		add_history(document, view.profile->history);
	html_write_document(sink, kind, document, most_bytes);
	rc_view_destroy(&view);
}

/* A sampled run has two views: of all CPU time by cause, and of reference counting by type. */
static void write_profile(const struct rc_sink *sink, const struct rc_view *view, const char *kind,
			  size_t most_bytes)
{
	if (shows_causes(view)) {
		most_bytes /= 2;
		write_view(sink, view, true, kind, most_bytes);
	}
	write_view(sink, view, false, kind, most_bytes);
}

void rc_write_html(const struct rc_sink *sink, const struct rc_view *view)
{
	struct rc_view_options options;
	struct rc_view interval;

	if (view->period == RC_WHOLE_RUN) {
		write_profile(sink, view, "profile", html_share(sink, 1));
		return;
	}
	build_view(&interval, &options, view, shows_causes(view));
	html_intervals_add(&sink->page->intervals, &interval);
	rc_view_destroy(&interval);
}

void rc_write_report_html(const struct rc_sink *sink, const struct rc_view *view,
			  const struct rc_heap_analysis *heap)
{
	html_write_heap(sink, heap, "heap", html_share(sink, 2));
	write_profile(sink, view, "profile", html_share(sink, 2));
}

void rc_write_diff_html(const struct rc_sink *sink, const struct rc_diff *diff)
{
	size_t share = html_share(sink, 3);

	html_write_document(sink, "diff", HTML_JSON_OF(rc_write_diff_json, diff), share);
	write_profile(sink, &diff->views[RC_BEFORE], "old profile", share);
	write_profile(sink, &diff->views[RC_AFTER], "profile", share);
}
