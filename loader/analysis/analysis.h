/*
 * The contract between an analysis and the engines. An analysis declares what it needs, and
 * rc_engine_check refuses an engine that cannot deliver it. Neither knows the other.
 *
 * Every engine adds counts by type, and by site or stack, to the profile. An analysis that reads
 * only those sets `depth` and has no sink.
 */
#pragma once

#include "event.h"
#include "hook_sums.h"
#include "model/profile.h"

struct rc_object_key {
	uint64_t address;
	uint64_t space; /* numbers the address spaces */
};

/* A call as the probe saw it, with the names that the engine found for it. */
struct rc_named_call {
	const struct rc_call_record *record;
	uint64_t space;
	uint32_t pid;
	uint32_t type;	/* its number in the profile */
	uint32_t stack; /* RC_NO_STACK if it was lost */
};

/*
 * Takes single calls. They come some time after they were made, each thread's in order, but an
 * alloc comes when its function returns. One that finds no room on its way is counted as lost.
 */
struct rc_event_sink {
	/* The answer must not change. Other types have no events, and may go uncounted. */
	bool (*wants_type)(const struct rc_profile *profile, const struct rc_type *type);
	/* For an object that has changed to an unwanted class: if still wanted, gives its type. */
	bool (*wants_object)(const struct rc_profile *profile, struct rc_object_key object,
			     uint32_t *type);
	/* How many live objects the engine must be able to follow through such changes. */
	uint32_t (*max_objects)(const struct rc_profile *profile);

	void (*add_call)(struct rc_profile *profile, const struct rc_named_call *call);
	void (*add_lost)(struct rc_profile *profile, uint64_t calls);
	/* After an address space's last call, if any were lost. See RC_LOSS_SLOT. */
	void (*check_losses)(struct rc_profile *profile, uint64_t space,
			     const volatile __u64 *loss_slots);
};

/* What hooks have added up for one stack and type: now, and when it was last given. */
struct rc_named_sums {
	struct rc_type *type;
	uint32_t stack;
	const uint64_t *now; /* by rc_alloc_sum or rc_copy_sum */
	const uint64_t *before;
	/* For copies. */
	uint32_t check; /* the frames that asked whether the buffer is shared */
	const struct rc_buffer_layout *buffer;
};

/* An allocation that had not been freed when the hooks were last read. */
struct rc_live_allocation {
	uint64_t address;
	uint32_t size; /* up to the most that fits */
	uint32_t stack;
};

struct rc_analysis_ops {
	const char *name;
	enum rc_depth depth;
	const struct rc_event_sink *sink; /* null if counts are enough */
	const char *cheaper;		  /* may be null; replaces the engine's advice on cost */

	/* With hooks, the engine counts no references, and calls `add_sums` instead. */
	enum rc_hook_set hooks;
	enum rc_tally tally; /* what its profile counts */
	void (*add_sums)(struct rc_profile *profile, const struct rc_named_sums *sums);
	/* May be null. Takes over an address space's sampled blocks, once its hooks have ended. */
	void (*take_live)(struct rc_profile *profile, uint32_t pid,
			  struct rc_live_allocation *allocations, size_t count);
};
