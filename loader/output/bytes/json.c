#include "analysis/allocs/allocs.h"
#include "base/alloc.h"
#include "output/bytes/format.h"
#include "output/fields.h"

static void set_frame(json_object *object, const struct rc_frame *frame)
{
	rc_json_text(object, "function", rc_frame_function(frame));
	rc_json_text(object, "file", frame->file);
	rc_json_count(object, "line", frame->line);
}

static void set_stack(json_object *object, const struct rc_stacks *stacks, uint32_t stack)
{
	json_object *frames = rc_json_array();

	for (; stack; stack = rc_stack_at(stacks, stack)->key.caller) {
		json_object *frame = rc_json_object();

		set_frame(frame, rc_stack_frame(stacks, stack));
		json_object_array_add(frames, frame);
	}
	json_object_object_add(object, "stack", frames);
}

/* `type` is null for the total. */
static json_object *describe(const struct rc_view *view, const char *key,
			     const struct rc_type *type, const struct rc_counts *counts)
{
	json_object *object = rc_json_object();

	if (type) {
		rc_json_text(object, key, type->name);
		rc_json_text(object, "runtime", type->runtime);
	}
	for (size_t slot = 0; slot < view->measures->count; slot++)
		rc_json_count(object, view->measures->items[slot].name, counts->events[slot]);
	if (view->profile->tally != RC_TALLY_ALLOCS)
		return object;
	rc_json_count(object, "bytes_margin",
		      rc_allocs_margin(view->profile, counts->events[RC_ALLOCATED_BYTES]));
	rc_json_count(object, "live_bytes_margin",
		      rc_allocs_margin(view->profile, counts->events[RC_LIVE_BYTES]));
	return object;
}

static void write_stacks(FILE *stream, const struct rc_view *view)
{
	RC_AUTO_FREE struct rc_stack_row *rows = NULL;
	size_t count = bytes_list_stacks(view, &rows);

	fputs("\"stacks\":[", stream);
	for (size_t i = 0; i < count; i++) {
		json_object *object = describe(view, "type", rows[i].type, &rows[i].counts);

		set_stack(object, &view->profile->stacks, rows[i].stack);
		rc_json_write_element(stream, object, !i);
	}
	fputs("]", stream);
}

static void write_places(FILE *stream, const char *key, const struct rc_view *view)
{
	RC_AUTO_FREE struct bytes_place *places = NULL;
	size_t count = bytes_list_places(view, &places);

	fprintf(stream, "\"%s\":[", key);
	for (size_t i = 0; i < count; i++) {
		json_object *object =
			describe(view, "type", places[i].largest.type, &places[i].counts);

		set_frame(object, rc_place_frame(&view->profile->stacks, places[i].key.place));
		rc_json_write_element(stream, object, !i);
	}
	fputs("],\n", stream);
}

void rc_write_bytes_members(FILE *stream, const struct rc_view *view)
{
	const struct rc_profile *profile = view->profile;
	json_object *members = rc_json_object();
	struct rc_counts total = { 0 };

	for (size_t i = 0; i < view->row_count; i++)
		rc_counts_add(&total, &view->rows[i].counts);
	rc_json_real(members, "duration_s", view->end - view->start);
	if (profile->tally == RC_TALLY_ALLOCS)
		rc_json_count(members, "every", profile->every);
	rc_json_flag(members, "estimated", profile->estimated);
	json_object_object_add(members, "total", describe(view, NULL, NULL, &total));
	rc_json_write_members(stream, members);
	fputs("\"types\":[", stream);
	for (size_t i = 0; i < view->row_count; i++)
		rc_json_write_element(
			stream, describe(view, "name", view->rows[i].type, &view->rows[i].counts),
			!i);
	fputs("],\n", stream);
	write_places(stream, profile->tally == RC_TALLY_ALLOCS ? "own" : "copies", view);
	write_stacks(stream, view);
	fputs("}", stream);
}
