/* What objects.c calls in the other files as events come. */
#pragma once

#include <stddef.h>

struct rc_history;
struct rc_object;
struct rc_object_event;

/* Learns from an object that was freed. */
void history_add_freed(struct rc_history *history, const struct rc_object *object);

/* For an object that is gone, or for a live one at the end. */
void history_note_shared(struct rc_history *history, const struct rc_object *object);
void history_rank_shared(struct rc_history *history);
void history_free_shared(struct rc_history *history, size_t from);

void timeline_begin(struct rc_history *history, const struct rc_object *object);
void timeline_add(struct rc_history *history, const struct rc_object *object,
		  const struct rc_object_event *event);
/* If it is the timeline's object, takes its uses. */
void timeline_keep(struct rc_history *history, struct rc_object *object);
