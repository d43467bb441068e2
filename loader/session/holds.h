/*
 * Holding one thread of a running target at a hook, with ptrace, until the session has dealt with
 * it. Each hold has a thread of ours, since the target waits on a CPU until it is taken over and
 * the session may be busy. They and the session's own thread take turns, so only one uses the
 * session.
 */
#pragma once

#include "session/hooks.h"

/* A target waits no longer than this for its turn, plus what the earlier turns wait for a CPU. */
#define RC_HOLD_SECONDS 3

struct rc_holds;

/*
 * Called in a turn. `pid` is the process that ran the hook, but for RC_HOOK_FORK and RC_HOOK_SPAWN
 * its new child, which runs the same program. RC_HOOK_EXEC comes after the exec, and RC_HOOK_EXIT
 * before it too. `thread` stands still, traced by the caller; it is 0 if it has another tracer.
 */
typedef void rc_hold_handler(void *context, enum rc_hook hook, pid_t pid, pid_t thread);

/* The caller has the turn. Null if there is no room for a thread. */
struct rc_holds *rc_holds_start(struct rc_hooks *hooks, rc_hold_handler *handle, void *context);
/* Lets all threads go, and holds no more. What was missed can still be taken. */
void rc_holds_stop(struct rc_holds *holds);
/* Closes the hooks too. */
void rc_holds_free(struct rc_holds *holds);

/* Around the session's sleep. */
void rc_holds_give_turn(struct rc_holds *holds);
void rc_holds_take_turn(struct rc_holds *holds);

/* Whether a thread or a new child of that process is held; or of any, for 0. */
bool rc_holds_busy(struct rc_holds *holds, pid_t pid);

/* For which the targets' threads have waited so far. */
double rc_holds_seconds(struct rc_holds *holds);

/* Readable when there are misses. */
int rc_holds_fd(const struct rc_holds *holds);
/* Hands over the events that no handler saw. One with no pid stands for any number of lost ones. */
size_t rc_holds_take_misses(struct rc_holds *holds, struct rc_watch_event **misses);
