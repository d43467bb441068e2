/*
 * Objects grouped by how they are held. A route is what the shortest paths of such objects have in
 * common: the root, the fields up to where a class repeats, and the field that holds the object.
 */
#pragma once

#include "model/graph/paths.h"

struct rc_route {
	uint64_t key; /* made of names alone, so it is the same in another snapshot */
	uint32_t row;
	uint32_t nearest; /* the object with the shortest path */
	uint64_t count;
	uint64_t bytes;
};

struct rc_routes {
	struct rc_route *items; /* the most objects first */
	uint32_t count;
};

/* `wanted` says for each row of the census whether to look at its objects. */
void rc_routes_find(struct rc_routes *routes, const struct rc_census *census,
		    const struct rc_reach *reach, const bool *wanted);
