/* A view as one JSON object. */
#include "model/causes.h"
#include "output/bytes/format.h"
#include "output/fields.h"
#include "output/graph/formats.h"
#include "output/history/format.h"

static void set_share(json_object *object, uint64_t samples, const struct rc_view *view)
{
	rc_json_real(object, "share", view->samples ? (double)samples / (double)view->samples : 0);
	rc_json_real(object, "margin", rc_share_margin(samples, view->samples));
}

static void set_counts(json_object *object, const struct rc_counts *counts,
		       const struct rc_view *view)
{
	for (size_t slot = 0; slot < view->measures->count; slot++)
		rc_json_count(object, view->measures->items[slot].name, counts->events[slot]);
	if (view->measures->sampled) {
		rc_json_count(object, "samples", rc_counts_all(counts));
		set_share(object, rc_counts_all(counts), view);
	}
}

static json_object *describe_row(const struct rc_row *row, const struct rc_view *view)
{
	json_object *object = rc_json_object();

	rc_json_text(object, "runtime", row->runtime);
	if (row->type) {
		rc_json_text(object, "name", row->name);
		rc_json_text(object, "module", row->type->module);
		rc_json_text(object, "location", row->type->location);
	}
	set_counts(object, &row->counts, view);
	if (view->measures->sampled)
		return object;
	if (row->type)
		rc_json_flag(object, "immortal", rc_counts_all_immortal(&row->counts));
	if (row->type && view->profile->depth == RC_STACKS)
		rc_json_count(object, "margin", rc_view_margin(view, row->type));
	rc_json_count(object, "immortal_events", row->counts.immortal);
	rc_json_count(object, "stack_allocs", row->counts.on_stack);
	return object;
}

static void write_rows(FILE *stream, const char *key, const struct rc_row *rows, size_t count,
		       const struct rc_view *view)
{
	fprintf(stream, "\"%s\":[", key);
	for (size_t i = 0; i < count; i++)
		rc_json_write_element(stream, describe_row(&rows[i], view), !i);
	fputs("]", stream);
}

static void set_place(json_object *object, const struct rc_stacks *stacks,
		      enum rc_attribution attribution, uint32_t place)
{
	const struct rc_frame *frame = rc_place_frame(stacks, place);

	rc_json_text(object, "function", rc_site_function(stacks, attribution, place));
	rc_json_text(object, "file", frame->file);
	rc_json_count(object, "line", frame->line);
}

static json_object *describe_site(const struct rc_site_row *site, enum rc_attribution attribution,
				  const struct rc_view *view)
{
	const struct rc_stacks *stacks = &view->profile->stacks;
	const struct rc_type *type = view->profile->type_list[site->key.type];
	const struct rc_frame *frame = rc_place_frame(stacks, site->key.place);
	json_object *object = rc_json_object();
	json_object *callers = rc_json_array();

	rc_json_text(object, "runtime", type->runtime);
	rc_json_text(object, "type", type->name);
	set_place(object, stacks, attribution, site->key.place);
	rc_json_flag(object, "approximate", frame->flags & RC_FRAME_APPROXIMATE);
	rc_json_text(object, "binary", frame->binary);
	set_counts(object, &site->counts, view);
	for (uint32_t place = site->key.place;
	     place && (place = rc_place_at(stacks, place)->caller);) {
		json_object *caller = rc_json_object();

		set_place(caller, stacks, attribution, place);
		json_object_array_add(callers, caller);
	}
	json_object_object_add(object, "inlined_in", callers);
	return object;
}

static void write_sites(FILE *stream, const char *key, enum rc_attribution attribution,
			const struct rc_view *view)
{
	RC_AUTO_FREE struct rc_site_row *sites = NULL;
	size_t count = rc_view_sites(view, attribution, true, &sites);

	fprintf(stream, ",\n\"%s\":[", key);
	for (size_t i = 0; i < count; i++)
		rc_json_write_element(stream, describe_site(&sites[i], attribution, view), !i);
	fputs("]", stream);
}

static void set_causes(json_object *object, const struct rc_cause_row *row)
{
	json_object *causes = rc_json_array();
	enum rc_cause order[RC_CAUSES];

	rc_rank_causes(row, order);
	for (size_t i = 0; i < RC_CAUSES; i++) {
		json_object *cause = rc_json_object();

		rc_json_text(cause, "cause", rc_cause_name(order[i]));
		rc_json_count(cause, "samples", row->by_cause[order[i]]);
		json_object_array_add(causes, cause);
	}
	json_object_object_add(object, "causes", causes);
}

static void write_own_samples(FILE *stream, const struct rc_view *view)
{
	RC_AUTO_FREE struct rc_cause_row *lines = NULL;
	size_t count = rc_view_causes_by_line(view, &lines);

	for (size_t i = 0; i < count; i++) {
		json_object *object = rc_json_object();

		set_place(object, &view->profile->stacks, RC_TO_OWN_LINE, lines[i].key);
		rc_json_count(object, "samples", lines[i].samples);
		set_share(object, lines[i].samples, view);
		set_causes(object, &lines[i]);
		rc_json_write_element(stream, object, !i);
	}
}

