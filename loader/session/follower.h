/*
 * Following `-- COMMAND`: its processes, which of them are the user's programs, and how it ends.
 * Counting and reading heaps are observers of it. A process stands still during each callback.
 */
#pragma once

#include "runtime/lineage.h"
#include "session/session.h"
#include "target/launch.h"

/* Any may be null. */
struct rc_observer_ops {
	/* A wanted process has memory of its own, by a fork or an exec. */
	void (*began)(void *context, pid_t pid);
	/* That memory is gone, by an exit or an exec. */
	void (*ended)(void *context, pid_t pid, bool exited);
	/* The rest are as in struct rc_process_tree_ops, for any process of the command. */
	void (*held)(void *context, pid_t pid, pid_t thread);
	bool (*watches_loads)(void *context, pid_t pid);
	void (*mapped_code)(void *context, pid_t pid, pid_t thread);
	/* If it returns true, the thread stays until that observer calls rc_follower_resume. */
	bool (*exiting)(void *context, pid_t pid, pid_t thread);
};

struct rc_observer {
	const struct rc_observer_ops *ops;
	void *context;
};

struct rc_follower;

struct rc_follower *rc_follower_new(const struct rc_target_options *target);
/* Before it starts. */
void rc_follower_observe(struct rc_follower *follower, struct rc_observer observer);
RC_MUST_CHECK struct rc_error *rc_follower_start(struct rc_follower *follower,
						 const struct rc_inherited *inherited);
/* Detaches from the processes that are left, which run on. Freeing does that too. */
void rc_follower_let_go(struct rc_follower *follower);
void rc_follower_free(struct rc_follower *follower);

struct rc_follower_state {
	bool busy;	/* there is more to do at once */
	bool lingering; /* the command has exited some time ago, and has left processes */
	bool saw_build_tool;
	unsigned processes; /* that are left */
	int status;	    /* the command's, as a shell would give it */
};

const struct rc_follower_state *rc_follower_state(const struct rc_follower *follower);

/*
 * Handles what has happened; call it on SIGCHLD and every RC_PROCESS_TREE_SERVE_SECONDS. If job
 * control has asked us to stop, we do once the command has. False once no process is left.
 */
bool rc_follower_serve(struct rc_follower *follower, bool *suspension_asked);

void rc_follower_resume(struct rc_follower *follower, pid_t thread);
void rc_follower_signal(struct rc_follower *follower, int signal);
/* We are ending the command, so how it takes that is no failure of its own. */
void rc_follower_ignore_status(struct rc_follower *follower);

/* The caller frees the array. */
size_t rc_follower_list(const struct rc_follower *follower, pid_t **pids);

/* For a command that ran nothing for an observer. `outcome` is like "nothing was traced". */
struct rc_error *rc_follower_found_nothing(const struct rc_follower *follower, const char *outcome,
					   const char *condition);
