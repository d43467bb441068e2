/*
 * The state of each live object, updated by its events. A freed object leaves only totals. A live
 * run and `report` feed it the same events, so they give the same answers.
 */
#pragma once

#include "analysis/analysis.h"

#define RC_DEFAULT_MAX_OBJECTS (1U << 20)
#define RC_HIGHEST_MAX_OBJECTS (1U << 24)
/* The limit on uses in all live objects: this many times max_objects, and RC_FEWEST_USES at least.
 */
#define RC_USES_AN_OBJECT 8
#define RC_FEWEST_USES (1U << 20)
#define RC_MAX_SHARED 1000
#define RC_MAX_LIFETIMES 65536
/* A timeline keeps this many events from its start, and as many from its end. */
#define RC_TIMELINE_HALF 32768
#define RC_MAX_HISTORY_THREADS (1U << 20)

/* Not an event: it only brings an object's `losses` up to date. */
#define RC_LOSS_CHECK RC_EVENT_KINDS

struct rc_object_event {
	struct rc_object_key object;
	uint64_t time; /* nanoseconds from the start */
	uint32_t type;
	uint32_t stack;
	uint32_t thread; /* its number in the history */
	uint32_t weight;
	uint32_t count;	 /* strong references after it, by the object's header */
	uint32_t losses; /* changes whenever an event at this address may have been lost */
	uint8_t kind;	 /* an rc_event, or RC_LOSS_CHECK */
	uint8_t flags;	 /* rc_event_flags */
};

enum rc_use_kind {
	RC_USE_NONE,
	RC_USE_BIRTH,
	RC_USE_RETAIN,
	RC_USE_RELEASE,
	RC_USE_THREAD, /* the retains of one thread */
};

/* What one stack or thread did to one object. */
struct rc_object_use {
	uint32_t kind;
	uint32_t who;
	uint64_t count;
	uint64_t when; /* the number of the first such event; for releases, of the last */
};

struct rc_object {
	struct rc_object_key key;
	uint64_t id; /* from 1, in the order of first sight */
	uint64_t first_time;
	uint64_t last_time;
	uint64_t emptied_at; /* the number of the first event to leave no reference, or 0 */
	uint64_t retains;
	uint64_t releases;
	struct rc_object_use *uses; /* a hash table, with open addressing */
	uint32_t use_count;
	uint32_t use_capacity;
	uint32_t type;
	uint32_t birth_stack;
	uint32_t emptied_stack;
	uint32_t first_thread;
	uint32_t retainers; /* threads */
	uint32_t inherited; /* its references when first seen, if its alloc was not */
	uint32_t losses;
	bool born; /* else it is older than the attach */
	bool freed;
	bool emptied; /* its last event left no reference */
	bool unsure;  /* some of its events may be missing */
	bool immortal;
	bool on_stack;
	bool uncounted; /* its header does not give its count */
	bool many_threads;
	UT_hash_handle hh;
};

/* How many freed objects of a type had one use. */
struct rc_freed_stats {
	struct rc_use_key {
		uint32_t type;
		uint32_t stack;
		uint64_t kind;
	} key;
	uint64_t freed;
	uint64_t partner; /* for a release: the rc_use_identity that it undid, or 0 */
};

struct rc_site_use {
	uint32_t place;
	uint64_t retains;
	uint64_t releases;
};

/* An object that several threads retained. */
struct rc_shared {
	struct rc_object object;       /* without its uses */
	uint64_t contended;	       /* retains by all threads but the busiest */
	struct rc_object_use *threads; /* object.retainers of them, the busiest first */
	struct rc_site_use *sites;
	size_t site_count;
};

/* Which object's timeline to keep. */
struct rc_object_choice {
	uint64_t address; /* 0 for none */
	uint64_t id;	  /* 0 for the last to have the address */
};

struct rc_timeline {
	struct rc_object object; /* a copy, once it is freed; see rc_timeline_object */
	uint64_t previous;	 /* the id of the one that had the address before, or 0 */
	uint64_t objects;	 /* how many have had the address */
	uint64_t event_count;	 /* including those that were not kept */
	struct rc_object_event *events;
};

struct rc_history_totals {
	uint64_t events;
	uint64_t lost;	    /* on their way from the probes */
	uint64_t untracked; /* of `events`: their objects found no room */
	uint64_t objects;
	uint64_t born;
	uint64_t freed;
	uint64_t shared;
	uint64_t immortal;
	uint64_t on_stack;
};

