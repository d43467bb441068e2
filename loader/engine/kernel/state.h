/* The state of the engines that count in BPF maps: uprobes and the sampler. */
#pragma once

#include "count.h"
#include "count.skel.h"

#include "base/buffer.h"
#include "engine/kernel/event_queue.h"
#include "engine/kernel/links.h"
#include "engine/meter.h"
#include "engine/naming.h"
#include "stack/rule_table.h"

/* An entry of the kernel's map of types, whose path is zero, or of its map of traffic. */
struct counter {
	struct rc_traffic_key key;
	struct rc_counts reported; /* already added to the profile */
	struct rc_type *type;	   /* null after an unload, until it is named again */
	uint32_t stack;
};

/* A set of unwind rules. Images with the same files at the same addresses share one. */
struct rule_space {
	uint64_t signature; /* of those */
	uint32_t users;
};

struct probed_image {
	uint32_t id;
	struct rc_namer namer;
	struct rc_links counting;
	bool has_counted;
	uint32_t anchored;	 /* a bit for each runtime whose anchors the probes need */
	size_t modules_anchored; /* that those come from */
	struct rule_space *rule_space;
	struct rc_index counters;
	struct rc_index paths;	/* by a stack's hash */
	struct rc_index causes; /* of CPU time, by address */
	uint64_t vdso;
};

struct kernel_engine {
	struct rc_engine base;
	struct rc_profile *profile;
	struct rc_engine_options options;
	bool multi;
	bool stopped;
	struct count_bpf *bpf;
	struct ring_buffer *captured;
	struct rc_meter meter;
	struct rc_rule_table rules;
	struct rule_space rule_spaces[RC_MAX_IMAGES + 1]; /* by number; the first is unused */
	uint64_t traffic_seen;
	struct clock *clocks; /* the sampler's perf events */
	size_t clock_count;
	double next_jitter;
	struct rc_buffer samples; /* received, and not yet charged */
	uint64_t samples_lost;
	struct probed_image *images[RC_MAX_IMAGES]; /* at id % RC_MAX_IMAGES */
	uint32_t last_id;
	size_t place_count; /* in the probes' table, after the unused first */
	bool point_used[RC_MAX_POINTS];
	struct rc_point_stats reported[RC_MAX_POINTS];
	uint64_t types_named;
	bool has_unloaded; /* a library with types; so an old entry may need a new name */
	double next_naming;

	const struct rc_event_sink *sink; /* null if only counts are wanted; the rest is for it */
	struct event_queue queue;
	const volatile __u64 *loss_slots;
	struct rc_index type_filters;
	uint64_t events_received;
	uint64_t events_lost; /* when the filters were last read */
};

/* Points are numbered through all runtimes' tables. */
size_t kernel_point_index(size_t runtime, size_t entry);

/* Loads an engine's programs. If it fails, the engine is closed. */
typedef struct rc_error *kernel_start(struct kernel_engine *engine);

RC_MUST_CHECK struct rc_error *kernel_open(const struct rc_engine_ops *ops, kernel_start *start,
					   const struct rc_engine_options *options,
					   struct rc_profile *profile, struct rc_engine **result);
struct kernel_engine *kernel_state(struct rc_engine *engine);
/* Finds or adds. */
RC_MUST_CHECK struct rc_error *kernel_add_image(struct kernel_engine *engine,
						struct rc_image *image,
						struct probed_image **probed);
struct probed_image *kernel_find_image(const struct kernel_engine *engine, uint32_t id);
void kernel_open_gate(struct kernel_engine *engine, struct probed_image *probed,
		      const struct rc_runtime_copy *copies, size_t count);
struct probed_image *kernel_find_probed(const struct kernel_engine *engine,
					const struct rc_image *image);
void kernel_unload(struct rc_engine *base, struct rc_image *image, const struct rc_module *module);
void kernel_resume(struct rc_engine *base);
void kernel_detach(struct rc_engine *base, struct rc_image *image);
void kernel_sync(struct rc_engine *base, enum rc_sync depth);
void kernel_stop(struct rc_engine *base);
void kernel_close(struct rc_engine *base);

