/* From the probes' events, which have keys and addresses, to the history's, which have names. */
#include <bpf/bpf.h>
#include <string.h>

#include "base/clock.h"
#include "engine/kernel/history_state.h"

struct decision {
	struct rc_count_key key;
	uint32_t type;
	bool made;
	bool wanted;
	uint64_t lost; /* already added to the history */
};

struct known_thread {
	struct {
		uint32_t pid;
		uint32_t id;
	} key;
	uint32_t number;
};

void history_start_events(struct history_probes *state)
{
	state->decisions = RC_INDEX_OF(struct decision);
	state->threads = RC_INDEX_OF(struct known_thread);
}

/* Null if its image is gone, or is the calibration's. */
static struct decision *decide(struct kernel_engine *engine, const struct rc_count_key *key)
{
	struct probed_image *probed = kernel_find_image(engine, key->image);
	struct decision *decision =
		probed ? rc_index_item(&engine->history->decisions, key, NULL) : NULL;

	if (!decision || decision->made)
		return decision;

	const struct rc_type *type =
		kernel_counter(engine, probed, &(struct rc_traffic_key){ .type = *key }, false)
			->type;

	decision->made = true;
	decision->type = type->number;
	decision->wanted = rc_history_wants(engine->profile->history, type);
	/* If the map is full, the type goes on sending events, which are passed over. */
	if (!decision->wanted)
		bpf_map_update_elem(bpf_map__fd(engine->bpf->maps.type_filters), key,
				    &(struct rc_type_filter){ .left_out = true }, BPF_ANY);
	return decision;
}

void history_decide(struct kernel_engine *engine, struct event_batch batch)
{
	const struct rc_probed_event *events = batch.events;

	for (size_t i = 0; i < batch.count; i++)
		if (!i || memcmp(&events[i].key.type, &events[i - 1].key.type,
				 sizeof(struct rc_count_key)) != 0)
			decide(engine, &events[i].key.type);
}

void history_forget_decisions(struct kernel_engine *engine, const struct probed_image *probed,
			      struct rc_extent unloaded)
{
	for (uint32_t i = 0; i < engine->history->decisions.count; i++) {
		struct decision *decision = rc_index_at(&engine->history->decisions, i);

		if (decision->key.image != probed->id || !decision->made)
			continue;
		if (!decision->wanted)
			bpf_map_delete_elem(bpf_map__fd(engine->bpf->maps.type_filters),
					    &decision->key);
		if (!decision->wanted || kernel_key_in(&decision->key, unloaded))
			decision->lost = 0;
		decision->made = false;
	}
}

static void count_losses_of(struct kernel_engine *engine, const void *key, const void *value,
			    void *context RC_UNUSED)
{
	const struct rc_type_filter *filter = value;
	struct decision *decision = filter->left_out ? NULL : decide(engine, key);

	if (!decision || !decision->wanted)
		return;
	engine->profile->history->totals.lost += filter->lost - decision->lost;
	decision->lost = filter->lost;
}

void history_count_losses(struct kernel_engine *engine)
{
	uint64_t lost = __atomic_load_n(&engine->bpf->bss->events_lost, __ATOMIC_ACQUIRE);

	if (lost != engine->history->lost)
		kernel_visit_map(engine, engine->bpf->maps.type_filters, count_losses_of, NULL);
	engine->history->lost = lost;
}

static uint32_t thread_of(struct kernel_engine *engine, const struct probed_image *probed,
			  const struct rc_probed_event *event)
{
	struct rc_index *threads = &engine->history->threads;
	/* Beyond the limit, new threads pass for one, with the id 0. */
	struct known_thread thread = { .key = { probed->namer.image->pid, event->thread } };
	bool added;

	if (threads->count >= RC_MAX_HISTORY_THREADS - 1 &&
	    rc_index_find(threads, &thread.key) == RC_NOT_FOUND)
		thread = (struct known_thread){ 0 };

	struct known_thread *known = rc_index_item(threads, &thread.key, &added);

	if (added) {
		RC_AUTO_FREE char *name =
			rc_format("%.*s", RC_THREAD_NAME_BYTES,
				  thread.key.id ? event->thread_name : "<others>");

		known->number = rc_history_add_thread(engine->profile->history, thread.key.pid,
						      thread.key.id, name);
		/* A recording's header, which counts them, can be due before the first interval. */
		if (engine->options.inventory && thread.key.id)
			rc_profile_add_thread(engine->profile, thread.key.pid, thread.key.id, name);
	}
	return known->number;
}

