/* Chains of strong edges, cut to a length that can be read. */
#pragma once

#include "model/graph/census.h"

#define RC_PATH_STEPS 24

struct rc_step {
	const struct rc_edge *edge;
	/* More than 1 if edges of the same kind follow, as in a linked list. */
	uint32_t times;
	uint32_t skipped; /* edges left out after these */
};

struct rc_path {
	uint32_t start;
	uint32_t end;
	uint32_t length; /* in edges, with those that are left out */
	struct rc_step steps[RC_PATH_STEPS];
	size_t step_count;
};

/* A link: an edge between types rather than objects, without its index or key. */
struct rc_type_edge {
	uint32_t from_row;
	uint32_t to_row;
	rc_text_id name;
	uint32_t kind;
};

struct rc_type_edge rc_type_edge_of(const struct rc_census *census, const struct rc_edge *edge);

/* Whether the label names a thread or an address, which says nothing of how a node is held. */
static inline bool rc_label_is_incidental(struct rc_root label)
{
	return label.kind == RC_ROOT_STACK || label.kind == RC_ROOT_THREAD_LOCAL ||
	       label.kind == RC_ROOT_MAPPING;
}

/* `edges` are indices, from the last edge back to the first. */
struct rc_path rc_path_of_edges(const struct rc_census *census, const uint32_t *edges,
				uint32_t length, uint32_t end);

/* The shortest strong path from a root, or for a leaked object from its cycle's anchor. */
struct rc_path rc_path_to(const struct rc_census *census, const struct rc_reach *reach,
			  uint32_t node);
