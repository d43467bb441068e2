#include "base/progress.h"
#include "model/view.h"
#include "record/history.h"

#define MAX_GLOBS 65536

struct loader {
	struct rc_history *history;
	const char *const *globs;
	size_t glob_count;
	bool has_settings;
	uint64_t time;
	uint64_t events;
	bool *taken; /* by the number of a type */
	size_t taken_count;
};

static void read_settings(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;

	loader->history->max_objects = rc_get_index(reader, RC_HIGHEST_MAX_OBJECTS + 1);
	reader->bad |= loader->has_settings || !loader->history->max_objects;
	loader->has_settings = true;
}

static void read_glob(struct rc_chunk_reader *reader, void *context)
{
	struct rc_history *history = ((struct loader *)context)->history;

	rc_history_add_glob(history, rc_get_text(reader));
	reader->bad |= history->glob_count > MAX_GLOBS;
}

static void read_thread(struct rc_chunk_reader *reader, void *context)
{
	struct rc_history *history = ((struct loader *)context)->history;
	uint32_t pid = rc_get_u32(reader);
	uint32_t id = rc_get_u32(reader);

	rc_history_add_thread(history, pid, id, rc_get_text(reader));
	reader->bad |= history->thread_count > RC_MAX_HISTORY_THREADS;
}

static void read_lost(struct rc_chunk_reader *reader, void *context)
{
	((struct loader *)context)->history->totals.lost = rc_get_u64(reader);
}

static bool is_taken(struct loader *loader, uint32_t number)
{
	while (loader->taken_count <= number) {
		const struct rc_type *type =
			loader->history->profile->type_list[loader->taken_count];

		RC_PUSH(loader->taken, loader->taken_count,
			rc_globs_select(loader->globs, loader->glob_count, type));
	}
	return loader->taken[number];
}

/* The profile is new, and a file defines nothing twice, so its numbers are the profile's. */
static void read_event(struct rc_chunk_reader *reader, void *context)
{
	struct loader *loader = context;
	struct rc_history *history = loader->history;
	struct rc_object_event event = { .time = loader->time += rc_get_u64(reader) };

	event.kind = rc_get_u8(reader);
	event.flags = rc_get_u8(reader);
	event.object.space = rc_get_u32(reader);
	event.object.address = rc_get_u64(reader);
	event.type = rc_get_index(reader, history->profile->type_count);
	event.stack = rc_get_index(reader, history->profile->stacks.stacks.count);
	event.thread = rc_get_index(reader, history->thread_count);
	event.weight = rc_get_u32(reader);
	event.count = rc_get_u32(reader);
	event.losses = rc_get_u32(reader);
	reader->bad |= !loader->has_settings || event.kind > RC_LOSS_CHECK;
	if (!reader->bad && (is_taken(loader, event.type) ||
			     rc_history_follows(history, event.object, event.flags, &event.type)))
		rc_history_add(history, &event);
	rc_progress_reading("events", ++loader->events);
}

struct rc_error *rc_history_load(struct rc_chunk_reader *reader, struct rc_history *history,
				 const char *const *globs, size_t glob_count)
{
	static const struct rc_record_kind kinds[] = {
		{ "LIFE", read_settings }, { "LGLB", read_glob },  { "LTHR", read_thread },
		{ "LOST", read_lost },	   { "LEVT", read_event },
	};
	struct loader loader = { history, globs, .glob_count = glob_count };

	reader->extra_kinds = (struct rc_record_kinds){ kinds, RC_LENGTH(kinds), &loader };

	struct rc_error *error = rc_recording_load(reader, history->profile, NULL, NULL);

	reader->extra_kinds = (struct rc_record_kinds){ 0 };
	rc_progress_clear();
	free(loader.taken);
	if (!error && !history->glob_count)
		return rc_chunks_damaged(reader, "it does not say which types it follows");
	return error;
}