static uint64_t time_of(struct kernel_engine *engine, const struct rc_probed_event *event)
{
	struct history_probes *state = engine->history;

	if (!state->origin) {
		struct timeval started = engine->profile->started;
		double elapsed = rc_clock_seconds(CLOCK_REALTIME) - (double)started.tv_sec -
				 (double)started.tv_usec / 1e6;
		double origin = (rc_now() - elapsed) * 1e9;

		state->origin = origin >= 1 && origin < (double)event->time ? (uint64_t)origin
									    : event->time;
	}
	return event->time > state->origin ? event->time - state->origin : 0;
}

static uint32_t stack_of(struct kernel_engine *engine, struct probed_image *probed,
			 const struct rc_traffic_key *key)
{
	if (rc_index_find(&probed->paths, key->path) == RC_NOT_FOUND)
		return RC_NO_STACK;

	struct counter *counter = kernel_counter(engine, probed, key, true);

	/* A type that is left out has no stacks, until a followed object changes to it. */
	if (counter->stack == RC_NO_STACK)
		counter->stack = kernel_stack_of(engine, probed, key);
	return counter->stack;
}

static uint32_t count_after(const struct rc_probed_event *event, enum rc_event kind)
{
	if (kind == RC_ALLOC || kind == RC_FREE)
		return kind == RC_ALLOC;
	if (kind == RC_RETAIN)
		return event->count + event->weight;
	return event->count > event->weight ? event->count - event->weight : 0;
}

static void add_event(struct kernel_engine *engine, const struct rc_probed_event *raw)
{
	static const enum rc_event order[] = { RC_ALLOC, RC_RETAIN, RC_RELEASE, RC_FREE };
	const struct decision *decision = decide(engine, &raw->key.type);
	struct probed_image *probed = kernel_find_image(engine, raw->key.type.image);

	if (!decision)
		return;

	struct rc_object_key object = { raw->address, probed->id };
	uint32_t type = decision->type;

	if (!decision->wanted &&
	    !rc_history_follows(engine->profile->history, object, raw->flags, &type))
		return;

	struct rc_object_event event = { object,
					 time_of(engine, raw),
					 type,
					 stack_of(engine, probed, &raw->key),
					 thread_of(engine, probed, raw),
					 raw->weight,
					 .losses = raw->losses };

	for (size_t i = 0; i < RC_LENGTH(order); i++) {
		if (!(raw->events & RC_EVENT_BIT(order[i])))
			continue;
		event.kind = order[i];
		event.count = count_after(raw, order[i]);
		event.flags =
			raw->flags &
			(order[i] == RC_ALLOC || order[i] == RC_FREE ? ~RC_EVENT_NO_COUNT : ~0);
		rc_history_add(engine->profile->history, &event);
	}
}

void history_add_events(struct kernel_engine *engine, struct event_batch batch)
{
	for (size_t i = 0; i < batch.count; i++)
		add_event(engine, &batch.events[i]);
}

void history_check_objects(struct kernel_engine *engine, const struct probed_image *probed)
{
	struct rc_history *history = engine->profile->history;

	for (const struct rc_object *object = engine->bpf->bss->any_loss ? history->live : NULL;
	     object; object = object->hh.next) {
		uint32_t losses = engine->history->loss_slots[RC_LOSS_SLOT(object->key.address)];

		if (object->key.space == probed->id && losses != object->losses)
			rc_history_add(history,
				       &(struct rc_object_event){ object->key, object->last_time,
								  object->type, .losses = losses,
								  .kind = RC_LOSS_CHECK });
	}
}
