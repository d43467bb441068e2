#include "analysis/allocs/allocs.h"

#include <math.h>

#define Z_95 1.96

static uint64_t rounded(uint64_t fixed)
{
	return (fixed + (1U << (RC_FRACTION_BITS - 1))) >> RC_FRACTION_BITS;
}

static struct rc_counts counts_of(const uint64_t *sums)
{
	struct rc_counts counts = { 0 };

	counts.events[RC_ALLOCATED] = rounded(sums[RC_SUM_MADE]);
	counts.events[RC_ALLOCATED_BYTES] = sums[RC_SUM_MADE_BYTES];
	counts.events[RC_LIVE] = rounded(sums[RC_SUM_MADE] - sums[RC_SUM_FREED]);
	counts.events[RC_LIVE_BYTES] = sums[RC_SUM_MADE_BYTES] - sums[RC_SUM_FREED_BYTES];
	return counts;
}

/* What is alive can shrink. That difference wraps round, and so does the sum that it is added to.
 */
static void add_sums(struct rc_profile *profile, const struct rc_named_sums *sums)
{
	struct rc_counts now = counts_of(sums->now);
	struct rc_counts before = counts_of(sums->before);
	struct rc_counts change = rc_counts_since(&now, &before);

	rc_profile_count(profile, sums->type, sums->stack, &change);
}

const struct rc_analysis_ops rc_allocs_ops = {
	.name = "allocs",
	.depth = RC_STACKS,
	.hooks = RC_HOOKS_ALLOCS,
	.tally = RC_TALLY_ALLOCS,
	.add_sums = add_sums,
};

/*
 * The number of samples varies no more than a Poisson count does. This is the longer side of that
 * count's score interval, which also holds for a stack with only a few samples.
 */
uint64_t rc_allocs_margin(const struct rc_profile *profile, uint64_t bytes)
{
	double every = (double)profile->every;
	double shift = Z_95 * Z_95 / 2;

	if (profile->every <= 1)
		return 0;
	return (uint64_t)(every * (shift + Z_95 * sqrt((double)bytes / every + shift / 2)));
}
