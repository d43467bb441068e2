/* The uprobe engine: which probes are on which process. */
#include "engine/kernel/uprobe.h"

#include <string.h>

#include "cpu.h"
#include "engine/kernel/state.h"
#include "target/arch.h"
#include "target/process.h"

/* A timer that expires during a trap is noticed in the first instructions after it. */
#define TRAP_BYTES 16

/* The inline engine may have a jump in the function. It leaves the first instruction alone. */
static uint64_t probe_address(const struct rc_image *image, const struct rc_module *module,
			      struct rc_function function, unsigned argument)
{
	size_t size = function.size <= RC_LARGEST_PROBED ? function.size : 0;
	RC_AUTO_FREE uint8_t *code = rc_calloc(size, 1);
	RC_AUTO_FREE uint8_t *live = rc_calloc(size, 1);

	size = rc_module_read(module, function.address, code, size);

	size_t offset = rc_arch_cheapest_probe(code, size, argument);

	if (offset && (pread(image->memory_fd, live, offset + 1,
			     (off_t)(module->bias + function.address)) < 0 ||
		       memcmp(live, code, offset) != 0 ||
		       (live[offset] != code[offset] && live[offset] != rc_arch_breakpoint)))
		offset = 0;
	return function.address + offset;
}

static bool is_same_place(const struct rc_place *left, const struct rc_place *right)
{
	return !memcmp(&left->rule, &right->rule, sizeof(left->rule)) &&
	       left->holder == right->holder && left->offset == right->offset &&
	       !memcmp(&left->swap, &right->swap, sizeof(left->swap));
}

/* Adds it to the site's cookie. Processes with the same build of a runtime share their places. */
static struct rc_error *set_place(struct kernel_engine *engine, struct rc_site *site,
				  const struct rc_place *place)
{
	struct rc_place *places = engine->bpf->bss->places;
	size_t index = 1;

	while (index <= engine->place_count && !is_same_place(&places[index], place))
		index++;
	if (index == RC_MAX_PLACES)
		return rc_error_new(0, "trace fewer programs at once",
				    "the targets have too many different builds of a runtime");
	if (index > engine->place_count)
		places[++engine->place_count] = *place;
	site->cookie |= RC_COOKIE_PLACE(index);
	return NULL;
}

/* No jump replaces a function's first instruction, so that is the place for a handover. */
static struct rc_error *entry_site(struct kernel_engine *engine, const struct probed_image *probed,
				   const struct rc_runtime_copy *copy, size_t entry,
				   bool for_handover, struct rc_site *site)
{
	unsigned argument = rc_runtimes[copy->runtime]->entries[entry].point.argument;
	struct rc_function function = copy->located.functions[entry];
	struct rc_place place = { RC_ENTRY_RULE, .holder = rc_arch_argument_register(argument) };

	site->address =
		for_handover ? function.address
			     : probe_address(probed->namer.image, copy->module, function, argument);
	site->cookie = RC_COOKIE(probed->id, kernel_point_index(copy->runtime, entry));
	return argument ? set_place(engine, site, &place) : NULL;
}

static struct rc_error *inner_site(struct kernel_engine *engine, const struct probed_image *probed,
				   size_t runtime, const struct rc_inner_point *inner,
				   struct rc_site *site)
{
	site->address = inner->probed;
	site->cookie = RC_COOKIE(probed->id, kernel_point_index(runtime, inner->entry));
	return set_place(
		engine, site,
		&(struct rc_place){ inner->rule, inner->holder, inner->offset, inner->swap });
}

void uprobe_meter_sites(struct kernel_engine *engine, const struct probed_image *probed,
			const struct rc_module *module, const struct rc_site *sites, size_t count)
{
	for (size_t i = 0; i < count; i++)
		rc_meter_add(&engine->meter, probed->namer.image, module->bias + sites[i].address,
			     TRAP_BYTES);
}

