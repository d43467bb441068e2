/* Tasks in groups of like ones, and what is wrong with them. */
#pragma once

#include "model/graph/contents.h"

/* One group: tasks that agree in all but their bytes and the time that their sleeps have left. */
struct rc_task_row {
	uint64_t identity; /* a hash of what they agree in, which is the same in every graph */
	const struct rc_task *example;
	uint64_t count;
	struct rc_contents contents; /* the tasks, their helpers, and what only they keep alive */
	struct rc_contents shared;   /* instances that they hold, but not alone */
	bool timed;
	double least_left;
	double most_left;
	bool suppressed;
};

enum rc_task_finding_kind {
	RC_FINDING_RING,
	RC_FINDING_QUEUE,
	RC_FINDING_POOL,
	RC_FINDING_UNREAPED,
	RC_FINDING_ABANDONED,
	RC_TASK_FINDING_KINDS,
};

#define RC_FINDING_TASKS 8

/*
 * Kind       `count`            `detail`            `tasks`
 * ring       rings              tasks in each       the first of them, each waiting for the next
 * queue      waiting tasks      executors           one that waits; the one that runs, if any
 * pool       blocked threads    tasks that wait     one that blocks
 * unreaped   finished children  groups              the parent; a child
 * abandoned  tasks                                  one of them
 */
struct rc_task_finding {
	enum rc_task_finding_kind kind;
	uint64_t count;
	uint64_t detail;
	uint32_t tasks[RC_FINDING_TASKS];
	uint32_t task_count;
};

struct rc_task_summary {
	const struct rc_graph *graph;
	struct rc_task_row *rows; /* the most bytes first */
	uint32_t row_count;
	/* Only its paths, which avoid the tasks that wait for continuations wherever they can. */
	struct rc_reach paths;
	uint32_t *row_of; /* by task; RC_NONE for a helper */
	uint64_t total;
	uint64_t by_state[RC_TASK_STATES];
	uint64_t abandoned; /* and not suppressed */
	uint64_t suppressed;
	/* The timers of cancelled sleeps, which stay until their deadlines. */
	uint64_t idle_helpers;
	uint64_t idle_helper_bytes;
	struct rc_task_finding *findings; /* in the order of their kinds */
	uint32_t finding_count;
};

/* If there are globs, the frames of those modules are the own ones. Add no frame afterwards. */
void rc_tasks_choose_own(struct rc_graph *graph, const char *const *globs, size_t glob_count);

/* Abandoned tasks are suppressed if one of the globs matches a function in their stack. */
void rc_tasks_summarize(struct rc_task_summary *summary, const struct rc_census *census,
			const struct rc_reach *reach, const struct rc_dominators *dominators,
			const char *const *globs, size_t glob_count);
void rc_task_summary_destroy(struct rc_task_summary *summary);

/* The node to which the task's `held_by` leads, or RC_NONE. */
uint32_t rc_task_holder(const struct rc_reach *reach, const struct rc_task *task);

/* paths.c: fills in `paths`, which borrows all but its `via`. */
void rc_tasks_find_paths(struct rc_task_summary *summary, const struct rc_reach *reach);

/* findings.c */
void rc_tasks_find_faults(struct rc_task_summary *summary);

/* growth.c: the groups of two heaps whose counts differ, from the most gained to the most lost. */
struct rc_task_change {
	const struct rc_task_row *before; /* either may be null */
	const struct rc_task_row *after;
	int64_t count;
	int64_t bytes;
};

size_t rc_task_changes(const struct rc_task_summary *before, const struct rc_task_summary *after,
		       uint64_t min_delta, struct rc_task_change **changes);
