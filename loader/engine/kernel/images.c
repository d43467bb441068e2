/* What all BPF engines do with an image: give it an id and a gate, keep up with it, let it go. */
#include <bpf/bpf.h>

#include "base/clock.h"
#include "engine/kernel/state.h"

/* While new types keep coming, naming them takes at most one part in this many of our time. */
#define NAMING_DUTY 2
/* Each takes some tens of milliseconds, and the report waits. */
#define MAX_LINKS_AWAITED 4

struct kernel_engine *kernel_state(struct rc_engine *engine)
{
	return (struct kernel_engine *)engine;
}

static volatile uint32_t *gate_of(const struct kernel_engine *engine,
				  const struct probed_image *probed)
{
	return &engine->bpf->bss->gates[probed->id % RC_MAX_IMAGES];
}

struct probed_image *kernel_find_probed(const struct kernel_engine *engine,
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

struct rc_error *kernel_add_image(struct kernel_engine *engine, struct rc_image *image,
				  struct probed_image **probed)
{
	*probed = kernel_find_probed(engine, image);
	for (size_t tried = 0; !*probed && tried < RC_MAX_IMAGES; tried++) {
		uint32_t id = ++engine->last_id;

		if (engine->images[id % RC_MAX_IMAGES])
			continue;
		*probed = engine->images[id % RC_MAX_IMAGES] = rc_calloc(1, sizeof(**probed));
		(*probed)->id = id;
		(*probed)->namer = rc_namer_for(image, &engine->options, engine->profile,
						&engine->base.binaries);
		(*probed)->counters = RC_INDEX_OF(struct counter);
		kernel_start_paths(*probed);
		(*probed)->namer.catch_up = catch_up;
		(*probed)->namer.context = engine->captured;
	}
	if (*probed)
		return NULL;
	return rc_error_new(0, "narrow them down with --exe",
			    "cannot follow more than %d processes at once", RC_MAX_IMAGES);
}

/* A runtime can be mapped before the library that has its names. */
static void update_anchors(const struct kernel_engine *engine, struct probed_image *probed)
{
	if (!probed->anchored || probed->modules_anchored == probed->namer.image->module_count)
		return;
	rc_namer_find_anchors(&probed->namer);
	probed->modules_anchored = probed->namer.image->module_count;
	for (uint32_t runtime = 0; runtime < rc_runtime_count; runtime++)
		if (probed->anchored & 1U << runtime)
			bpf_map_update_elem(bpf_map__fd(engine->bpf->maps.anchors),
					    &(struct rc_anchors_key){ probed->id, runtime },
					    &probed->namer.anchors[runtime], BPF_ANY);
}

static void forget_anchors(const struct kernel_engine *engine, const struct probed_image *probed)
{
	for (uint32_t runtime = 0; runtime < rc_runtime_count; runtime++)
		if (probed->anchored & 1U << runtime)
			bpf_map_delete_elem(bpf_map__fd(engine->bpf->maps.anchors),
					    &(struct rc_anchors_key){ probed->id, runtime });
}

static void keep_links(const struct kernel_engine *engine, struct probed_image *probed)
{
	const struct rc_image *image = probed->namer.image;
	bool intact = rc_links_keep(&probed->counting, image);

	if (!intact && probed->has_counted)
		rc_profile_warn_of_gap(engine->profile,
				       "the main thread of process %d has exited, and calls were "
				       "missed while its probes moved to another",
				       image->pid);
}

void kernel_open_gate(struct kernel_engine *engine, struct probed_image *probed,
		      const struct rc_runtime_copy *copies, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (rc_runtimes[copies[i].runtime]->find_anchors)
			probed->anchored |= 1U << copies[i].runtime;
	probed->modules_anchored = 0;
	update_anchors(engine, probed);
	kernel_update_rules(engine, probed);
	keep_links(engine, probed);
	probed->has_counted = true;
	if (!engine->base.paused)
		*gate_of(engine, probed) = probed->id;
}

void kernel_resume(struct rc_engine *base)
{
	struct kernel_engine *engine = kernel_state(base);

	base->paused = false;
	for (size_t i = 0; i < RC_MAX_IMAGES; i++)
		if (engine->images[i] && engine->images[i]->has_counted)
			*gate_of(engine, engine->images[i]) = engine->images[i]->id;
}

void kernel_detach(struct rc_engine *base, struct rc_image *image)
{
	struct kernel_engine *engine = kernel_state(base);
	struct probed_image *probed = kernel_find_probed(engine, image);

	if (!probed)
		return;
	if (probed->has_counted)
		kernel_end_events(engine, probed);
	*gate_of(engine, probed) = 0;
	rc_links_close_in_background(&probed->counting);
	if (probed->has_counted && !engine->stopped) {
		if (!base->ops->samples)
			kernel_collect_calls(engine);
		kernel_collect_all(engine);
		kernel_forget(engine, probed);
	}
	rc_meter_remove(&engine->meter, image, RC_ALL_RANGES);
	forget_anchors(engine, probed);
	rc_index_clear(&probed->counters);
	rc_index_clear(&probed->paths);
	rc_index_clear(&probed->causes);
	if (!engine->stopped)
		kernel_release_rules(engine, probed);
	engine->images[probed->id % RC_MAX_IMAGES] = NULL;
	rc_namer_destroy(&probed->namer);
	free(probed);
}

/* A process that was only just starting can pass for an exec, if its exec id was unreadable. */
static void reopen_stale_gates(const struct kernel_engine *engine)
{
	for (size_t i = 0; i < RC_MAX_IMAGES; i++) {
		const struct probed_image *probed = engine->images[i];

		if (probed && (*gate_of(engine, probed) & RC_GATE_STALE) &&
		    rc_image_alive(probed->namer.image))
			*gate_of(engine, probed) = probed->id;
	}
}

/* A new path may lead through a new library, which needs rules, and must be open to be named. */
static void keep_up_with_paths(struct kernel_engine *engine)
{
	bool new_paths = engine->traffic_seen != engine->bpf->bss->traffic_entries;

	engine->traffic_seen = engine->bpf->bss->traffic_entries;
	for (size_t i = 0; engine->options.depth && i < RC_MAX_IMAGES; i++) {
		struct probed_image *probed = engine->images[i];

		if (!probed || !probed->has_counted)
			continue;
		if (new_paths)
			rc_error_free(rc_image_refresh(probed->namer.image));
		kernel_update_rules(engine, probed);
	}
}

void kernel_sync(struct rc_engine *base, enum rc_sync depth)
{
	struct kernel_engine *engine = kernel_state(base);
	/* Taken first, so that their stacks and libraries are known when they are delivered. */
	struct event_batch events = kernel_take_events(engine);
	bool new_types = engine->bpf->bss->types_seen != engine->types_named;
	double start = rc_now();

	ring_buffer__consume(engine->captured);
	reopen_stale_gates(engine);
	keep_up_with_paths(engine);
	for (size_t i = 0; i < RC_MAX_IMAGES; i++) {
		if (engine->images[i]) {
			update_anchors(engine, engine->images[i]);
			keep_links(engine, engine->images[i]);
		}
	}
	if (base->ops->samples)
		kernel_collect_samples(engine);
	else
		kernel_collect_calls(engine);
	if (depth == RC_SYNC_COUNTS || (depth == RC_SYNC_NAMES && engine->has_unloaded)) {
		kernel_collect_all(engine);
	} else if (new_types && (depth == RC_SYNC_NAMES || start >= engine->next_naming)) {
		kernel_collect_types(engine);
		engine->next_naming = start + NAMING_DUTY * (rc_now() - start);
	}
	kernel_deliver_events(engine, events);
}

void kernel_stop(struct rc_engine *base)
{
	struct kernel_engine *engine = kernel_state(base);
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
	kernel_sync(base, RC_SYNC_COUNTS);
	engine->stopped = true;
	kernel_stop_events(engine);
}

void kernel_close(struct rc_engine *base)
{
	struct kernel_engine *engine = kernel_state(base);

	kernel_close_events(engine);
	rc_meter_destroy(&engine->meter);
	kernel_close_paths(engine);
	rc_binaries_destroy(&base->binaries);
	ring_buffer__free(engine->captured);
	count_bpf__destroy(engine->bpf);
	free(engine);
}

struct rc_error *kernel_open(const struct rc_engine_ops *ops, kernel_start *start,
			     const struct rc_engine_options *options, struct rc_profile *profile,
			     struct rc_engine **result)
{
	struct kernel_engine *engine = rc_calloc(1, sizeof(*engine));

	engine->base.ops = ops;
	engine->profile = profile;
	engine->options = *options;
	engine->sink = options->analysis ? options->analysis->sink : NULL;

	struct rc_error *error = start(engine);

	if (error)
		ops->close(&engine->base);
	*result = error ? NULL : &engine->base;
	return error;
}
