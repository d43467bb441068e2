/* The uprobe engine: which probes are on which process, and when their gates open and close. */
#include "engine/kernel/uprobe.h"

#include <string.h>

#include "base/clock.h"
#include "engine/kernel/state.h"
#include "target/arch.h"

#define MAX_FUNCTION_BYTES 65536
/* While new types keep coming, naming them takes at most one part in this many of our time. */
#define NAMING_DUTY 5
/* Each takes some tens of milliseconds, and the report waits. */
#define MAX_LINKS_AWAITED 4

static struct kernel_engine *state_of(struct rc_engine *engine)
{
	return (struct kernel_engine *)engine;
}

static volatile uint32_t *gate_of(const struct kernel_engine *engine,
				  const struct probed_image *probed)
{
	return &engine->bpf->bss->gates[probed->id % RC_MAX_IMAGES];
}

static struct probed_image *find_probed(const struct kernel_engine *engine,
					const struct rc_image *image)
{
	for (size_t i = 0; i < RC_MAX_IMAGES; i++)
		if (engine->images[i] && engine->images[i]->namer.image == image)
			return engine->images[i];
	return NULL;
}

static bool catch_up(void *ring)
{
	return ring_buffer__consume(ring) > 0;
}

static struct rc_error *enrol(struct kernel_engine *engine, struct rc_image *image,
			      struct probed_image **probed)
{
	*probed = find_probed(engine, image);
	for (size_t tried = 0; !*probed && tried < RC_MAX_IMAGES; tried++) {
		uint32_t id = ++engine->last_id;

		if (engine->images[id % RC_MAX_IMAGES])
			continue;
		*probed = engine->images[id % RC_MAX_IMAGES] = rc_calloc(1, sizeof(**probed));
		(*probed)->id = id;
		(*probed)->namer =
			(struct rc_namer){ image, RC_NAMING_EFFORT(engine->options.max_types),
					   false, catch_up, engine->captured };
	}
	if (*probed)
		return NULL;
	return rc_error_new(0, "narrow them down with --exe",
			    "cannot follow more than %d processes at once", RC_MAX_IMAGES);
}

/* The inline engine may have a jump in the function. It leaves the first instruction alone. */
static uint64_t probe_address(const struct rc_image *image, const struct rc_module *module,
			      struct rc_function function)
{
	size_t size = function.size <= MAX_FUNCTION_BYTES ? function.size : 0;
	RC_AUTO_FREE uint8_t *code = rc_calloc(size, 1);
	RC_AUTO_FREE uint8_t *live = rc_calloc(size, 1);

	size = rc_module_read(module, function.address, code, size);

	size_t offset = rc_arch_cheapest_probe(code, size);

	if (offset &&
	    (pread(image->memory_fd, live, offset, (off_t)(module->bias + function.address)) < 0 ||
	     memcmp(live, code, offset) != 0))
		offset = 0;
	return function.address + offset;
}

static struct rc_error *attach_copy(struct kernel_engine *engine, struct probed_image *probed,
				    const struct rc_runtime_copy *copy)
{
	size_t entries = rc_runtimes[copy->runtime]->entry_count;
	RC_AUTO_FREE struct rc_site *sites = rc_calloc(entries + 1, sizeof(*sites));
	uint64_t first_code =
		probed->namer.image->followed ? 0 : rc_module_first_code(copy->module);
	size_t count = 0;

	for (size_t entry = 0; entry < entries; entry++) {
		size_t index = kernel_point_index(copy->runtime, entry);
		struct rc_function function = copy->located.functions[entry];

		if (!function.address)
			continue;
		sites[count++] = (struct rc_site){ probe_address(probed->namer.image, copy->module,
								 function),
						   RC_COOKIE(probed->id, index) };
		engine->point_used[index] = true;
	}
	rc_engine_list_entry_points(engine->profile, copy);
	if (first_code)
		sites[count++] =
			(struct rc_site){ first_code, RC_COOKIE(probed->id, RC_EXEC_POINT) };
	return rc_links_attach(&probed->counting, engine->bpf->progs.count_call,
			       probed->namer.image->pid, copy->module, sites, count);
}

