/* One object's events, for people. */
#include <inttypes.h>

#include "output/history/parts.h"

/* The place, and the call in another function that led there. */
static char *describe_stack(const struct rc_history *history, uint32_t number)
{
	const struct rc_stacks *stacks = &history->profile->stacks;
	uint32_t place = rc_history_place(history, number);

	if (!place)
		return history_place_text(history, place);

	char *text = rc_frame_text(rc_place_frame(stacks, place));
	uint32_t outer = rc_history_place(history, rc_history_caller(history, number, place));
	RC_AUTO_FREE char *caller = rc_frame_text(rc_place_frame(stacks, outer));

	if (outer)
		rc_append(&text, ", from %s", caller);
	return text;
}

static struct rc_histogram_row describe_event(const struct rc_history *history,
					      const struct rc_object_event *event)
{
	bool counted = !(event->flags & RC_EVENT_NO_COUNT);
	struct rc_histogram_row row = { .measure = counted ? event->count : 0,
					.name = describe_stack(history, event->stack) };
	size_t size = sizeof(row.cells->text);

	snprintf(row.cells[0].text, size, "%.6f", (double)event->time / 1e9);
	snprintf(row.cells[1].text, size, "%u", history->threads[event->thread].key.id);
	if (event->weight == 1)
		snprintf(row.cells[2].text, size, "%s", history_event_name(event));
	else
		snprintf(row.cells[2].text, size, "%s %u", history_event_name(event),
			 event->weight);
	row.cells[3] = counted ? rc_grouped(event->count) : (struct rc_number){ "?" };
	return row;
}

static void draw_events(const struct rc_sink *sink, const struct rc_history *history)
{
	const struct rc_timeline *timeline = &history->timeline;
	size_t kept = rc_timeline_length(timeline);
	size_t half = sink->style.top && sink->style.top < RC_TIMELINE_HALF ? sink->style.top
									    : RC_TIMELINE_HALF;
	size_t shown = kept < 2 * half ? kept : 2 * half;
	RC_AUTO_FREE struct rc_histogram_row *rows = rc_calloc(shown + 1, sizeof(*rows));
	size_t count = 0;

	for (size_t i = 0; i < shown; i++) {
		if (i == half && shown < timeline->event_count)
			rows[count++].name =
				rc_format("(%s more events%s)",
					  rc_grouped(timeline->event_count - shown).text,
					  shown < kept ? "; --top all shows more" : "");
		rows[count++] = describe_event(
			history, rc_timeline_at(timeline, i < half ? i : kept - shown + i));
	}
	rc_draw_histogram(sink, &(struct rc_histogram){ { "SECONDS", "THREAD", "EVENT", "COUNT" },
							{ 1, 2, 0, 0 },
							"WHERE",
							rows,
							count });
	for (size_t i = 0; i < count; i++)
		free((char *)rows[i].name);
}

static const char *describe_end(const struct rc_object *object)
{
	if (object->immortal)
		return "immortal";
	if (object->freed)
		return "freed";
	if (object->on_stack)
		return "on the stack";
	return rc_object_survives(object) ? "alive at the end" : "gone, with no free seen";
}

void history_draw_timeline(const struct rc_sink *sink, const struct rc_history *history)
{
	const struct rc_object *object = rc_timeline_object(history);
	const struct rc_timeline *timeline = &history->timeline;
	struct rc_balance balance;

	if (!object)
		return;

	RC_AUTO_FREE char *handle = history_handle(history, object);

	putc('\n', sink->stream);
	rc_draw_text(sink, RC_STRONG, "%s at %s: %s%s",
		     history->profile->type_list[object->type]->name, handle,
		     object->born || object->unsure ? "" : "older than the attach, ",
		     describe_end(object));
	if (object->unsure)
		rc_draw_text(sink, RC_PLAIN, "Unsure: some of its events are missing.");
	if (timeline->previous)
		rc_draw_text(sink, RC_FAINT,
			     "%s objects had this address; the one before is 0x%" PRIx64 "@%" PRIu64
			     ".",
			     rc_grouped(timeline->objects).text, object->key.address,
			     timeline->previous);
	draw_events(sink, history);
	if (!rc_object_survives(object) || object->unsure)
		return;
	putc('\n', sink->stream);
	rc_balance_build(&balance, history, &object, 1, NULL);
	history_draw_balance(sink, history, &balance, sink->style.top);
	rc_balance_destroy(&balance);
}
