/* Freeing an image's entries in the kernel's maps, so that a run that lasts does not fill them. */
#include <bpf/bpf.h>

#include "engine/kernel/state.h"

struct forgetting {
	const struct bpf_map *map;
	size_t image_offset; /* in a key */
	bool has_counts;
	uint32_t image;
};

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
	const struct forgetting *forgetting = context;
	const struct rc_count_value *counts = forgetting->has_counts ? value : NULL;

	if (*(const uint32_t *)((const char *)key + forgetting->image_offset) != forgetting->image)
		return;
	if (!bpf_map_delete_elem(bpf_map__fd(forgetting->map), key) &&
	    forgetting->map == engine->bpf->maps.traffic)
		__atomic_fetch_sub(&engine->bpf->bss->traffic_entries, 1, __ATOMIC_RELAXED);
	if (counts && counts->hot_slot)
		free_hot_slot(engine, counts->hot_slot);
}

void kernel_forget(struct kernel_engine *engine, const struct probed_image *probed)
{
	const size_t by_type = offsetof(struct rc_count_key, image);
	const size_t by_address = offsetof(struct rc_visit_key, image);
	struct forgetting maps[] = {
		{ engine->bpf->maps.types, by_type, true, probed->id },
		{ engine->bpf->maps.traffic, by_type, true, probed->id },
		{ engine->bpf->maps.verdicts, by_type, false, probed->id },
		{ engine->bpf->maps.visited, by_address, false, probed->id },
		{ engine->bpf->maps.instructions, by_address, false, probed->id },
	};

	for (size_t i = 0; i < RC_LENGTH(maps); i++)
		kernel_visit_map(engine, maps[i].map, forget_entry, &maps[i]);
	if (probed->has_counted)
		rc_rule_table_remove(engine->rules, RC_RULE_SPACE(probed->id));
}
