/* What a group of objects is made of. */
#pragma once

#include "model/graph/census.h"

#define RC_CONTENT_TYPES 4

struct rc_share {
	const struct rc_census_row *row;
	uint64_t count;
	uint64_t bytes;
};

struct rc_contents {
	uint64_t objects;
	uint64_t blocks;
	uint64_t bytes; /* of both */
	/* The program's own biggest classes first, then the types with the most bytes. */
	struct rc_share types[RC_CONTENT_TYPES];
	size_t type_count;
	/* A node that runs the closure which most of the group's closures run, or RC_NONE. */
	uint32_t closure;
};

static inline uint64_t rc_contents_nodes(const struct rc_contents *contents)
{
	return contents->objects + contents->blocks;
}

/*
 * Returns the contents of each group. `group_of` has a group or RC_NONE for each node. If `shared`
 * is given, it gets for each group the instances outside it that it holds directly.
 */
struct rc_contents *rc_contents_of_groups(const struct rc_census *census,
					  const struct rc_reach *reach, const uint32_t *group_of,
					  uint32_t group_count, struct rc_contents **shared);
