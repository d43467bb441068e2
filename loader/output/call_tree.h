/* A view's stacks as one tree with the types as its leaves, in the order of their names. */
#pragma once

#include "model/sites.h"

enum rc_detail {
	RC_MERGE_BY_NAME, /* weighed by the view's measure */
	RC_KEEP_FRAMES,	  /* weighed by all events */
};

enum rc_label_kind {
	RC_LABEL_LIBRARY,
	RC_LABEL_OWN,
	RC_LABEL_MARKER, /* stands for frames that are missing */
	RC_LABEL_TYPE,
};

struct rc_label {
	char *text; /* printable */
	enum rc_label_kind kind;
	const struct rc_frame *frame; /* one of those that it stands for; null for a type */
};

struct rc_branch {
	uint64_t weight; /* never 0 */
	uint32_t item;	 /* one of the stacks or leaves that it stands for */
	uint32_t depth;	 /* 0 for an outermost frame */
};

struct rc_call_tree {
	struct rc_branch *branches; /* each is followed by all that it leads to */
	size_t branch_count;
	uint64_t weight;
	uint32_t levels;
	struct rc_label *labels;
	size_t label_count;
	/* Items are the profile's stacks, then one for lost stacks, then the leaves. */
	uint32_t *item_labels;
	uint32_t first_leaf;
	struct rc_stack_row *leaves;
	size_t leaf_count;
};

void rc_call_tree_build(struct rc_call_tree *tree, const struct rc_view *view,
			enum rc_detail detail);
void rc_call_tree_destroy(struct rc_call_tree *tree);

static inline uint32_t rc_branch_label(const struct rc_call_tree *tree,
				       const struct rc_branch *branch)
{
	return tree->item_labels[branch->item];
}

/* Null unless it is a leaf. */
static inline const struct rc_stack_row *rc_branch_leaf(const struct rc_call_tree *tree,
							const struct rc_branch *branch)
{
	return branch->item < tree->first_leaf ? NULL
					       : &tree->leaves[branch->item - tree->first_leaf];
}
