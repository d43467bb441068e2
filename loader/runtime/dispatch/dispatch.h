/*
 * Reading libdispatch's structures from a copy of memory. Its vtables and source types carry their
 * own names, so no symbol is needed.
 */
#pragma once

#include "target/space.h"

/* What a continuation runs. */
struct rc_dispatch_work {
	uint64_t continuation; /* its own address; 0 for an object that is queued directly */
	uint64_t function;
	uint64_t context; /* a block, a function's argument such as a Swift job, or that object */
	bool is_block;
};

enum rc_dispatch_clock {
	RC_DISPATCH_UPTIME,	/* CLOCK_MONOTONIC */
	RC_DISPATCH_CONTINUOUS, /* CLOCK_BOOTTIME */
	RC_DISPATCH_WALL,	/* CLOCK_REALTIME */
};

struct rc_dispatch_timer {
	struct rc_dispatch_work work;
	uint64_t deadline; /* when it next fires, in nanoseconds of its clock */
	enum rc_dispatch_clock clock;
	bool armed;
	bool repeats;
	bool is_after; /* made by dispatch_after, so that nothing but Dispatch knows it */
};

/* Room for a name such as `queue_concurrent` or `timer (fixed-clock)`. */
struct rc_dispatch_kind {
	char name[24];
};

/* Empty unless the address is that of a vtable. */
struct rc_dispatch_kind rc_dispatch_vtable_kind(struct rc_space *space, uint64_t vtable);
/* What a source watches, such as `read` or `timer`. Empty while it is being made. */
struct rc_dispatch_kind rc_dispatch_source_kind(struct rc_space *space, uint64_t source);
/* False unless a timer source starts at the address. */
bool rc_dispatch_timer_at(struct rc_space *space, uint64_t address,
			  struct rc_dispatch_timer *timer);

/* Only for a continuation that something in use leads to: a spent one keeps its contents. */
struct rc_dispatch_work rc_dispatch_work_at(struct rc_space *space, uint64_t continuation);

/* Returns whether to go on. */
typedef bool rc_dispatch_work_visitor(void *context, struct rc_dispatch_work work);
/* Visits the items of a queue or a group's notifications, from the first. It ends if they loop. */
void rc_dispatch_visit_list(struct rc_space *space, uint64_t first, rc_dispatch_work_visitor *visit,
			    void *context);
void rc_dispatch_visit_queue(struct rc_space *space, uint64_t queue,
			     rc_dispatch_work_visitor *visit, void *context);

/* Where a C block has the Swift closure that it calls, as code and a context; or 0. */
uint64_t rc_dispatch_closure_in(struct rc_space *space, uint64_t block);

/* The `runtime` of its types in a graph. */
#define RC_DISPATCH_RUNTIME "dispatch"
/* Sets `idle` for the threads that wait for work. */
void rc_dispatch_mark_idle_workers(struct rc_space *space);

struct rc_heap_ops;
extern const struct rc_heap_ops rc_dispatch_heap_ops;
