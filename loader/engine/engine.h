/*
 * A way of observing calls, as one table. An engine adds its counts to the profile that it was
 * opened on, and gives single calls to the analysis's sink, if there is one.
 */
#pragma once

#include "analysis/analysis.h"
#include "runtime/runtime.h"
#include "target/image.h"

#define RC_DEFAULT_MAX_TYPES 131072
#define RC_DEFAULT_MAX_STACKS 1048576
#define RC_DEFAULT_EVENT_RING_BYTES (32U << 20)
#define RC_SMALLEST_EVENT_RING 4096U
#define RC_LARGEST_EVENT_RING (1U << 30)
/* A prime, so as not to beat with work that is itself periodic. */
#define RC_DEFAULT_FREQUENCY 997

struct rc_engine_options {
	const struct rc_analysis_ops *analysis; /* null for plain counting */
	uint32_t max_types;
	uint32_t max_stacks;
	uint32_t event_ring_bytes; /* for a sink: a power of two, or 0 for the default */
	uint64_t hook_bytes;	   /* that the inline engine maps for an analysis's own use */
	enum rc_depth depth;
	bool provenance; /* find where each type came from */
	bool inventory;	 /* list the threads, the files and the classes that they declare */
	const char *debug_directory; /* may be null */
	uint32_t frequency;	     /* samples a second */
	uint64_t every; /* for allocations: the mean distance in bytes from one stack to the next */
};

/* Each engine's state starts with this. */
struct rc_engine {
	const struct rc_engine_ops *ops;
	const char *method; /* how it attaches on this machine, for `doctor` */
	int wake_fd;	    /* readable when RC_UPKEEP should not wait for its turn */
	bool gave_up;	    /* it has said why, and the run must end */
	bool paused;	    /* an attach counts nothing until `resume` */
	struct rc_binaries binaries;
};

enum rc_sync {
	RC_UPKEEP,	/* cheap; done many times a second. Brings the calls up to date */
	RC_SYNC_NAMES,	/* also names every new type, as its process may be about to exit */
	RC_SYNC_COUNTS, /* also brings the counts of types up to date */
};

struct rc_engine_ops {
	const char *name;
	const char *cheaper; /* what to use when it costs too much */
	enum rc_depth deepest;
	bool sends_events; /* it can feed an rc_event_sink */
	bool runs_hooks;   /* see struct rc_analysis_ops */
	bool samples;	 /* it changes no code of a running target, and a late start costs little */
	bool needs_hold; /* in a command, it can attach only before the runtime has run */
	struct rc_error *(*open)(const struct rc_engine_options *options,
				 struct rc_profile *profile, struct rc_engine **engine);
	void (*close)(struct rc_engine *engine);

	/*
	 * Starts counting at all of the copies' entry points at once. It is called again for copies
	 * that an image loads later, even second mappings of one file.
	 */
	struct rc_error *(*attach)(struct rc_engine *engine, struct rc_image *image,
				   const struct rc_runtime_copy *copies, size_t count);
	/* Ends `paused`, and starts counting in every image at the same moment. */
	void (*resume)(struct rc_engine *engine);
	/*
	 * The module has been unmapped, and other threads may be running. Adds the counts so far
	 * under the names that they have, and then forgets all of the image's names
	 * (rc_namer_forget): a type or a site is named anew when it next has a count. Stops
	 * counting a copy of a runtime in the module, and never writes to its addresses again. Does
	 * nothing for an unknown image.
	 */
	void (*unload)(struct rc_engine *engine, struct rc_image *image,
		       const struct rc_module *module);
	/* Undoes attach, and adds the image's last counts. The image may then be closed. */
	void (*detach)(struct rc_engine *engine, struct rc_image *image);

	void (*sync)(struct rc_engine *engine, enum rc_sync depth);
	/* Stops counting in every image at the same moment, and adds their last counts. */
	void (*stop)(struct rc_engine *engine);
};

static inline enum rc_hook_set rc_engine_hooks(const struct rc_engine_options *options)
{
	return options->analysis ? options->analysis->hooks : RC_HOOKS_NONE;
}

/* The first is the default. */
extern const struct rc_engine_ops *const rc_engines[];
extern const size_t rc_engine_count;

/* Whether the engine can deliver the depth and the events that are asked for. */
bool rc_engine_serves(const struct rc_engine_ops *ops, const struct rc_engine_options *options);
/* Deepens the options to what their analysis needs. Fails if the engine cannot serve them here. */
RC_MUST_CHECK struct rc_error *rc_engine_check(const struct rc_engine_ops *ops,
					       struct rc_engine_options *options);

/* Puts the entry points that were found into the profile, with no calls yet. */
void rc_engine_list_entry_points(struct rc_profile *profile, const struct rc_runtime_copy *copy);

/* For keeping beyond an attach. The caller frees its `located.functions`. */
struct rc_runtime_copy rc_engine_clone_copy(const struct rc_runtime_copy *copy);
