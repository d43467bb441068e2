/* Recordings of a history: one of counts, with every event among its intervals. */
#pragma once

#include "analysis/history/objects.h"
#include "record/counts.h"

struct rc_history_recorder {
	struct rc_object_event *waiting;
	size_t waiting_count;
	bool begun;
	size_t threads;
	uint64_t lost;
	uint64_t time; /* of the last event written */
};

/* Buffers the event. True when it is time to write the buffer. */
bool rc_history_recorder_add(struct rc_history_recorder *events,
			     const struct rc_object_event *event);
void rc_history_recorder_write(struct rc_history_recorder *events, struct rc_recorder *recorder,
			       const struct rc_history *history);
void rc_history_recorder_destroy(struct rc_history_recorder *events);

/* Fills a new history and its profile. With globs, only those types' events are taken. */
RC_MUST_CHECK struct rc_error *rc_history_load(struct rc_chunk_reader *reader,
					       struct rc_history *history, const char *const *globs,
					       size_t glob_count);
