/* Merges by sorting each branch's few children: hashing millions of stacks would miss the cache. */
#include "output/call_tree.h"

#include <string.h>

#include "base/large.h"
#include "base/order.h"
#include "base/text.h"

static const struct rc_frame lost_frame = { RC_LOST_STACK, "", "", 0, 0 };

/* A frame or a type that needs a label. */
struct source {
	const char *name;
	const struct rc_frame *frame;
	const struct rc_type *type;
	uint32_t number; /* frames, then the lost one, then types */
};

struct item {
	uint64_t weight;
	uint32_t first_child; /* 0 for none, as the root is nobody's child */
	uint32_t sibling;
};

/* The children of one branch that are still to be added. */
struct level {
	size_t next;
	size_t end;
};

struct builder {
	struct rc_call_tree *tree;
	const struct rc_view *view;
	enum rc_detail detail;
	struct item *items;
	uint64_t *waiting; /* a label above an item, so that they sort by label */
	size_t waiting_count;
};

static const char *frame_name(const struct rc_frame *frame)
{
	return *frame->function ? frame->function : "<unknown function>";
}

static enum rc_label_kind kind_of(const struct source *source)
{
	if (source->type)
		return RC_LABEL_TYPE;
	if (!strcmp(source->name, RC_LOST_STACK) || !strcmp(source->name, RC_CUT_SHORT))
		return RC_LABEL_MARKER;
	return source->frame->flags & RC_FRAME_OWN ? RC_LABEL_OWN : RC_LABEL_LIBRARY;
}

static int compare_sources(const void *left_source, const void *right_source, void *context)
{
	const struct builder *builder = context;
	const struct source *left = left_source;
	const struct source *right = right_source;
	int order = strcmp(left->name, right->name) ?: !left->frame - !right->frame;

	if (order || builder->detail == RC_MERGE_BY_NAME)
		return order;
	if (left->type)
		return strcmp(left->type->runtime, right->type->runtime);
	return rc_frames_compare(left->frame, right->frame)
		       ?: (left->frame == &lost_frame) - (right->frame == &lost_frame);
}

/* Returns the label of each source, by its number. */
static uint32_t *make_labels(struct builder *builder)
{
	const struct rc_profile *profile = builder->view->profile;
	struct rc_call_tree *tree = builder->tree;
	size_t frames = profile->stacks.frames.count;
	size_t count = frames + 1 + profile->type_count;
	RC_AUTO_FREE struct source *sources = rc_calloc(count, sizeof(*sources));
	uint32_t *labels = rc_calloc(count, sizeof(*labels));

	for (uint32_t i = 0; i <= frames; i++) {
		const struct rc_frame *frame =
			i < frames ? rc_frame_at(&profile->stacks, i) : &lost_frame;

		sources[i] = (struct source){ frame_name(frame), frame, NULL, i };
	}
	for (uint32_t i = frames + 1; i < count; i++) {
		const struct rc_type *type = profile->type_list[i - frames - 1];

		sources[i] = (struct source){ type->name, NULL, type, i };
	}
	qsort_r(sources, count, sizeof(*sources), compare_sources, builder);
	tree->labels = rc_calloc(count, sizeof(*tree->labels));
	for (size_t i = 0; i < count; i++) {
		const struct source *source = &sources[i];

		if (!i || compare_sources(source - 1, source, builder))
			tree->labels[tree->label_count++] =
				(struct rc_label){ rc_text_printable(source->name), kind_of(source),
						   source->frame };
		else if (kind_of(source) == RC_LABEL_OWN)
			tree->labels[tree->label_count - 1].kind = RC_LABEL_OWN;
		labels[source->number] = tree->label_count - 1;
	}
	return labels;
}

static void list_leaves(struct rc_call_tree *tree, const struct rc_view *view)
{
	const struct rc_profile *profile = view->profile;

	tree->leaves = rc_calloc(profile->depth ? profile->traffic.count + 1 : view->row_count,
				 sizeof(*tree->leaves));
	if (profile->depth) {
		for (size_t cursor = 0;
		     rc_view_next_stack(view, &cursor, &tree->leaves[tree->leaf_count]);)
			tree->leaf_count++;
		return;
	}
	for (size_t i = 0; i < view->row_count; i++)
		tree->leaves[tree->leaf_count++] =
			(struct rc_stack_row){ view->rows[i].type, RC_NO_STACK,
					       view->rows[i].counts };
}

