/* What a run counted. Engines fill it; outputs read it through a view. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/time.h>
#include <sys/types.h>

#include "base/hash.h"
#include "base/pool.h"
#include "model/inventory.h"
#include "model/measures.h"
#include "model/stacks.h"
#include "model/warnings.h"

#define RC_UNKNOWN_TYPE "<unknown>"
#define RC_NO_OBJECT "<no object>"
#define RC_CPU_RUNTIME "cpu" /* see causes.h */

/* Types of one runtime with the same name are one type, within a process and across them. */
struct rc_type {
	const char *runtime;
	const char *name;     /* valid UTF-8, but it may hold control characters */
	const char *module;   /* empty if it has none */
	const char *location; /* of its origins, joined by "; " */
	uint32_t number;
	struct rc_counts counts;
	struct rc_counts at_mark;
	double variance; /* of its sampled stacks' weights; 0 if its counts by stack are exact */
	double variance_at_mark;
	UT_hash_handle hh;
	char text[];
};

/* The events of one type under one stack. */
struct rc_traffic {
	struct {
		uint32_t type;
		uint32_t stack;
	} key;
	struct rc_counts counts;
	struct rc_counts at_mark;
};

struct rc_calls {
	uint64_t with_object;
	uint64_t ignored;
};

struct rc_entry_point {
	const char *runtime;
	const char *name;
	bool helper; /* probed only to tell apart what another entry point counts */
	struct rc_calls calls;
	struct rc_calls at_mark;
};

struct rc_traced_process {
	pid_t pid;
	char *name;
};

/* What the counts cannot be trusted for. */
struct rc_losses {
	uint64_t dropped;	/* calls whose type found no room in the map */
	uint64_t unreadable;	/* calls whose object could not be read */
	uint64_t missed;	/* calls seen but not counted, around an exec */
	uint64_t unnamed_types; /* types whose metadata made no sense */
	uint64_t partial_names; /* names with a ? for some part */
	uint64_t stackless;	/* calls whose stack or site found no room */
};

/* What a profile counts. */
enum rc_tally {
	RC_TALLY_REFERENCES, /* or samples */
	RC_TALLY_ALLOCS,
	RC_TALLY_COPIES,
	RC_TALLY_HEAP, /* only for exports; in no recording */
};

struct rc_profile {
	const char *engine;
	struct rc_pool texts;
	struct rc_type *types;
	struct rc_type **type_list; /* by number */
	size_t type_count;
	struct rc_inventory inventory;

	enum rc_depth depth;
	struct rc_stacks stacks;
	struct rc_index traffic;    /* unless the depth is 0, it adds up to the types' counts */
	struct rc_history *history; /* null but for `rcprobe history`; not the profile's to free */

	struct rc_entry_point *entry_points;
	size_t entry_point_count;
	const char **runtimes;
	size_t runtime_count;
	struct rc_traced_process *processes;
	size_t process_count;
	uint64_t unlisted_processes; /* beyond the most that are kept */
	size_t attached;	     /* processes that are being counted now */
	struct rc_warnings warnings;
	struct rc_losses losses;
	enum rc_tally tally;
	uint64_t every; /* for allocations: the mean distance in bytes from one stack to the next */
	bool estimated; /* stacks were taken for only some events */
	uint32_t frequency; /* of sampling, or 0; see rc_profile_measures() */
	uint64_t samples;   /* all of the targets' */
	uint64_t samples_at_mark;
	struct timeval started;
	bool unfinished; /* it comes from a recording that was cut short */
	double interval; /* if not 0, each interval is reported */
	double duration;
	double mark;	     /* when the current interval began, in seconds from the start */
	double call_cost;    /* seconds that a probe has added to a call, on average */
	bool cost_sampled;   /* in the targets; otherwise it is a floor */
	double cpu_seconds;  /* that the targets used while traced, probes included */
	double held_seconds; /* that their threads waited at forks, execs and library loads */
};

