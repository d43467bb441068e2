/* Freeing an image's entries in the kernel's maps, so that a run that lasts does not fill them. */
#include <bpf/bpf.h>

#include "engine/kernel/state.h"

struct removal {
	const struct bpf_map *map;
	bool by_type; /* its keys are types, not addresses */
	bool has_counts;
	uint32_t image;
	struct rc_span extent;
};

bool kernel_key_in(const struct rc_count_key *key, struct rc_span extent)
{
	return rc_span_has(extent, key->type) || rc_span_has(extent, key->detail);
}

static bool is_removed(const struct removal *removal, const void *key)
{
	const struct rc_count_key *type = key;
	const struct rc_visit_key *place = key;

	if (removal->by_type)
		return type->image == removal->image && kernel_key_in(type, removal->extent);
	return place->image == removal->image && rc_span_has(removal->extent, place->address);
}

static void free_hot_slot(const struct kernel_engine *engine, uint32_t slot)
{
	RC_AUTO_FREE struct rc_counts *zeros =
		rc_calloc(libbpf_num_possible_cpus(), sizeof(*zeros));

	if (!bpf_map_update_elem(bpf_map__fd(engine->bpf->maps.hot_slots), &slot, zeros, BPF_ANY))
		engine->bpf->bss->hot_slot_taken[slot] = 0;
}

static void forget_entry(struct kernel_engine *engine, const void *key, const void *value,
			 void *context)
{
	const struct removal *removal = context;
	const struct rc_count_value *counts = removal->has_counts ? value : NULL;

	if (!is_removed(removal, key))
		return;
	if (!bpf_map_delete_elem(bpf_map__fd(removal->map), key) &&
	    removal->map == engine->bpf->maps.traffic)
		__atomic_fetch_sub(&engine->bpf->bss->traffic_entries, 1, __ATOMIC_RELAXED);
	if (counts && counts->hot_slot)
		free_hot_slot(engine, counts->hot_slot);
}

static void forget_extent(struct kernel_engine *engine, const struct probed_image *probed,
			  struct rc_span extent)
{
	struct removal maps[] = {
		{ engine->bpf->maps.types, true, true, probed->id, extent },
		{ engine->bpf->maps.traffic, true, true, probed->id, extent },
		{ engine->bpf->maps.type_filters, true, false, probed->id, extent },
		{ engine->bpf->maps.visited, false, false, probed->id, extent },
		{ engine->bpf->maps.instructions, false, false, probed->id, extent },
	};

	for (size_t i = 0; i < RC_LENGTH(maps); i++)
		kernel_visit_map(engine, maps[i].map, forget_entry, &maps[i]);
}

void kernel_forget(struct kernel_engine *engine, const struct probed_image *probed)
{
	forget_extent(engine, probed, (struct rc_span){ 0, UINT64_MAX });
}

static bool is_mapped_elsewhere(const struct rc_image *image, const struct rc_module *module)
{
	for (size_t i = 0; i < image->module_count; i++)
		if (!image->modules[i]->unmapped && rc_modules_same_file(image->modules[i], module))
			return true;
	return false;
}

/*
 * Types elsewhere, such as an array of the module's, can change their meaning too. Their entries
 * stay, as other threads may be adding to them, and only lose their names.
 */
void kernel_unload(struct rc_engine *base, struct rc_image *image, const struct rc_module *module)
{
	struct kernel_engine *engine = kernel_state(base);
	struct probed_image *probed = kernel_find_probed(engine, image);
	struct rc_span extent = rc_module_extent(module);
	bool had_types = rc_runtime_types_in(module) || rc_runtime_in(module);

	if (!probed || !probed->has_counted)
		return;
	kernel_flush_events(engine);
	/* The file may be written anew before it is loaded again. */
	if (!is_mapped_elsewhere(image, module))
		rc_links_close_file(&probed->counting, module);
	kernel_collect_all(engine);
	kernel_unload_rules(engine, probed, extent);
	for (uint32_t i = 0; i < probed->counters.count; i++) {
		struct counter *counter = rc_index_at(&probed->counters, i);

		counter->type = NULL;
		if (kernel_key_in(&counter->key.type, extent)) {
			counter->reported = (struct rc_counts){ 0 };
			had_types = true;
		}
	}
	/* Going through the maps takes milliseconds, and most libraries have nothing there. */
	if (had_types)
		forget_extent(engine, probed, extent);
	rc_namer_forget(&probed->namer, module);
	kernel_reset_filters(engine, probed, extent);
	probed->modules_anchored = 0;
	engine->has_unloaded |= had_types;
}