static struct rc_error *attach(struct rc_engine *base, struct rc_image *image,
			       const struct rc_runtime_copy *copies, size_t count)
{
	struct kernel_engine *engine = state_of(base);
	struct probed_image *probed;

	RC_TRY(enrol(engine, image, &probed));
	for (size_t i = 0; i < count; i++)
		RC_TRY(attach_copy(engine, probed, &copies[i]));
	/* Probes go in one by one. Without the gate, the first ones would count for longer. */
	probed->has_counted = true;
	*gate_of(engine, probed) = probed->id;
	return NULL;
}

static struct rc_error *hold_at(struct rc_engine *base, struct rc_image *image,
				const struct rc_module *module, struct rc_function hook)
{
	struct kernel_engine *engine = state_of(base);
	struct probed_image *probed;

	RC_TRY(enrol(engine, image, &probed));
	return rc_links_attach(&probed->holding, engine->bpf->progs.hold_loader, image->pid, module,
			       &(struct rc_site){ hook.address, 0 }, 1);
}

static void detach(struct rc_engine *base, struct rc_image *image)
{
	struct kernel_engine *engine = state_of(base);
	struct probed_image *probed = find_probed(engine, image);

	if (!probed)
		return;
	*gate_of(engine, probed) = 0;
	rc_links_close_in_background(&probed->counting);
	rc_links_close_in_background(&probed->holding);
	if (probed->has_counted && !engine->stopped) {
		kernel_collect_types(engine);
		kernel_forget(engine, probed);
	}
	RC_HASH_DESTROY(probed->tallies, free);
	engine->images[probed->id % RC_MAX_IMAGES] = NULL;
	free(probed);
}

/* RC_EXEC_POINT also fires in a process that was only just starting when we attached. */
static void reopen_false_alarms(const struct kernel_engine *engine)
{
	for (size_t i = 0; i < RC_MAX_IMAGES; i++) {
		const struct probed_image *probed = engine->images[i];

		if (probed && (*gate_of(engine, probed) & RC_GATE_STALE) &&
		    rc_image_alive(probed->namer.image))
			*gate_of(engine, probed) = probed->id;
	}
}

static void sync_counts(struct rc_engine *base, enum rc_sync depth)
{
	struct kernel_engine *engine = state_of(base);
	bool new_types = engine->bpf->bss->types_seen != engine->types_named;
	double start = rc_now();

	ring_buffer__consume(engine->captured);
	reopen_false_alarms(engine);
	kernel_collect_calls(engine);
	if (depth == RC_SYNC_COUNTS ||
	    (new_types && (depth == RC_SYNC_NAMES || start >= engine->next_naming))) {
		kernel_collect_types(engine);
		engine->next_naming = start + NAMING_DUTY * (rc_now() - start);
	}
}

static void stop(struct rc_engine *base)
{
	struct kernel_engine *engine = state_of(base);
	struct rc_links all = { 0 };

	for (size_t i = 0; i < RC_MAX_IMAGES; i++) {
		if (engine->images[i]) {
			*gate_of(engine, engine->images[i]) = 0;
			rc_links_move(&all, &engine->images[i]->counting);
		}
	}
	/* Waiting lets a probe that is past its gate finish, so that calls and counts agree. */
	if (engine->multi && all.count <= MAX_LINKS_AWAITED)
		rc_links_close(&all);
	rc_links_close_in_background(&all);
	sync_counts(base, RC_SYNC_COUNTS);
	engine->stopped = true;
}

static void close_engine(struct rc_engine *base)
{
	struct kernel_engine *engine = state_of(base);

	ring_buffer__free(engine->captured);
	count_bpf__destroy(engine->bpf);
	free(engine);
}

static struct rc_error *open_engine(const struct rc_engine_options *options,
				    struct rc_profile *profile, struct rc_engine **result)
{
	struct kernel_engine *engine = rc_calloc(1, sizeof(*engine));

	engine->base.ops = &rc_uprobe_ops;
	engine->profile = profile;
	engine->options = *options;
	if (!options->verbose)
		libbpf_set_print(NULL);

	struct rc_error *error =
		kernel_load(engine) ?: uprobe_calibrate(engine, &profile->call_cost);

	if (error)
		close_engine(&engine->base);
	*result = error ? NULL : &engine->base;
	return error;
}

const struct rc_engine_ops rc_uprobe_ops = {
	.name = "uprobe",
	.open = open_engine,
	.close = close_engine,
	.attach = attach,
	.hold_at = hold_at,
	.detach = detach,
	.sync = sync_counts,
	.stop = stop,
};