RC_MUST_CHECK struct rc_error *kernel_load_uprobes(struct kernel_engine *engine);
RC_MUST_CHECK struct rc_error *kernel_load_sampler(struct kernel_engine *engine);

/* The uprobe engine's. */
RC_MUST_CHECK struct rc_error *uprobe_attach(struct rc_engine *base, struct rc_image *image,
					     const struct rc_runtime_copy *copies, size_t count);
/* Has the time that is spent at the sites count as the probes' cost. */
void uprobe_meter_sites(struct kernel_engine *engine, const struct probed_image *probed,
			const struct rc_module *module, const struct rc_site *sites, size_t count);
/* Measures what a probe adds to a call, on a function of our own. */
RC_MUST_CHECK struct rc_error *uprobe_calibrate(struct kernel_engine *engine, double *seconds);

int kernel_store_captured(void *engine, void *record, size_t size);
void kernel_collect_calls(struct kernel_engine *engine);
void kernel_collect_samples(struct kernel_engine *engine);
void kernel_start_samples(struct probed_image *probed);
void kernel_charge_samples(struct kernel_engine *engine);
void kernel_collect_types(struct kernel_engine *engine);
/* The same, and then the counts by site or stack. */
void kernel_collect_all(struct kernel_engine *engine);
typedef void visit_entry(struct kernel_engine *engine, const void *key, const void *value,
			 void *context);
void kernel_visit_map(struct kernel_engine *engine, const struct bpf_map *map, visit_entry *visit,
		      void *context);
/* Finds or adds, and names what is new. */
struct counter *kernel_counter(struct kernel_engine *engine, struct probed_image *probed,
			       const struct rc_traffic_key *key, bool by_path);
/* Frees the image's entries in the kernel's maps. */
void kernel_forget(struct kernel_engine *engine, const struct probed_image *probed);
/* Whether an unload of those addresses frees the type's. */
bool kernel_key_in(const struct rc_count_key *key, struct rc_span extent);

/* These do nothing unless sites or stacks are wanted. The first comes before loading. */
void kernel_size_paths(const struct kernel_engine *engine);
RC_MUST_CHECK struct rc_error *kernel_open_paths(struct kernel_engine *engine);
void kernel_close_paths(const struct kernel_engine *engine);
void kernel_start_paths(struct probed_image *probed);
void kernel_update_rules(struct kernel_engine *engine, struct probed_image *probed);
void kernel_unload_rules(struct kernel_engine *engine, struct probed_image *probed,
			 struct rc_span extent);
void kernel_release_rules(struct kernel_engine *engine, struct probed_image *probed);
uint32_t kernel_stack_of(struct kernel_engine *engine, struct probed_image *probed,
			 const struct rc_traffic_key *key);

static inline bool kernel_wants(const struct kernel_engine *engine, const struct rc_type *type)
{
	return !engine->sink || engine->sink->wants_type(engine->profile, type);
}

/* These do nothing without a sink. The first comes before loading. */
void kernel_size_events(const struct kernel_engine *engine, bool may_fault);
RC_MUST_CHECK struct rc_error *kernel_open_events(struct kernel_engine *engine);
void kernel_close_events(struct kernel_engine *engine);
/* Probes the places where the copy's allocators have the new object's address. */
RC_MUST_CHECK struct rc_error *kernel_attach_alloc_exits(struct kernel_engine *engine,
							 struct probed_image *probed,
							 const struct rc_runtime_copy *copy);
struct event_batch kernel_take_events(struct kernel_engine *engine);
/* Frees the batch. */
void kernel_deliver_events(struct kernel_engine *engine, struct event_batch batch);
/* Delivers every event that has been sent so far. */
void kernel_flush_events(struct kernel_engine *engine);
/* After an unload, the image's keys may stand for other types. */
void kernel_reset_filters(struct kernel_engine *engine, const struct probed_image *probed,
			  struct rc_span unloaded);
void kernel_end_events(struct kernel_engine *engine, const struct probed_image *probed);
void kernel_stop_events(struct kernel_engine *engine);
