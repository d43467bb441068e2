#include "analysis/history/sink.h"

#include "analysis/history/objects.h"
#include "base/alloc.h"
#include "base/clock.h"

static bool wants_type(const struct rc_profile *profile, const struct rc_type *type)
{
	return rc_history_wants(profile->history, type);
}

static bool wants_object(const struct rc_profile *profile, struct rc_object_key key, uint32_t *type)
{
	return rc_history_follows(profile->history, key, RC_EVENT_NEW_CLASS, type);
}

static uint32_t max_objects(const struct rc_profile *profile)
{
	return profile->history->max_objects;
}

static uint32_t thread_of(struct rc_history *history, const struct rc_named_call *call)
{
	uint32_t key[] = { call->pid, call->record->thread };
	bool added;

	/* Beyond the limit, all new threads share one entry, with the id 0. */
	if (history->thread_numbers.count >= RC_MAX_HISTORY_THREADS - 1 &&
	    rc_index_find(&history->thread_numbers, key) == RC_NOT_FOUND)
		key[0] = key[1] = 0;

	uint32_t number = rc_index_add(&history->thread_numbers, key, &added);

	if (added) {
		RC_AUTO_FREE char *name =
			rc_format("%.*s", RC_THREAD_NAME_BYTES,
				  key[1] ? call->record->thread_name : "<others>");

		rc_history_add_thread(history, key[0], key[1], name);
		/* A recording's header counts threads, and may be written before any interval. */
		if (history->tap && key[1])
			rc_profile_add_thread(history->profile, key[0], key[1], name);
	}
	return number;
}

static uint64_t since_start(struct rc_history *history, uint64_t time)
{
	if (!history->start_time) {
		struct timeval started = history->profile->started;
		double elapsed = rc_clock_seconds(CLOCK_REALTIME) - (double)started.tv_sec -
				 (double)started.tv_usec / 1e6;
		double start = (rc_now() - elapsed) * 1e9;

		history->start_time = start >= 1 && start < (double)time ? (uint64_t)start : time;
	}
	return time > history->start_time ? time - history->start_time : 0;
}

static uint32_t count_after(const struct rc_call_record *record, enum rc_event kind)
{
	if (kind == RC_ALLOC || kind == RC_FREE)
		return kind == RC_ALLOC;
	if (kind == RC_RETAIN)
		return record->count + record->weight;
	return record->count > record->weight ? record->count - record->weight : 0;
}

/* One call can be several events, such as a release and a free. */
static void add_call(struct rc_profile *profile, const struct rc_named_call *call)
{
	static const enum rc_event order[] = { RC_ALLOC, RC_RETAIN, RC_RELEASE, RC_FREE };
	const struct rc_call_record *record = call->record;
	struct rc_object_event event = { { record->address, call->space },
					 since_start(profile->history, record->time),
					 call->type,
					 call->stack,
					 thread_of(profile->history, call),
					 record->weight,
					 .losses = record->losses };

	for (size_t i = 0; i < RC_LENGTH(order); i++) {
		if (!(record->events & RC_EVENT_BIT(order[i])))
			continue;
		event.kind = order[i];
		event.count = count_after(record, order[i]);
		event.flags = record->flags;
		if (order[i] == RC_ALLOC || order[i] == RC_FREE)
			event.flags &= ~RC_EVENT_NO_COUNT;
		rc_history_add(profile->history, &event);
	}
}

static void add_lost(struct rc_profile *profile, uint64_t calls)
{
	profile->history->totals.lost += calls;
}

/* An object whose last events were lost has no later one to reveal that. */
static void check_losses(struct rc_profile *profile, uint64_t space,
			 const volatile __u64 *loss_slots)
{
	for (const struct rc_object *object = profile->history->live; object;
	     object = object->hh.next) {
		uint32_t losses = loss_slots[RC_LOSS_SLOT(object->key.address)];

		if (object->key.space == space && losses != object->losses)
			rc_history_add(profile->history,
				       &(struct rc_object_event){ object->key, object->last_time,
								  object->type, .losses = losses,
								  .kind = RC_LOSS_CHECK });
	}
}

const struct rc_analysis_ops rc_history_ops = {
	.name = "history",
	.depth = RC_STACKS,
	.sink = &(const struct rc_event_sink){ wants_type, wants_object, max_objects, add_call,
					       add_lost, check_losses },
	.cheaper = "Choose rare types: under --engine inline, calls on the others cost little.",
};