static void adopt(struct builder *builder, uint32_t parent, uint32_t child, uint32_t label)
{
	struct item *items = builder->items;

	if (!items[child].weight)
		return;
	builder->tree->item_labels[child] = label;
	items[parent].weight += items[child].weight;
	items[child].sibling = items[parent].first_child;
	items[parent].first_child = child;
}

static void link_items(struct builder *builder, const uint32_t *labels)
{
	const struct rc_call_tree *tree = builder->tree;
	const struct rc_profile *profile = builder->view->profile;
	size_t frames = profile->stacks.frames.count;
	uint32_t lost = tree->first_leaf - 1;

	for (uint32_t i = 0; i < tree->leaf_count; i++) {
		const struct rc_stack_row *leaf = &tree->leaves[i];

		builder->items[tree->first_leaf + i].weight =
			builder->detail == RC_KEEP_FRAMES
				? rc_counts_all(&leaf->counts)
				: rc_view_measure(builder->view, &leaf->counts);
		adopt(builder, leaf->stack || !profile->depth ? leaf->stack : lost,
		      tree->first_leaf + i, labels[frames + 1 + leaf->type->number]);
	}
	adopt(builder, RC_NO_STACK, lost, labels[frames]);
	for (uint32_t stack = lost - 1; stack; stack--) {
		struct rc_link link = rc_stack_at(&profile->stacks, stack)->key;

		adopt(builder, link.caller, stack, labels[link.frame]);
	}
}

/* Of the items that wait from `start` to `end`. */
static struct level gather_children(struct builder *builder, size_t start, size_t end)
{
	const struct item *items = builder->items;
	size_t first = builder->waiting_count;

	for (size_t i = start; i < end; i++)
		for (uint32_t child = items[(uint32_t)builder->waiting[i]].first_child; child;
		     child = items[child].sibling)
			builder->waiting[builder->waiting_count++] =
				(uint64_t)builder->tree->item_labels[child] << 32 | child;
	if (builder->waiting_count - first > 1)
		qsort(builder->waiting + first, builder->waiting_count - first,
		      sizeof(*builder->waiting), rc_compare_addresses);
	return (struct level){ first, builder->waiting_count };
}

static void add_branches(struct builder *builder, size_t item_count)
{
	struct rc_call_tree *tree = builder->tree;
	/* Only the pages that are used take memory. */
	RC_AUTO_FREE struct level *levels = rc_calloc(item_count + 1, sizeof(*levels));
	const uint64_t *waiting = builder->waiting;
	uint32_t depth = 0;

	builder->waiting_count = 1; /* the root */
	levels[0] = gather_children(builder, 0, 1);
	while (depth || levels[0].next < levels[0].end) {
		struct level *level = &levels[depth];
		size_t start = level->next;

		if (start == level->end) {
			builder->waiting_count = levels[--depth].end;
			continue;
		}

		struct rc_branch branch = { 0, (uint32_t)waiting[start], depth };

		while (level->next < level->end &&
		       waiting[level->next] >> 32 == waiting[start] >> 32)
			branch.weight += builder->items[(uint32_t)waiting[level->next++]].weight;
		tree->branches[tree->branch_count++] = branch;
		levels[++depth] = gather_children(builder, start, level->next);
		tree->levels = depth > tree->levels ? depth : tree->levels;
	}
}

void rc_call_tree_build(struct rc_call_tree *tree, const struct rc_view *view,
			enum rc_detail detail)
{
	*tree = (struct rc_call_tree){ .first_leaf = view->profile->stacks.stacks.count + 1 };
	list_leaves(tree, view);

	size_t count = tree->first_leaf + tree->leaf_count;
	RC_AUTO_FREE struct item *items = rc_calloc_large(count, sizeof(*items));
	RC_AUTO_FREE uint64_t *waiting = rc_calloc_large(count, sizeof(*waiting));
	struct builder builder = { tree, view, detail, items, waiting, 0 };
	RC_AUTO_FREE uint32_t *labels = make_labels(&builder);

	tree->item_labels = rc_calloc_large(count, sizeof(*tree->item_labels));
	tree->branches = rc_calloc_large(count, sizeof(*tree->branches));
	link_items(&builder, labels);
	tree->weight = items[RC_NO_STACK].weight;
	add_branches(&builder, count);
}

void rc_call_tree_destroy(struct rc_call_tree *tree)
{
	for (size_t i = 0; i < tree->label_count; i++)
		free(tree->labels[i].text);
	free(tree->labels);
	free(tree->branches);
	free(tree->item_labels);
	free(tree->leaves);
}
