/* Moving counts from the kernel's maps into the profile, and naming the types on the way. */
#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "engine/kernel/state.h"

#define BATCH 1024

struct probed_image *kernel_find_image(const struct kernel_engine *engine, uint32_t id)
{
	struct probed_image *probed = engine->images[id % RC_MAX_IMAGES];

	return probed && probed->id == id ? probed : NULL;
}

int kernel_store_captured(void *engine, void *record, size_t size)
{
	const struct rc_captured_word *word = record;
	struct probed_image *probed =
		size == sizeof(*word) ? kernel_find_image(engine, word->image) : NULL;

	if (probed)
		rc_words_put(&probed->namer.image->known, word->address, word->value);
	return 0;
}

static void warn_unreadable_map(struct kernel_engine *engine, const struct bpf_map *map)
{
	rc_profile_warn_of_gap(engine->profile,
			       "counts are missing: cannot read the BPF map %s: %s",
			       bpf_map__name(map), strerror(errno));
}

/* Adds the value that every CPU has at `index` to `sum`, a struct of 64-bit counters. */
static bool add_all_cpus(struct kernel_engine *engine, const struct bpf_map *map, uint32_t index,
			 void *sum)
{
	size_t counters = bpf_map__value_size(map) / sizeof(__u64);
	size_t total = counters * libbpf_num_possible_cpus();
	RC_AUTO_FREE __u64 *each = rc_calloc(total, sizeof(*each));

	if (bpf_map_lookup_elem(bpf_map__fd(map), &index, each)) {
		warn_unreadable_map(engine, map);
		return false;
	}
	for (size_t i = 0; i < total; i++)
		((__u64 *)sum)[i % counters] += each[i];
	return true;
}

static void collect_point(struct kernel_engine *engine, const struct rc_runtime_ops *runtime,
			  const struct rc_entry *entry, size_t index)
{
	struct rc_profile *profile = engine->profile;
	struct rc_entry_point *point =
		rc_profile_entry_point(profile, runtime->name, entry->symbol);
	struct rc_point_stats now = { 0 };
	struct rc_point_stats before = engine->reported[index];

	if (!add_all_cpus(engine, engine->bpf->maps.point_stats, index, &now))
		return;
	engine->reported[index] = now;

	point->calls.with_object += now.calls - before.calls;
	point->calls.ignored += now.ignored - before.ignored;
	profile->losses.dropped += now.dropped - before.dropped;
	profile->losses.unreadable += now.unreadable - before.unreadable;
	profile->losses.missed += now.missed - before.missed;
	profile->losses.stackless += now.stackless - before.stackless;
	if (now.untyped == before.untyped)
		return;

	struct rc_counts counts =
		rc_counts_of_point(&entry->point, now.untyped - before.untyped, false);

	rc_profile_count(profile, rc_profile_type(profile, runtime->name, RC_UNKNOWN_TYPE, ""),
			 RC_NO_STACK, &counts);
}

void kernel_collect_calls(struct kernel_engine *engine)
{
	uint64_t before = rc_profile_cost(engine->profile).hits;

	for (size_t runtime = 0; runtime < rc_runtime_count; runtime++) {
		const struct rc_runtime_ops *ops = rc_runtimes[runtime];

		for (size_t entry = 0; entry < ops->entry_count; entry++) {
			size_t index = kernel_point_index(runtime, entry);

			if (engine->point_used[index])
				collect_point(engine, ops, &ops->entries[entry], index);
		}
	}
	rc_meter_charge(&engine->meter, engine->profile,
			rc_profile_cost(engine->profile).hits - before);
	rc_meter_rotate(&engine->meter);
}

/* The sampler keeps its totals by activity, where the uprobes keep theirs by entry point. */
void kernel_collect_samples(struct kernel_engine *engine)
{
	struct rc_profile *profile = engine->profile;

	for (int activity = 0; activity < RC_ELSEWHERE && profile->runtime_count; activity++) {
		struct rc_point_stats now = { 0 };
		struct rc_point_stats before = engine->reported[activity];

		if (!add_all_cpus(engine, engine->bpf->maps.point_stats, activity, &now))
			return;
		engine->reported[activity] = now;
		profile->losses.dropped += now.dropped - before.dropped;
		profile->losses.stackless += now.stackless - before.stackless;

		struct rc_counts counts = { 0 };

		counts.events[activity] = now.untyped - before.untyped;
		rc_profile_count(
			profile,
			rc_profile_type(profile, profile->runtimes[0], RC_UNKNOWN_TYPE, ""),
			RC_NO_STACK, &counts);
	}
}

