/* One object. It is written a row at a time: as a tree, 50,000 types would take 100 MB. */
#include <json-c/json.h>

#include "base/version.h"
#include "output/format.h"

#define STYLE (JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)

static json_object *new_object(void)
{
	return rc_allocated(json_object_new_object());
}

static void set_count(json_object *object, const char *key, uint64_t value)
{
	json_object_object_add(object, key, json_object_new_uint64(value));
}

static void set_text(json_object *object, const char *key, const char *value)
{
	json_object_object_add(object, key, json_object_new_string(value));
}

static void set_real(json_object *object, const char *key, double value)
{
	RC_AUTO_FREE char *text = rc_format("%.6f", value);

	json_object_object_add(object, key, json_object_new_double_s(value, text));
}

/* Writes an object's members, each followed by a comma, and frees it. */
static void write_members(FILE *stream, json_object *object)
{
	json_object_object_foreach(object, key, value)
		fprintf(stream, "\"%s\":%s,\n", key, json_object_to_json_string_ext(value, STYLE));
	json_object_put(object);
}

static void set_share(json_object *object, uint64_t samples, const struct rc_view *view)
{
	set_real(object, "share", view->samples ? (double)samples / (double)view->samples : 0);
	set_real(object, "margin", rc_share_margin(samples, view->samples));
}

static json_object *describe_row(const struct rc_row *row, const struct rc_view *view)
{
	json_object *object = new_object();
	bool sampled = view->profile->frequency;

	set_text(object, "runtime", row->runtime);
	if (*row->name) {
		set_text(object, "name", row->name);
		set_text(object, "module", row->module);
	}
	for (int event = 0; event < RC_EVENT_KINDS; event++)
		set_count(object, (sampled ? rc_activity_names : rc_event_names)[event],
			  row->counts.events[event]);
	if (sampled) {
		set_count(object, "samples", rc_counts_all(&row->counts));
		set_share(object, rc_counts_all(&row->counts), view);
		return object;
	}
	if (*row->name)
		json_object_object_add(
			object, "immortal",
			json_object_new_boolean(rc_counts_all_immortal(&row->counts)));
	set_count(object, "immortal_events", row->counts.immortal);
	set_count(object, "stack_allocs", row->counts.on_stack);
	return object;
}

static void write_rows(FILE *stream, const char *key, const struct rc_row *rows, size_t count,
		       const struct rc_view *view)
{
	fprintf(stream, "\"%s\":[", key);
	for (const struct rc_row *row = rows; row < rows + count; row++) {
		json_object *object = describe_row(row, view);

		fprintf(stream, "%s\n%s", row == rows ? "" : ",",
			json_object_to_json_string_ext(object, STYLE));
		json_object_put(object);
	}
	fputs("]", stream);
}

static void set_calls(json_object *members, const struct rc_view *view)
{
	json_object *calls = new_object();
	json_object *ignored = new_object();

	for (size_t i = 0; i < view->call_count; i++) {
		set_count(calls, view->calls[i].name, view->calls[i].calls.with_object);
		set_count(ignored, view->calls[i].name, view->calls[i].calls.ignored);
	}
	json_object_object_add(members, "calls", calls);
	set_count(members, "ignored", view->ignored);
	json_object_object_add(members, "ignored_calls", ignored);
}

/* What an interval and the whole run have in common. It closes the object. */
static void write_counts(FILE *stream, const struct rc_view *view)
{
	json_object *members = new_object();

	set_real(members, "duration_s", view->end - view->start);
	if (view->profile->frequency) {
		set_count(members, "samples", view->samples);
		set_count(members, "rc_samples", rc_counts_all(&view->unfiltered));
		set_share(members, rc_counts_all(&view->unfiltered), view);
	} else {
		set_calls(members, view);
	}
	write_members(stream, members);
	write_rows(stream, "global", view->globals, view->profile->runtime_count, view);
	fputs(",\n", stream);
	write_rows(stream, "types", view->rows, view->row_count, view);
	fputs("}", stream);
}

static json_object *list_processes(const struct rc_profile *profile)
{
	json_object *list = rc_allocated(json_object_new_array());

	for (size_t i = 0; i < profile->process_count; i++) {
		json_object *process = new_object();

		set_count(process, "pid", profile->processes[i].pid);
		set_text(process, "name", profile->processes[i].name);
		json_object_array_add(list, process);
	}
	return list;
}

static json_object *describe_run(const struct rc_profile *profile)
{
	json_object *members = new_object();

	json_object *warnings = rc_allocated(json_object_new_array());
	struct rc_cost cost = rc_profile_cost(profile);

	set_text(members, "version", RC_VERSION);
	set_count(members, "pid", profile->process_count ? profile->processes[0].pid : 0);
	json_object_object_add(members, "processes", list_processes(profile));
	set_text(members, "engine", profile->engine);
	set_count(members, "dropped", profile->losses.dropped);
	set_count(members, "unreadable", profile->losses.unreadable);
	for (size_t i = 0; i < profile->warning_count; i++)
		json_object_array_add(warnings, json_object_new_string(profile->warnings[i]));
	json_object_object_add(members, "warnings", warnings);
	if (profile->frequency) {
		set_count(members, "frequency", profile->frequency);
		return members;
	}

	json_object *overhead = new_object();

	set_count(overhead, "probe_hits", cost.hits);
	set_real(overhead, "ns_per_hit", profile->call_cost * 1e9);
	set_real(overhead, "probe_s", cost.seconds);
	set_real(overhead, "target_cpu_s", cost.cpu_seconds);
	json_object_object_add(members, "overhead", overhead);
	return members;
}

void rc_write_json(const struct rc_sink *sink, const struct rc_view *view)
{
	FILE *stream = sink->stream;

	if (view->span == RC_LAST_INTERVAL) {
		fprintf(stream, "%s\n{\"time_s\":%.6f,\n",
			sink->intervals ? "," : "{\"intervals\":[", view->end);
		write_counts(stream, view);
		return;
	}
	fputs(sink->intervals ? "],\n" : "{", stream);
	write_members(stream, describe_run(view->profile));
	write_counts(stream, view);
	fputs("\n", stream);
}