struct rc_history {
	struct rc_profile *profile;
	const char **globs; /* pooled in the profile */
	size_t glob_count;
	uint32_t max_objects;
	struct rc_object_choice choice;
	/* May be null. Sees each event before it is summed. */
	void (*tap)(void *context, const struct rc_object_event *event);
	void *tap_context;

	struct rc_history_totals totals;
	uint64_t first_space; /* these differ once objects were seen in more than one */
	uint64_t last_space;
	struct rc_listed_thread *threads;
	size_t thread_count;
	struct rc_index thread_numbers; /* in a live run: by process and thread id */
	uint64_t start_time;	/* in a live run: on the calls' clock; 0 until the first call */
	struct rc_object *live; /* in the order of their ids */
	uint64_t live_uses;
	struct rc_index freed_stats;
	/* A hash of each freed object's uses: its type plus the rc_use_hash of each. */
	struct rc_index lifetimes;
	struct rc_shared *shared; /* of the objects that are gone; after the end, of all */
	size_t shared_count;
	uint64_t shared_floor; /* less contention than this cannot make the list */
	struct rc_timeline timeline;
};

/* Makes it the profile's history. */
void rc_history_init(struct rc_history *history, struct rc_profile *profile);
void rc_history_destroy(struct rc_history *history);

void rc_history_add_glob(struct rc_history *history, const char *glob);
bool rc_history_wants(const struct rc_history *history, const struct rc_type *type);
/* Whether the event is of a followed object that has changed its class. Gives its first type. */
bool rc_history_follows(const struct rc_history *history, struct rc_object_key key, uint32_t flags,
			uint32_t *type);
/* Threads are numbered in the order that they are added. */
void rc_history_add_thread(struct rc_history *history, uint32_t pid, uint32_t id, const char *name);
void rc_history_add(struct rc_history *history, const struct rc_object_event *event);
/* After the last event. Ranks the shared objects, and warns of what is missing. */
void rc_history_end(struct rc_history *history);

/* Null if no freed object of the type had that use. */
struct rc_freed_stats *rc_history_freed_stats(const struct rc_history *history, uint32_t type,
					      uint32_t stack, enum rc_use_kind kind);
/* How many freed objects had that use; with RC_NO_STACK and RC_USE_NONE, how many were freed. */
uint64_t rc_history_freed_with(const struct rc_history *history, uint32_t type, uint32_t stack,
			       enum rc_use_kind kind);
/* Where a stack's events are charged: in the user's own code, if it has any. */
uint32_t rc_history_place(const struct rc_history *history, uint32_t stack);
/* The same for an alloc, skipping a compiler-made constructor, which every alloc goes through. */
uint32_t rc_history_alloc_place(const struct rc_history *history, uint32_t type, uint32_t stack);
/* What called the frame at that place of the stack. */
uint32_t rc_history_caller(const struct rc_history *history, uint32_t stack, uint32_t place);

static inline uint64_t rc_use_identity(const struct rc_object_use *use)
{
	return (uint64_t)use->kind << 32 | use->who;
}

static inline uint64_t rc_history_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15 + 1;
	hash = (hash ^ hash >> 29) * 0xd6e8feb86659fd93;
	return hash ^ hash >> 32;
}

static inline uint64_t rc_use_hash(const struct rc_object_use *use)
{
	return rc_history_mix(rc_history_mix(0, rc_use_identity(use)), use->count);
}

static inline bool rc_object_survives(const struct rc_object *object)
{
	return !object->freed && !object->emptied && !object->immortal && !object->on_stack;
}

/* What the run added to its strong count, the reference that it was born with included. */
static inline int64_t rc_object_net(const struct rc_object *object)
{
	return (int64_t)(object->born + object->retains - object->releases);
}

static inline int64_t rc_object_references(const struct rc_object *object)
{
	return (int64_t)(object->inherited + (uint64_t)rc_object_net(object));
}

/* Null if no object had the address. */
const struct rc_object *rc_timeline_object(const struct rc_history *history);
/* Of the events that were kept. */
size_t rc_timeline_length(const struct rc_timeline *timeline);
const struct rc_object_event *rc_timeline_at(const struct rc_timeline *timeline, size_t index);
