/* An allocator is probed a second time on its way out, where the new object has an address. */
#include "engine/kernel/state.h"
#include "target/exits.h"

struct site_list {
	struct rc_site *sites;
	size_t count;
};

/* Allocators can share a callee. */
static void add_site(struct site_list *list, uint64_t address, uint64_t callers)
{
	size_t i = 0;

	while (i < list->count && list->sites[i].address != address)
		i++;
	if (i == list->count)
		RC_PUSH(list->sites, list->count, (struct rc_site){ address, 0 });
	list->sites[i].cookie |= callers;
}

static void add_exits(struct kernel_engine *engine, const struct probed_image *probed,
		      const struct rc_runtime_copy *copy, size_t entry, struct site_list *list)
{
	struct rc_function function = copy->located.functions[entry];
	struct rc_binary *binary =
		rc_binary_of(probed->namer.binaries, probed->namer.image->pid, copy->module);

	/* What was found without symbols has no size. */
	if (binary && !function.size &&
	    rc_binary_function_at(binary, function.address).address == function.address)
		function = rc_binary_function_at(binary, function.address);

	uint64_t early = binary ? rc_find_early_exit(binary, function) : 0;
	RC_AUTO_FREE uint64_t *exits = NULL;
	size_t count = early ? 0 : rc_list_exits(copy->module, function, &exits);

	if (early)
		add_site(list, early, RC_POINT_BIT(kernel_point_index(copy->runtime, entry)));
	for (size_t i = 0; i < count; i++)
		add_site(list, exits[i], 0);
	if (!early && !count)
		rc_profile_warn_of_gap(
			engine->profile,
			"cannot find where %s returns, so its objects are missing, or pass "
			"for older than the attach",
			rc_runtimes[copy->runtime]->entries[entry].symbol);
}

struct rc_error *kernel_attach_alloc_exits(struct kernel_engine *engine,
					   struct probed_image *probed,
					   const struct rc_runtime_copy *copy)
{
	const struct rc_runtime_ops *ops = rc_runtimes[copy->runtime];
	struct site_list list = { 0 };

	for (size_t entry = 0; engine->sink && entry < ops->entry_count; entry++) {
		const struct rc_point *point = &ops->entries[entry].point;

		if (copy->located.functions[entry].address && (point->events & RC_ALLOCS) &&
		    !point->born_in_argument)
			add_exits(engine, probed, copy, entry, &list);
	}

	RC_AUTO_FREE struct rc_site *sites = list.sites;

	uprobe_meter_sites(engine, probed, copy->module, sites, list.count);
	return sites ? rc_links_attach(&probed->counting, engine->bpf->progs.finish_alloc,
				       probed->namer.image->pid, copy->module, sites, list.count)
		     : NULL;
}