static void write_own_counts(FILE *stream, const struct rc_view *view)
{
	RC_AUTO_FREE struct rc_site_row *lines = NULL;
	size_t count = rc_view_sites(view, RC_TO_OWN_LINE, false, &lines);

	for (size_t i = 0; i < count; i++) {
		json_object *object = rc_json_object();

		set_place(object, &view->profile->stacks, RC_TO_OWN_LINE, lines[i].key.place);
		set_counts(object, &lines[i].counts, view);
		rc_json_write_element(stream, object, !i);
	}
}

static void set_calls(json_object *members, const struct rc_view *view)
{
	json_object *calls = rc_json_object();
	json_object *ignored = rc_json_object();

	for (size_t i = 0; i < view->call_count; i++) {
		rc_json_count(calls, view->calls[i].name, view->calls[i].calls.with_object);
		rc_json_count(ignored, view->calls[i].name, view->calls[i].calls.ignored);
	}
	json_object_object_add(members, "calls", calls);
	rc_json_count(members, "ignored", view->ignored);
	json_object_object_add(members, "ignored_calls", ignored);
}

/* What an interval and the whole run have in common. It closes the object. */
static void write_counts(FILE *stream, const struct rc_view *view)
{
	json_object *members = rc_json_object();

	rc_json_real(members, "duration_s", view->end - view->start);
	if (view->measures->sampled) {
		rc_json_count(members, "samples", view->samples);
		rc_json_count(members, "rc_samples", rc_counts_all(&view->unfiltered));
		set_share(members, rc_counts_all(&view->unfiltered), view);

		struct rc_cause_row all = rc_view_causes(view);

		if (all.samples == view->samples)
			set_causes(members, &all);
	} else {
		set_calls(members, view);
	}
	if (view->profile->depth) {
		struct rc_stack_losses losses = rc_view_stack_losses(view);

		rc_json_count(members, "lost_stack_events", losses.lost);
		rc_json_count(members, "cut_stack_events", losses.cut_short);
	}
	if (view->profile->depth == RC_STACKS && !view->measures->sampled)
		rc_json_flag(members, "estimated", rc_view_margin(view, NULL));
	rc_json_write_members(stream, members);
	write_rows(stream, "global", view->globals, view->profile->runtime_count, view);
	fputs(",\n", stream);
	write_rows(stream, "types", view->rows, view->row_count, view);
	if (view->profile->depth)
		write_sites(stream, "sites", RC_TO_CALLER, view);
	if (view->profile->depth == RC_STACKS) {
		write_sites(stream, "own_sites", RC_TO_OWN_CODE, view);
		fputs(",\n\"own\":[", stream);
		(view->measures->sampled ? write_own_samples : write_own_counts)(stream, view);
		fputs("]", stream);
	}
	fputs("}", stream);
}

static json_object *describe_run(const struct rc_profile *profile)
{
	json_object *members = rc_json_document(rc_profile_pid(profile));

	json_object *processes = rc_json_array();
	struct rc_cost cost = rc_profile_cost(profile);

	for (size_t i = 0; i < profile->process_count; i++)
		rc_json_append_process(processes, profile->processes[i].pid,
				       profile->processes[i].name);

	json_object_object_add(members, "processes", processes);
	rc_json_text(members, "engine", profile->engine);
	rc_json_real(members, "started",
		     (double)profile->started.tv_sec + (double)profile->started.tv_usec / 1e6);
	rc_json_count(members, "dropped", profile->losses.dropped);
	rc_json_count(members, "unreadable", profile->losses.unreadable);
	rc_json_warnings(members, &profile->warnings);
	if (profile->tally)
		return members;
	if (rc_profile_measures(profile)->sampled) {
		rc_json_count(members, "frequency", profile->frequency);
		return members;
	}

	json_object *overhead = rc_json_object();

	rc_json_count(overhead, "probe_hits", cost.hits);
	rc_json_real(overhead, "ns_per_hit", profile->call_cost * 1e9);
	rc_json_real(overhead, "probe_s", cost.seconds);
	rc_json_real(overhead, "target_cpu_s", cost.cpu_seconds);
	rc_json_real(overhead, "held_s", profile->held_seconds);
	json_object_object_add(overhead, "sampled", json_object_new_boolean(cost.sampled));
	json_object_object_add(members, "overhead", overhead);
	return members;
}

/* `heap` may be null. */
void rc_write_report_json(const struct rc_sink *sink, const struct rc_view *view,
			  const struct rc_heap_analysis *heap)
{
	json_object *members = describe_run(view->profile);
	FILE *stream = sink->stream;

	fputs(sink->intervals ? "],\n" : "{", stream);
	if (heap) {
		rc_json_warnings(members, &heap->graph->warnings);
		fputs("\"heap\":", stream);
		rc_write_heap_json(sink, heap);
		putc(',', stream);
	}
	rc_json_write_members(stream, members);
	if (view->profile->history)
		rc_write_history_members(stream, view->profile->history);
	(view->profile->tally ? rc_write_bytes_members : write_counts)(stream, view);
	fputs("\n", stream);
}

void rc_write_json(const struct rc_sink *sink, const struct rc_view *view)
{
	if (view->period == RC_WHOLE_RUN) {
		rc_write_report_json(sink, view, NULL);
		return;
	}
	fprintf(sink->stream, "%s\n{\"time_s\":%.6f,\n", sink->intervals ? "," : "{\"intervals\":[",
		view->end);
	write_counts(sink->stream, view);
}
