/*
 * What CPU time is spent on. A profile keeps each cause as a type of the runtime "cpu", whose one
 * measure is samples, so causes get stacks, intervals, recordings and exports as types do.
 */
#pragma once

#include "model/sites.h"

enum rc_cause {
	RC_CAUSE_REFCOUNT,
	RC_CAUSE_ALLOC,
	RC_CAUSE_COPY,
	RC_CAUSE_CAST,
	RC_CAUSE_METADATA,
	RC_CAUSE_EXCLUSIVITY,
	RC_CAUSE_KERNEL,
	RC_CAUSE_OTHER,
	RC_CAUSES,
};

const char *rc_cause_name(enum rc_cause cause);
const char *rc_cause_title(enum rc_cause cause);

void rc_profile_count_cause(struct rc_profile *profile, enum rc_cause cause, uint32_t stack,
			    uint64_t samples);
bool rc_profile_has_causes(const struct rc_profile *profile);

/* For a view whose rows are the causes. */
extern const struct rc_view_options rc_all_causes;

/* The samples of one line of the user's own code, or of all. */
struct rc_cause_row {
	uint64_t key; /* the place */
	uint64_t samples;
	uint64_t by_cause[RC_CAUSES];
};

/* These take any view of a sampled profile. A recording of format 1.0 has no causes. */
struct rc_cause_row rc_view_causes(const struct rc_view *view);
/* The busiest first. Free `rows`. */
size_t rc_view_causes_by_line(const struct rc_view *view, struct rc_cause_row **rows);

/* The most samples first; "other" comes last among equals. */
void rc_rank_causes(const struct rc_cause_row *row, enum rc_cause order[static RC_CAUSES]);
