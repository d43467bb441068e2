#include "output/history/parts.h"

#include <inttypes.h>

char *history_handle(const struct rc_history *history, const struct rc_object *object)
{
	if (rc_object_survives(object) && history->last_space == history->first_space)
		return rc_format("0x%" PRIx64, object->key.address);
	return rc_format("0x%" PRIx64 "@%" PRIu64, object->key.address, object->id);
}

const char *history_event_name(const struct rc_object_event *event)
{
	static const char *const names[RC_EVENT_KINDS] = { "retain", "release", "alloc", "free" };

	return names[event->kind];
}

char *history_place_text(const struct rc_history *history, uint32_t place)
{
	return rc_site_text(&history->profile->stacks, RC_TO_CALLER, place);
}

uint32_t history_suspect_place(const struct rc_history *history, const struct rc_suspect *suspect)
{
	if (suspect->key.kind == RC_USE_BIRTH)
		return rc_history_alloc_place(history, suspect->key.type, suspect->key.stack);
	return rc_history_place(history, suspect->key.stack);
}
