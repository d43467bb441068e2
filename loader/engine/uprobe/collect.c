/* Moving counts from the kernel's maps into the profile, and naming the types on the way. */
#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "engine/uprobe/state.h"

#define BATCH 1024

static struct probed_image *find_image(const struct uprobe_engine *engine, uint32_t id)
{
	struct probed_image *probed = engine->images[id % RC_MAX_IMAGES];

	return probed && probed->id == id ? probed : NULL;
}

int uprobe_store_captured(void *engine, void *record, size_t size)
{
	const struct rc_captured_word *word = record;
	struct probed_image *probed =
		size == sizeof(*word) ? find_image(engine, word->image) : NULL;

	if (probed)
		rc_words_put(&probed->image->known, word->address, word->value);
	return 0;
}

static void warn_unreadable_map(struct uprobe_engine *engine, const struct bpf_map *map)
{
	rc_profile_warn(engine->profile, "counts are missing: cannot read the BPF map %s: %s",
			bpf_map__name(map), strerror(errno));
}

static struct rc_point_stats sum_stats(struct uprobe_engine *engine, uint32_t index)
{
	int cpus = libbpf_num_possible_cpus();
	RC_AUTO_FREE struct rc_point_stats *each = rc_calloc(cpus, sizeof(*each));
	struct rc_point_stats sum = { 0 };

	if (bpf_map_lookup_elem(bpf_map__fd(engine->bpf->maps.point_stats), &index, each)) {
		warn_unreadable_map(engine, engine->bpf->maps.point_stats);
		return engine->reported[index];
	}
	for (int cpu = 0; cpu < cpus; cpu++) {
		sum.calls += each[cpu].calls;
		sum.ignored += each[cpu].ignored;
		sum.unreadable += each[cpu].unreadable;
		sum.dropped += each[cpu].dropped;
		sum.untyped += each[cpu].untyped;
		sum.missed += each[cpu].missed;
	}
	return sum;
}

static void collect_point(struct uprobe_engine *engine, const struct rc_runtime_ops *runtime,
			  const struct rc_entry *entry, size_t index)
{
	struct rc_profile *profile = engine->profile;
	struct rc_entry_point *point =
		rc_profile_entry_point(profile, runtime->name, entry->symbol);
	struct rc_point_stats now = sum_stats(engine, index);
	struct rc_point_stats before = engine->reported[index];

	engine->reported[index] = now;
	point->helper = entry->helper;
	point->calls = (struct rc_calls){ now.calls, now.ignored };
	profile->losses.dropped += now.dropped - before.dropped;
	profile->losses.unreadable += now.unreadable - before.unreadable;
	profile->losses.missed += now.missed - before.missed;
	if (now.untyped == before.untyped)
		return;

	struct rc_type *unknown = rc_profile_type(profile, runtime->name, RC_UNKNOWN_TYPE, "");

	for (int event = 0; event < RC_EVENT_KINDS; event++)
		if (entry->point.events & RC_EVENT_BIT(event))
			unknown->counts.events[event] += now.untyped - before.untyped;
}

void uprobe_collect_calls(struct uprobe_engine *engine)
{
	for (size_t runtime = 0; runtime < rc_runtime_count; runtime++) {
		const struct rc_runtime_ops *ops = rc_runtimes[runtime];

		for (size_t entry = 0; entry < ops->entry_count; entry++) {
			size_t index = uprobe_point_index(runtime, entry);

			if (engine->point_used[index])
				collect_point(engine, ops, &ops->entries[entry], index);
		}
	}
}

static enum rc_naming read_name(struct probed_image *probed, const struct rc_count_key *key,
				struct rc_type_name *name)
{
	struct rc_memory memory = rc_image_constants(probed->image);

	free(name->name);
	free(name->module);
	*name = (struct rc_type_name){ 0 };
	return rc_runtimes[key->runtime]->name_type(
		&memory, &(struct rc_type_key){ key->type, key->detail, key->form },
		&probed->naming_effort, name);
}