struct counter *kernel_counter(struct kernel_engine *engine, struct probed_image *probed,
			       const struct rc_traffic_key *key, bool by_path)
{
	uint32_t number = rc_index_find(&probed->counters, key);
	struct counter counter = { .key = *key };

	if (number != RC_NOT_FOUND) {
		struct counter *known = rc_index_at(&probed->counters, number);

		if (known->type)
			return known;
		counter.reported = known->reported;
	}
	if (by_path) {
		counter.type = kernel_counter(engine, probed,
					      &(struct rc_traffic_key){ .type = key->type }, false)
				       ->type;
		if (kernel_wants(engine, counter.type))
			counter.stack = kernel_stack_of(engine, probed, key);
	} else {
		counter.type = rc_namer_type(
			&probed->namer, engine->profile, key->type.runtime,
			&(struct rc_type_key){ key->type.type, key->type.detail, key->type.form });
	}
	return memcpy(rc_index_item(&probed->counters, key, NULL), &counter, sizeof(counter));
}

/* The context is the map, whose keys start as those of the traffic do. */
static void collect_entry(struct kernel_engine *engine, const void *map_key, const void *map_value,
			  void *map)
{
	struct rc_traffic_key key = { 0 };
	const struct rc_count_value *value = map_value;
	struct rc_counts counts = value->counts;

	memcpy(&key, map_key, bpf_map__key_size(map));

	struct probed_image *probed = kernel_find_image(engine, key.type.image);

	if (!probed || value->needs_detail ||
	    (value->hot_slot &&
	     !add_all_cpus(engine, engine->bpf->maps.hot_slots, value->hot_slot, &counts)))
		return;

	uint32_t number = rc_index_find(&probed->counters, &key);
	const struct counter *known =
		number == RC_NOT_FOUND ? NULL : rc_index_at(&probed->counters, number);

	/* After an unload its type may be gone, so name it again only if it has new counts. */
	if (known && !known->type && !memcmp(&known->reported, &counts, sizeof(counts)))
		return;

	struct counter *counter =
		kernel_counter(engine, probed, &key, map == engine->bpf->maps.traffic);
	struct rc_counts change = rc_counts_since(&counts, &counter->reported);

	if (kernel_wants(engine, counter->type))
		rc_profile_count(engine->profile, counter->type, counter->stack, &change);
	counter->reported = counts;
}

void kernel_visit_map(struct kernel_engine *engine, const struct bpf_map *map, visit_entry *visit,
		      void *context)
{
	size_t key_size = bpf_map__key_size(map);
	size_t value_size = bpf_map__value_size(map);
	RC_AUTO_FREE char *keys = rc_calloc(BATCH, key_size);
	RC_AUTO_FREE char *values = rc_calloc(BATCH, value_size);
	uint32_t bucket = 0;

	for (int status = 0; !status;) {
		uint32_t count = BATCH;

		status = bpf_map_lookup_batch(bpf_map__fd(map), &bucket, &bucket, keys, values,
					      &count, NULL);
		if (status && status != -ENOENT) {
			warn_unreadable_map(engine, map);
			return;
		}
		ring_buffer__consume(engine->captured);
		for (size_t i = 0; i < count; i++)
			visit(engine, keys + i * key_size, values + i * value_size, context);
	}
}

void kernel_collect_types(struct kernel_engine *engine)
{
	for (size_t i = 0; i < RC_MAX_IMAGES; i++)
		if (engine->images[i])
			engine->images[i]->namer.modules_are_fresh = false;
	engine->types_named = __atomic_load_n(&engine->bpf->bss->types_seen, __ATOMIC_ACQUIRE);
	kernel_visit_map(engine, engine->bpf->maps.types, collect_entry, engine->bpf->maps.types);
}

void kernel_collect_all(struct kernel_engine *engine)
{
	kernel_collect_types(engine);
	if (engine->options.depth)
		kernel_visit_map(engine, engine->bpf->maps.traffic, collect_entry,
				 engine->bpf->maps.traffic);
}
