/* Probes on a target's C library and dynamic loader, whatever the engine: see probes/watch.bpf.c.
 */
#pragma once

#include "engine/kernel/links.h"
#include "watch.h"

struct rc_hooks;

/* The hooks in one image. */
struct rc_hooked {
	struct rc_links links;
	struct rc_watch_key key;
	size_t modules_examined;
	bool sees_loads;
};

enum rc_hooks_use {
	RC_HOOKS_HOLD = 1 << 0,	  /* rc_hooks_place */
	RC_HOOKS_FORKS = 1 << 1,  /* report the forks that were not held */
	RC_HOOKS_FOLLOW = 1 << 2, /* rc_hooks_hold_follower */
};

/* Null if BPF is not to be had. */
struct rc_hooks *rc_hooks_open(unsigned uses);
void rc_hooks_close(struct rc_hooks *hooks);

/* Has the process's events reported, and hooks the modules that are new since the last call. */
RC_MUST_CHECK struct rc_error *rc_hooks_place(struct rc_hooks *hooks, struct rc_hooked *hooked,
					      const struct rc_image *image, bool forks_matter);
/* Has a followed thread stop for its tracer at `hook`. Sets `sees_loads` if it succeeds. */
void rc_hooks_hold_follower(struct rc_hooks *hooks, struct rc_hooked *hooked, pid_t pid,
			    const struct rc_module *module, struct rc_function hook);
void rc_hooks_remove(struct rc_hooks *hooks, struct rc_hooked *hooked);

/* The rest may be called from any thread. */

typedef void rc_hooks_visitor(void *context, const struct rc_watch_event *event);

/* Readable when there are events. */
int rc_hooks_fd(const struct rc_hooks *hooks);
/* One thread at a time. False if any have been lost. */
bool rc_hooks_read(struct rc_hooks *hooks, rc_hooks_visitor *visit, void *context);
/* After which a thread's wait ends by itself. */
double rc_hooks_wait_seconds(const struct rc_hooks *hooks);
/* Ends the wait of the event's thread. */
void rc_hooks_release(struct rc_hooks *hooks, const struct rc_watch_event *event);
/* While it is traced, the event's thread passes every hook. */
void rc_hooks_set_traced(struct rc_hooks *hooks, const struct rc_watch_event *event, bool traced);
/* Ends all waits, for good. */
void rc_hooks_disable(struct rc_hooks *hooks);
