/* The boxes of a flame graph: as much of a call tree as a browser can take. */
#pragma once

#include "output/call_tree.h"

#define RC_MOST_BOXES 200000
#define RC_MOST_NAME_BYTES (4 << 20)

/* The first two names. */
enum {
	RC_NAME_OF_ROOT,
	RC_NAME_OF_REST, /* the sum of a box's children that were left out */
};

struct rc_box {
	uint64_t weight;
	uint32_t name;
	uint32_t depth;
};

struct rc_boxes {
	struct rc_box *items; /* the root first; each is followed by all that is under it */
	size_t count;
	uint32_t levels;
	struct rc_label *names; /* their texts belong to the tree */
	size_t name_count;
	uint64_t least;	   /* the weight of the narrowest that could be kept */
	uint64_t left_out; /* the weight of the others */
};

void rc_boxes_select(struct rc_boxes *boxes, const struct rc_call_tree *tree, size_t most_boxes,
		     size_t most_name_bytes);
void rc_boxes_destroy(struct rc_boxes *boxes);
