/* What changed between two profiles, by type and by site. */
#pragma once

#include "model/budget.h"
#include "model/view.h"

enum rc_side {
	RC_BEFORE,
	RC_AFTER,
	RC_SIDES,
};

struct rc_change {
	const struct rc_type *type;
	/* For a site: as it is now, or as it was if it is gone. Null for a whole type. */
	const struct rc_frame *frame;
	struct rc_counts counts[RC_SIDES];
};

struct rc_changes {
	struct rc_change *rows; /* the largest first */
	size_t count;
};

struct rc_diff {
	struct rc_view views[RC_SIDES];
	const struct rc_growth_limit *limit;
	bool has_sites; /* on both sides */
	struct rc_changes types;
	struct rc_changes sites;
};

/* A row is kept if one of its counts changed by at least limit->min_delta. */
void rc_diff_build(struct rc_diff *diff, const struct rc_profile *const profiles[static RC_SIDES],
		   const struct rc_view_options *options, const struct rc_growth_limit *limit);
void rc_diff_destroy(struct rc_diff *diff);

/* As the rows have them: at the new run's amount of work, with --per. */
struct rc_counts rc_old_counts(const struct rc_diff *diff, const struct rc_counts *recorded);

static inline int64_t rc_change_of(const struct rc_change *change, size_t slot)
{
	return (int64_t)(change->counts[RC_AFTER].events[slot] -
			 change->counts[RC_BEFORE].events[slot]);
}

/* What rows are ranked by: how far the counts moved, whichever way. */
uint64_t rc_change_size(const struct rc_diff *diff, const struct rc_change *change);