void rc_profile_init(struct rc_profile *profile);
void rc_profile_destroy(struct rc_profile *profile);

/* These find or add. Names of runtimes and entry points must outlive the profile. */
struct rc_type *rc_profile_type(struct rc_profile *profile, const char *runtime, const char *name,
				const char *module);
struct rc_entry_point *rc_profile_entry_point(struct rc_profile *profile, const char *runtime,
					      const char *name);
void rc_profile_add_runtime(struct rc_profile *profile, const char *runtime);
void rc_profile_add_process(struct rc_profile *profile, pid_t pid, const char *name);
void rc_profile_add_thread(struct rc_profile *profile, uint32_t pid, uint32_t id, const char *name);
void rc_profile_add_module(struct rc_profile *profile, const char *path, const char *build_id);
void rc_profile_declare(struct rc_profile *profile, const char *name, const char *module);
void rc_profile_define(struct rc_profile *profile, const char *name, const char *superclass);
/* Copies its texts, which may be null. */
void rc_profile_add_origin(struct rc_profile *profile, const struct rc_origin *origin);

/* The one way to add events. */
void rc_profile_count(struct rc_profile *profile, struct rc_type *type, uint32_t stack,
		      const struct rc_counts *counts);
/* Keeps stacks from now on. What was counted before has none. */
void rc_profile_deepen(struct rc_profile *profile, enum rc_depth depth);

#define rc_profile_warn(profile, ...) rc_warn(&(profile)->warnings, false, __VA_ARGS__)
#define rc_profile_warn_of_gap(profile, ...) rc_warn(&(profile)->warnings, true, __VA_ARGS__)
/* At the end of a run, when their numbers are known. */
void rc_profile_warn_of_losses(struct rc_profile *profile);
/* Also during a run, when the losses have no warning yet. */
bool rc_profile_is_incomplete(const struct rc_profile *profile);

/* Starts the next interval. */
void rc_profile_mark(struct rc_profile *profile);

/* What the probes have cost the targets. */
struct rc_cost {
	uint64_t hits;
	double seconds;	    /* an estimate: hits times the cost of one */
	double cpu_seconds; /* all that the targets used */
	bool sampled;
};

struct rc_cost rc_profile_cost(const struct rc_profile *profile);
struct rc_cost rc_cost_since(struct rc_cost now, struct rc_cost before);
/* The probes' share of the CPU time, from 0 to 1. */
double rc_cost_share(struct rc_cost cost);

void rc_counts_add(struct rc_counts *sum, const struct rc_counts *counts);
struct rc_counts rc_counts_since(const struct rc_counts *now, const struct rc_counts *before);

static inline uint64_t rc_counts_traffic(const struct rc_counts *counts)
{
	return counts->events[RC_RETAIN] + counts->events[RC_RELEASE];
}

static inline const struct rc_measures *rc_profile_measures(const struct rc_profile *profile)
{
	if (profile->tally == RC_TALLY_HEAP)
		return &rc_heap_measures;
	if (profile->tally)
		return profile->tally == RC_TALLY_ALLOCS ? &rc_alloc_measures : &rc_copy_measures;
	return profile->frequency ? &rc_activity_measures : &rc_event_measures;
}

static inline uint64_t rc_counts_all(const struct rc_counts *counts)
{
	return rc_counts_traffic(counts) + counts->events[RC_ALLOC] + counts->events[RC_FREE];
}

/* For a difference, whose measures may have shrunk and so add up to 0. */
static inline bool rc_counts_any(const struct rc_counts *counts)
{
	for (int slot = 0; slot < RC_MAX_MEASURES; slot++)
		if (counts->events[slot])
			return true;
	return false;
}

/* Of its first process, or 0. */
static inline pid_t rc_profile_pid(const struct rc_profile *profile)
{
	return profile->process_count ? profile->processes[0].pid : 0;
}

/* Half the width of the 95% confidence interval (Wilson's) of a share of samples. */
double rc_share_margin(uint64_t part, uint64_t whole);
