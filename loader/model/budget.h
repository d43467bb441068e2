/* Caps that make a run, or the difference between two, a check that can fail. */
#pragma once

#include "base/error.h"
#include "model/profile.h"

/* On the sum over the types that the glob matches, and their subclasses. */
struct rc_budget {
	char *glob;
	bool live; /* it caps the live objects of a heap, not an event */
	enum rc_event event;
	double most; /* a whole number, unless it is for each unit of work */
};

struct rc_growth_limit {
	bool given;
	double percent;
	uint64_t min_delta;
	uint64_t work[2]; /* of the old run and of the new, with --per; else zeros */
};

/* The old run's count, had it done the new one's work. */
uint64_t rc_at_equal_work(const struct rc_growth_limit *limit, uint64_t before);

/* By the types' numbers: whether the glob matches the type, or one of its superclasses. */
bool *rc_budget_covers(const struct rc_profile *profile, const char *glob);

/* Fails if the glob names no type of the program, so that a typo cannot pass. */
RC_MUST_CHECK struct rc_error *rc_budget_spent(const struct rc_budget *budget,
					       const struct rc_profile *profile, uint64_t *spent);

/* `before` is at equal work. If so, prints a message about that type's `what`, such as "retains".
 */
bool rc_growth_exceeds(const struct rc_growth_limit *limit, const char *what, const char *type,
		       uint64_t before, uint64_t after);
