/*
 * Leaked cycles, grouped by shape. A cycle is a strongly connected component, and its shape is the
 * set of its links: a parent with two children has the same as one with ten. Where stacks
 * are known, leaks that were allocated on different lines are kept apart.
 */
#pragma once

#include "model/graph/contents.h"
#include "model/graph/paths.h"

struct rc_leak {
	bool certain; /* no guessed edge is needed to say so */
	bool suppressed;
	uint64_t count;
	/* The objects in the smallest cycle and in the largest. */
	uint32_t smallest;
	uint32_t largest;
	/* The shortest way round the smallest cycle, from its anchor. */
	struct rc_path ring;
	/* An edge of that cycle for each link of the shape, those on the ring first. */
	const struct rc_edge **links;
	uint32_t link_count;
	uint32_t ring_link_count;
	/* The cycles and all that they hold. Each leaked object is in the contents of one leak. */
	struct rc_contents contents;
};

/* The lost objects of one type, or the lost blocks of one name. */
struct rc_lost {
	const struct rc_census_row *row; /* its type's kind is RC_OBJECT_BLOCK for blocks */
	bool suppressed;
	uint64_t count;
	uint32_t example;
	struct rc_contents contents; /* these nodes, and the leaked nodes that they hold */
};

struct rc_leaks {
	struct rc_leak *items; /* the most bytes first */
	uint32_t count;
	struct rc_lost *lost; /* the most bytes first */
	uint32_t lost_count;
	/* The abandoned tasks, which are in neither list, and the leaked nodes that they hold. */
	uint64_t abandoned_count;
	struct rc_contents abandoned;
	/*
	 * For each node: its index in `items`, or `count` plus its index in `lost`, or else
	 * RC_NONE. Null if nothing is leaked. RC_IN_CYCLE and RC_IS_LOST tell a group's members
	 * from what they hold.
	 */
	uint32_t *group_of;
};

/* Also marks the cycles in `reach`, and extends it over the leaked objects. */
void rc_leaks_find(struct rc_leaks *leaks, const struct rc_census *census, struct rc_reach *reach);
/* Marks the leaks that have a matching type in their cycle. */
void rc_leaks_suppress(struct rc_leaks *leaks, const struct rc_graph *graph,
		       const char *const *globs, size_t glob_count);
void rc_leaks_destroy(struct rc_leaks *leaks);
