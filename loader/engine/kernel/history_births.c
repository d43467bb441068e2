/* An allocator is probed a second time on its way out, where the new object has an address. */
#include "engine/kernel/history_state.h"
#include "target/exits.h"

#define MAX_FUNCTION_BYTES 65536

struct rc_error *history_attach_births(struct kernel_engine *engine, struct probed_image *probed,
				       const struct rc_runtime_copy *copy)
{
	const struct rc_runtime_ops *ops = rc_runtimes[copy->runtime];
	RC_AUTO_FREE uint8_t *code = rc_calloc(MAX_FUNCTION_BYTES, 1);
	RC_AUTO_FREE struct rc_site *sites = NULL;
	size_t site_count = 0;

	for (size_t entry = 0; entry < ops->entry_count; entry++) {
		const struct rc_point *point = &ops->entries[entry].point;
		struct rc_function function = copy->located.functions[entry];

		if (!function.address || !(point->events & RC_EVENT_BIT(RC_ALLOC)) ||
		    point->born_in_argument)
			continue;

		size_t size =
			rc_module_read(copy->module, function.address, code,
				       function.size <= MAX_FUNCTION_BYTES ? function.size : 0);
		RC_AUTO_FREE uint64_t *exits = NULL;
		size_t count = rc_list_exits(code, size, function.address, &exits);

		if (!count)
			rc_profile_warn(
				engine->profile,
				"cannot find where %s returns, so its objects are missing, or "
				"pass for older than the attach",
				ops->entries[entry].symbol);
		for (size_t i = 0; i < count; i++)
			RC_PUSH(sites, site_count, (struct rc_site){ exits[i], 0 });
	}
	return site_count
		       ? rc_links_attach(&probed->counting, engine->bpf->progs.see_birth,
					 probed->namer.image->pid, copy->module, sites, site_count)
		       : NULL;
}
