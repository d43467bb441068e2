/* Delivers single calls to an analysis's sink. Without a sink, these functions do nothing. */
#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "engine/kernel/state.h"

#define LOSS_BYTES (RC_LOSS_SLOTS * sizeof(__u64))
/* How long to wait for a probe that was preempted mid-event, which blocks the ring. */
#define PREEMPTED_SECONDS 2.0

/* The loader's copy of an entry in the probes' `type_filters`. */
struct type_filter {
	struct rc_count_key key;
	uint32_t type;
	bool decided;
	bool wanted;
	uint64_t lost; /* already delivered */
};

void kernel_size_events(const struct kernel_engine *engine, bool may_fault)
{
	struct count_bpf *bpf = engine->bpf;
	uint32_t ring_bytes = engine->options.event_ring_bytes ?: RC_DEFAULT_EVENT_RING_BYTES;
	struct stat namespace = { 0 };

	bpf_program__set_autoload(bpf->progs.finish_alloc, engine->sink);
	if (!engine->sink)
		return;
	stat("/proc/self/ns/pid", &namespace);
	bpf->rodata->with_events = true;
	bpf->rodata->namespace_device = namespace.st_dev;
	bpf->rodata->namespace_inode = namespace.st_ino;
	bpf->rodata->event_ring_bytes = ring_bytes;
	bpf_map__set_max_entries(bpf->maps.object_events, ring_bytes);
	bpf_map__set_max_entries(bpf->maps.type_filters, engine->options.max_types);
	bpf_map__set_max_entries(bpf->maps.first_classes,
				 engine->sink->max_objects(engine->profile));
	bpf_map__set_max_entries(bpf->maps.pending_allocs, RC_MAX_PENDING_ALLOCS);
	bpf_map__set_max_entries(bpf->maps.loss_slots, RC_LOSS_SLOTS);
	if (may_fault)
		bpf_program__set_flags(bpf->progs.finish_alloc, BPF_F_SLEEPABLE);
	if (engine->multi)
		rc_links_prepare_multi(bpf->progs.finish_alloc);
}

struct rc_error *kernel_open_events(struct kernel_engine *engine)
{
	if (!engine->sink)
		return NULL;

	void *slots = mmap(NULL, LOSS_BYTES, PROT_READ, MAP_SHARED,
			   bpf_map__fd(engine->bpf->maps.loss_slots), 0);

	if (slots == MAP_FAILED)
		return rc_error_new(errno, NULL, "cannot map the probes' table of losses");
	engine->loss_slots = slots;
	engine->type_filters = RC_INDEX_OF(struct type_filter);
	return event_queue_open(&engine->queue, engine->bpf->maps.object_events);
}

void kernel_close_events(struct kernel_engine *engine)
{
	if (!engine->loss_slots)
		return;
	event_queue_close(&engine->queue);
	munmap((void *)engine->loss_slots, LOSS_BYTES);
	rc_index_clear(&engine->type_filters);
}

/* Asks the sink about a new type. Null if its image is gone, or is the calibration's. */
static struct type_filter *filter_of(struct kernel_engine *engine, const struct rc_count_key *key)
{
	struct probed_image *probed = kernel_find_image(engine, key->image);
	struct type_filter *filter =
		probed ? rc_index_item(&engine->type_filters, key, NULL) : NULL;

	if (!filter || filter->decided)
		return filter;

	const struct rc_type *type =
		kernel_counter(engine, probed, &(struct rc_traffic_key){ .type = *key }, false)
			->type;

	filter->decided = true;
	filter->type = type->number;
	filter->wanted = kernel_wants(engine, type);
	/* If the map is full, the type goes on sending events, which are dropped here. */
	if (!filter->wanted)
		bpf_map_update_elem(bpf_map__fd(engine->bpf->maps.type_filters), key,
				    &(struct rc_type_filter){ .left_out = true }, BPF_ANY);
	return filter;
}

void kernel_reset_filters(struct kernel_engine *engine, const struct probed_image *probed,
			  struct rc_span unloaded)
{
	for (uint32_t i = 0; i < engine->type_filters.count; i++) {
		struct type_filter *filter = rc_index_at(&engine->type_filters, i);

		if (filter->key.image != probed->id || !filter->decided)
			continue;
		if (!filter->wanted)
			bpf_map_delete_elem(bpf_map__fd(engine->bpf->maps.type_filters),
					    &filter->key);
		if (!filter->wanted || kernel_key_in(&filter->key, unloaded))
			filter->lost = 0;
		filter->decided = false;
	}
}