static struct rc_error *attach_copy(struct kernel_engine *engine, struct probed_image *probed,
				    const struct rc_runtime_copy *copy, bool for_handover)
{
	size_t entries = rc_runtimes[copy->runtime]->entry_count;
	RC_AUTO_FREE struct rc_site *sites =
		rc_calloc(entries + copy->located.inner_count + 1, sizeof(*sites));
	uint64_t first_code =
		probed->namer.image->followed ? 0 : rc_module_first_code(copy->module);
	size_t count = 0;

	for (size_t entry = 0; entry < entries; entry++) {
		size_t index = kernel_point_index(copy->runtime, entry);
		struct rc_function function = copy->located.functions[entry];

		if (!function.address)
			continue;
		if (!rc_runtimes[copy->runtime]->entries[entry].point.inner)
			RC_TRY(entry_site(engine, probed, copy, entry, for_handover,
					  &sites[count++]));
		engine->point_used[index] = true;
	}
	for (size_t i = 0; i < copy->located.inner_count; i++)
		RC_TRY(inner_site(engine, probed, copy->runtime, &copy->located.inner[i],
				  &sites[count++]));
	rc_engine_list_entry_points(engine->profile, copy);
	uprobe_meter_sites(engine, probed, copy->module, sites, count);
	if (first_code)
		sites[count++] =
			(struct rc_site){ first_code, RC_COOKIE(probed->id, RC_EXEC_POINT) };
	return rc_links_attach(&probed->counting, engine->bpf->progs.count_call,
			       probed->namer.image->pid, copy->module, sites, count);
}

static struct rc_exec_id read_exec_id(const struct rc_image *image)
{
	struct rc_exec_id exec_id = { .address = rc_process_auxiliary(image->pid, AT_RANDOM) };

	return pread(image->memory_fd, &exec_id.value, sizeof(exec_id.value),
		     (off_t)exec_id.address) == sizeof(exec_id.value)
		       ? exec_id
		       : (struct rc_exec_id){ 0 };
}

static struct rc_error *attach(struct rc_engine *base, struct rc_image *image,
			       const struct rc_runtime_copy *copies, size_t count,
			       bool for_handover)
{
	struct kernel_engine *engine = kernel_state(base);
	struct probed_image *probed;

	RC_TRY(kernel_add_image(engine, image, &probed));
	engine->bpf->bss->exec_ids[probed->id % RC_MAX_IMAGES] = read_exec_id(image);
	for (size_t i = 0; i < count; i++) {
		RC_TRY(kernel_attach_alloc_exits(engine, probed, &copies[i]));
		RC_TRY(attach_copy(engine, probed, &copies[i], for_handover));
	}
	/* Probes go in one by one. Without the gate, the first ones would count for longer. */
	kernel_open_gate(engine, probed, copies, count);
	return NULL;
}

struct rc_error *uprobe_attach(struct rc_engine *base, struct rc_image *image,
			       const struct rc_runtime_copy *copies, size_t count)
{
	return attach(base, image, copies, count, false);
}

struct rc_error *uprobe_attach_for_handover(struct rc_engine *base, struct rc_image *image,
					    const struct rc_runtime_copy *copies, size_t count)
{
	return attach(base, image, copies, count, true);
}

static struct rc_error *start(struct kernel_engine *engine)
{
	double seconds;

	RC_TRY(kernel_load_uprobes(engine) ?: uprobe_calibrate(engine, &seconds));
	rc_meter_init(&engine->meter, engine->profile, seconds);
	return kernel_open_events(engine);
}

static struct rc_error *open_engine(const struct rc_engine_options *options,
				    struct rc_profile *profile, struct rc_engine **result)
{
	return kernel_open(&rc_uprobe_ops, start, options, profile, result);
}

const struct rc_engine_ops rc_uprobe_ops = {
	.name = "uprobe",
	.deepest = RC_STACKS,
	.sends_events = true,
	.cheaper = "--engine inline counts the same for far less; `rcprobe sample` shows where the "
		   "time goes for next to nothing.",
	.open = open_engine,
	.close = kernel_close,
	.attach = uprobe_attach,
	.resume = kernel_resume,
	.unload = kernel_unload,
	.detach = kernel_detach,
	.sync = kernel_sync,
	.stop = kernel_stop,
};
