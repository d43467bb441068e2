#include "record/history.h"

#define EVENTS_A_CHUNK 16384

bool rc_history_recorder_add(struct rc_history_recorder *events,
			     const struct rc_object_event *event)
{
	events->waiting = events->waiting ?: rc_calloc(EVENTS_A_CHUNK, sizeof(*event));
	events->waiting[events->waiting_count++] = *event;
	return events->waiting_count == EVENTS_A_CHUNK;
}

static void put_settings(struct rc_chunk_writer *writer, const struct rc_history *history)
{
	rc_put_record(writer, "LIFE");
	rc_put_u32(writer, history->max_objects);
	for (size_t i = 0; i < history->glob_count; i++) {
		rc_put_record(writer, "LGLB");
		rc_put_text(writer, history->globs[i]);
	}
}

static void put_event(struct rc_chunk_writer *writer, const struct rc_object_event *event,
		      uint64_t previous_time)
{
	rc_put_record(writer, "LEVT");
	rc_put_u64(writer, event->time - previous_time);
	rc_put_u8(writer, event->kind);
	rc_put_u8(writer, event->flags);
	rc_put_u32(writer, event->object.space);
	rc_put_u64(writer, event->object.address);
	rc_put_u32(writer, event->type);
	rc_put_u32(writer, event->stack);
	rc_put_u32(writer, event->thread);
	rc_put_u32(writer, event->weight);
	rc_put_u32(writer, event->count);
	rc_put_u32(writer, event->losses);
}

void rc_history_recorder_write(struct rc_history_recorder *events, struct rc_recorder *recorder,
			       const struct rc_history *history)
{
	struct rc_chunk_writer *writer = &recorder->writer;

	if (!events->begun)
		put_settings(writer, history);
	events->begun = true;
	rc_recorder_define(recorder, history->profile);
	while (events->threads < history->thread_count)
		rc_put_thread(writer, "LTHR", &history->threads[events->threads++]);
	/* Written before the events, so that a truncated file still says that some were lost. */
	if (events->lost != history->totals.lost) {
		rc_put_record(writer, "LOST");
		rc_put_u64(writer, events->lost = history->totals.lost);
	}
	for (size_t i = 0; i < events->waiting_count; i++) {
		put_event(writer, &events->waiting[i], events->time);
		events->time = events->waiting[i].time;
	}
	events->waiting_count = 0;
	rc_chunks_flush(writer);
}

void rc_history_recorder_destroy(struct rc_history_recorder *events)
{
	free(events->waiting);
}
