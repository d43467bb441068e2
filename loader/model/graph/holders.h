/* Where the reachable bytes pile up. */
#pragma once

#include "model/graph/contents.h"
#include "model/graph/paths.h"

#define RC_MOST_HOLDERS 100
/* An object that retains under 1/200 of the reachable bytes is no holder of its own. */
#define RC_SMALLEST_PART 200

/*
 * One object, or a group of similar ones that nothing dominates, with all that they dominate. What
 * belongs to a holder further down is left out, so no object is in two holders.
 */
struct rc_holder {
	uint64_t count;
	bool shared; /* by several roots, so that the path is only one of those that hold it */
	struct rc_path path; /* to the biggest of them */
	struct rc_contents contents;
};

/* The suspended tasks that would resume in one function. */
struct rc_task_group {
	const char *function; /* empty if unknown */
	uint64_t count;
	uint32_t example;
	struct rc_contents contents; /* the tasks, and what only they keep alive */
	struct rc_contents shared;   /* instances that they hold, but not alone */
};

struct rc_holders {
	struct rc_holder *items; /* the most bytes first */
	uint32_t count;
	struct rc_task_group *tasks; /* likewise */
	uint32_t task_group_count;
};

void rc_holders_find(struct rc_holders *holders, const struct rc_census *census,
		     const struct rc_reach *reach, const struct rc_dominators *dominators);
void rc_holders_destroy(struct rc_holders *holders);
