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
	uint64_t weight; /* of a leaf, and then never 0; a walk gives 0 for the others */
	uint32_t label;
	uint32_t item;	/* one of the stacks or leaves that it stands for */
	uint32_t depth; /* 0 for an outermost frame */
};

/* Its items are the profile's stacks, then one for lost stacks, then the leaves. */
struct rc_call_tree {
	const struct rc_view *view;
	enum rc_detail detail;
	uint32_t levels; /* every depth is less */
	struct rc_label *labels;
	size_t label_count;
	uint32_t first_leaf;
	struct rc_stack_row *leaves;
	size_t leaf_count;
	uint64_t *children;    /* a label above an item, so that they sort by label */
	uint32_t *first_child; /* of each item but the leaves, with one more at the end */
};

typedef void rc_branch_visitor(void *context, const struct rc_branch *branch);

void rc_call_tree_build(struct rc_call_tree *tree, const struct rc_view *view,
			enum rc_detail detail);
/* Each branch is followed by all that it leads to. Those with no weight below them are left out. */
void rc_call_tree_walk(const struct rc_call_tree *tree, rc_branch_visitor *visit, void *context);
void rc_call_tree_destroy(struct rc_call_tree *tree);

/* Null unless it is a leaf. */
static inline const struct rc_stack_row *rc_branch_leaf(const struct rc_call_tree *tree,
							const struct rc_branch *branch)
{
	return branch->item < tree->first_leaf ? NULL
					       : &tree->leaves[branch->item - tree->first_leaf];
}