static struct rc_type *name_type(struct uprobe_engine *engine, struct probed_image *probed,
				 const struct rc_count_key *key)
{
	struct rc_profile *profile = engine->profile;
	struct rc_type_name name = { 0 };

	/* The type may be in a library loaded since, which must be open before the process ends. */
	if (!probed->modules_are_fresh)
		rc_error_free(rc_image_refresh(probed->image));
	probed->modules_are_fresh = true;

	enum rc_naming naming = read_name(probed, key, &name);

	/* The process may have ended while the probe's copy was still on its way. */
	if (naming != RC_NAMED && ring_buffer__consume(engine->captured) > 0)
		naming = read_name(probed, key, &name);
	profile->losses.partial_names += naming == RC_PARTLY_NAMED;
	profile->losses.unnamed_types += naming == RC_UNNAMED;

	struct rc_type *type = rc_profile_type(profile, rc_runtimes[key->runtime]->name,
					       name.name ?: RC_UNKNOWN_TYPE, name.module ?: "");

	free(name.name);
	free(name.module);
	return type;
}

static struct tally *find_tally(const struct probed_image *probed, const struct rc_count_key *key)
{
	struct tally *tally;

	HASH_FIND(hh, probed->tallies, key, sizeof(*key), tally);
	return tally;
}

static struct tally *add_tally(struct probed_image *probed, const struct rc_count_key *key,
			       struct rc_type *type)
{
	struct tally *tally = rc_calloc(1, sizeof(*tally));

	tally->key = *key;
	tally->type = type;
	HASH_ADD(hh, probed->tallies, key, sizeof(tally->key), tally);
	return tally;
}

static void collect_entry(struct uprobe_engine *engine, const void *map_key, const void *value,
			  void *context __attribute__((unused)))
{
	const struct rc_count_key *key = map_key;
	struct probed_image *probed = find_image(engine, key->image);

	if (!probed)
		return;

	struct tally *tally = find_tally(probed, key);

	if (!tally) {
		/* A CPU's entry has the name of the shared one. */
		struct rc_count_key shared = *key;

		shared.cpu = 0;
		tally = find_tally(probed, &shared)
				?: add_tally(probed, &shared, name_type(engine, probed, &shared));
		if (key->cpu)
			tally = add_tally(probed, key, tally->type);
	}

	struct rc_counts change = rc_counts_since(value, &tally->reported);

	rc_counts_add(&tally->type->counts, &change);
	tally->reported = *(const struct rc_counts *)value;
}

typedef void visit_entry(struct uprobe_engine *engine, const void *key, const void *value,
			 void *context);

static void visit_map(struct uprobe_engine *engine, const struct bpf_map *map, visit_entry *visit,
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

void uprobe_collect_types(struct uprobe_engine *engine)
{
	for (size_t i = 0; i < RC_MAX_IMAGES; i++)
		if (engine->images[i])
			engine->images[i]->modules_are_fresh = false;
	engine->types_named = __atomic_load_n(&engine->bpf->bss->types_seen, __ATOMIC_ACQUIRE);
	visit_map(engine, engine->bpf->maps.types, collect_entry, NULL);
	visit_map(engine, engine->bpf->maps.hot_types, collect_entry, NULL);
}

struct purge {
	const struct bpf_map *map;
	size_t image_offset; /* in its keys */
	uint32_t image;
};

static void purge_entry(struct uprobe_engine *engine __attribute__((unused)), const void *key,
			const void *value __attribute__((unused)), void *context)
{
	const struct purge *purge = context;

	if (!memcmp((const char *)key + purge->image_offset, &purge->image, sizeof(purge->image)))
		bpf_map_delete_elem(bpf_map__fd(purge->map), key);
}

void uprobe_forget(struct uprobe_engine *engine, struct probed_image *probed)
{
	struct purge purges[] = {
		{ engine->bpf->maps.types, offsetof(struct rc_count_key, image), probed->id },
		{ engine->bpf->maps.hot_types, offsetof(struct rc_count_key, image), probed->id },
		{ engine->bpf->maps.visited, offsetof(struct rc_visit_key, image), probed->id },
	};

	for (size_t i = 0; i < RC_LENGTH(purges); i++)
		visit_map(engine, purges[i].map, purge_entry, &purges[i]);
	RC_HASH_DESTROY(probed->tallies, free);
}
