/* The difference between two heaps: which types changed, and what holds those that grew. */
#pragma once

#include "model/graph/analysis.h"

#define RC_GROWTH_ROUTES 3

struct rc_route_growth {
	uint32_t nearest; /* in the later graph */
	int64_t count;
	int64_t bytes;
};

struct rc_type_growth {
	const char *name;
	const char *runtime;
	struct rc_census_row before;
	struct rc_census_row after;
	struct rc_route_growth routes[RC_GROWTH_ROUTES]; /* those that grew the most */
	size_t route_count;
};

struct rc_growth {
	const struct rc_heap_analysis *before;
	const struct rc_heap_analysis *after;
	struct rc_type_growth *types; /* from the most bytes gained to the most lost */
	size_t type_count;
	/* False if one of the two was recorded without blocks: there are then none of these. */
	bool has_blocks;
	struct rc_type_growth *blocks; /* likewise, by their names */
	size_t block_count;
	/* What is lost, of either kind. Its rows have counts, and bytes with what they hold. */
	struct rc_type_growth *lost;
	size_t lost_count;
	struct rc_route_growth *routes; /* of all the types that grew, the most bytes first */
	size_t route_count;
	struct rc_task_change *tasks;
	size_t task_count;
};

/* Leaves out the types that did not change, or by fewer objects than `min_delta`. */
void rc_growth_find(struct rc_growth *growth, const struct rc_heap_analysis *before,
		    const struct rc_heap_analysis *after, uint64_t min_delta);
void rc_growth_destroy(struct rc_growth *growth);

static inline int64_t rc_count_gained(const struct rc_type_growth *type)
{
	return (int64_t)(type->after.count - type->before.count);
}

static inline int64_t rc_bytes_gained(const struct rc_type_growth *type)
{
	return (int64_t)(type->after.bytes - type->before.bytes);
}
