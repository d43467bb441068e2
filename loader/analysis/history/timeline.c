/* The events of the one object that was asked for. */
#include <string.h>

#include "analysis/history/objects.h"
#include "analysis/history/state.h"

#define CAPACITY (2 * RC_TIMELINE_HALF)

void timeline_begin(struct rc_history *history, const struct rc_object *object)
{
	struct rc_timeline *timeline = &history->timeline;
	struct rc_object_choice choice = history->choice;

	if (!choice.address || object->key.address != choice.address)
		return;
	timeline->objects++;
	if (choice.id && object->id < choice.id)
		timeline->previous = object->id;
	if (choice.id && object->id != choice.id)
		return;
	timeline->previous = choice.id ? timeline->previous : timeline->object.id;
	free(timeline->object.uses);
	timeline->object = (struct rc_object){ object->key, .id = object->id };
	timeline->event_count = 0;
	timeline->events = timeline->events ?: rc_calloc(CAPACITY, sizeof(*timeline->events));
}

/* The second half is a ring. */
static size_t slot_of(uint64_t number)
{
	return number < RC_TIMELINE_HALF ? number : RC_TIMELINE_HALF + number % RC_TIMELINE_HALF;
}

void timeline_add(struct rc_history *history, const struct rc_object *object,
		  const struct rc_object_event *event)
{
	struct rc_timeline *timeline = &history->timeline;

	if (object->id != timeline->object.id)
		return;

	uint64_t number = timeline->event_count++;

	/* An alloc goes before what its initialisers did. */
	if (event->kind == RC_ALLOC && number < CAPACITY) {
		memmove(timeline->events + 1, timeline->events, number * sizeof(*event));
		number = 0;
	}
	timeline->events[slot_of(number)] = *event;
}

void timeline_keep(struct rc_history *history, struct rc_object *object)
{
	if (object->id != history->timeline.object.id)
		return;
	history->timeline.object = *object;
	object->uses = NULL;
}

const struct rc_object *rc_timeline_object(const struct rc_history *history)
{
	const struct rc_object *kept = &history->timeline.object;
	struct rc_object *live;

	HASH_FIND(hh, history->live, &kept->key, sizeof(kept->key), live);
	return !kept->id ? NULL : live && live->id == kept->id ? live : kept;
}

size_t rc_timeline_length(const struct rc_timeline *timeline)
{
	return timeline->event_count < CAPACITY ? timeline->event_count : CAPACITY;
}

const struct rc_object_event *rc_timeline_at(const struct rc_timeline *timeline, size_t index)
{
	uint64_t left_out = timeline->event_count - rc_timeline_length(timeline);

	return &timeline->events[slot_of(index < RC_TIMELINE_HALF ? index : index + left_out)];
}