static void deliver_lost(struct kernel_engine *engine, const void *key, const void *value,
			 void *context RC_UNUSED)
{
	const struct rc_type_filter *entry = value;
	struct type_filter *filter = entry->left_out ? NULL : filter_of(engine, key);

	if (!filter || !filter->wanted)
		return;
	engine->sink->add_lost(engine->profile, entry->lost - filter->lost);
	filter->lost = entry->lost;
}

static uint32_t stack_of(struct kernel_engine *engine, struct probed_image *probed,
			 const struct rc_traffic_key *key)
{
	if (!engine->options.depth || (engine->options.depth == RC_STACKS &&
				       rc_index_find(&probed->paths, key->path) == RC_NOT_FOUND))
		return RC_NO_STACK;

	struct counter *counter = kernel_counter(engine, probed, key, true);

	/* An unwanted type's stacks are not named until a wanted object changes to that type. */
	if (counter->stack == RC_NO_STACK)
		counter->stack = kernel_stack_of(engine, probed, key);
	return counter->stack;
}

static void deliver(struct kernel_engine *engine, const struct rc_probed_event *event)
{
	const struct type_filter *filter = filter_of(engine, &event->key.type);
	struct probed_image *probed = kernel_find_image(engine, event->key.type.image);

	if (!filter)
		return;

	struct rc_named_call call = { &event->call, probed->id, probed->namer.image->pid,
				      .type = filter->type };
	struct rc_object_key object = { event->call.address, probed->id };

	if (!filter->wanted && !((event->call.flags & RC_EVENT_NEW_CLASS) &&
				 engine->sink->wants_object(engine->profile, object, &call.type)))
		return;
	call.stack = stack_of(engine, probed, &event->key);
	engine->sink->add_call(engine->profile, &call);
}

struct event_batch kernel_take_events(struct kernel_engine *engine)
{
	return engine->sink ? event_queue_take(&engine->queue, &engine->events_received)
			    : (struct event_batch){ 0 };
}

void kernel_deliver_events(struct kernel_engine *engine, struct event_batch batch)
{
	RC_AUTO_FREE struct rc_probed_event *events = batch.events;

	/* Filters come first: naming stacks is slow, and unwanted types fill the ring meanwhile. */
	for (size_t i = 0; i < batch.count; i++)
		if (!i || memcmp(&events[i].key.type, &events[i - 1].key.type,
				 sizeof(struct rc_count_key)) != 0)
			filter_of(engine, &events[i].key.type);

	uint64_t lost = __atomic_load_n(&engine->bpf->bss->events_lost, __ATOMIC_ACQUIRE);

	if (lost != engine->events_lost)
		kernel_visit_map(engine, engine->bpf->maps.type_filters, deliver_lost, NULL);
	engine->events_lost = lost;
	for (size_t i = 0; i < batch.count; i++)
		deliver(engine, &events[i]);
}

void kernel_flush_events(struct kernel_engine *engine)
{
	const volatile __u64 *lost = &engine->bpf->bss->events_lost;
	uint64_t lost_before = *lost;
	uint64_t offered = __atomic_load_n(&engine->bpf->bss->events_offered, __ATOMIC_ACQUIRE);

	for (double deadline = 0; engine->sink; usleep(1000)) {
		uint64_t received = engine->events_received;

		kernel_sync(&engine->base, RC_UPKEEP);
		if (engine->events_received + lost_before >= offered)
			return;
		if (!deadline || engine->events_received != received)
			deadline = rc_now() + PREEMPTED_SECONDS;
		else if (engine->events_received + *lost >= offered || rc_now() > deadline)
			return;
	}
}

void kernel_end_events(struct kernel_engine *engine, const struct probed_image *probed)
{
	if (!engine->stopped)
		kernel_flush_events(engine);
	if (engine->sink && engine->bpf->bss->any_loss)
		engine->sink->check_losses(engine->profile, probed->id, engine->loss_slots);
}

void kernel_stop_events(struct kernel_engine *engine)
{
	kernel_flush_events(engine);
	if (engine->bpf->bss->allocs_lost)
		rc_profile_warn_of_gap(
			engine->profile,
			"the addresses of at least %s new objects were not seen, so they are "
			"missing, or pass for older than the attach",
			rc_grouped(engine->bpf->bss->allocs_lost).text);
}
