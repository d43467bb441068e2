/* Merges by sorting each branch's few children: hashing millions of stacks would miss the cache. */
#include "output/call_tree.h"

#include <string.h>

#include "base/large.h"
#include "base/order.h"
#include "base/text.h"

/* Branches between finding a leaf and reading it, in which time it comes from memory. */
#define VISIT_DELAY 32
/* The frames of a stack that no other shares are neighbours, so this many are fetched at once. */
#define CHAIN_AHEAD 24
#define STACKS_AHEAD 64
#define CACHE_LINE 64

static const struct rc_frame lost_frame = { RC_LOST_STACK, "", "", 0, 0, NULL };

/* A frame or a type that needs a label. */
struct source {
	const char *name;
	const struct rc_frame *frame;
	const struct rc_type *type;
	uint32_t number; /* frames, then the lost one, then types */
};

/* The children of one branch that are still to be visited. */
struct level {
	size_t next;
	size_t end;
};

struct walk {
	const struct rc_call_tree *tree;
	rc_branch_visitor *visit;
	void *context;
	uint64_t *waiting; /* children, one level after another */
	struct rc_branch delayed[VISIT_DELAY];
	size_t found;
	size_t visited;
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
	const struct rc_call_tree *tree = context;
	const struct source *left = left_source;
	const struct source *right = right_source;
	int order = strcmp(left->name, right->name) ?: !left->frame - !right->frame;

	if (order || tree->detail == RC_MERGE_BY_NAME)
		return order;
	if (left->type)
		return strcmp(left->type->runtime, right->type->runtime);
	return rc_frames_compare(left->frame, right->frame)
		       ?: (left->frame == &lost_frame) - (right->frame == &lost_frame);
}

/* Returns the label of each source, by its number. */
static uint32_t *make_labels(struct rc_call_tree *tree)
{
	const struct rc_profile *profile = tree->view->profile;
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
	qsort_r(sources, count, sizeof(*sources), compare_sources, tree);
	tree->labels = rc_calloc(count, sizeof(*tree->labels));
	for (size_t i = 0; i < count; i++) {
		const struct source *source = &sources[i];

		if (!i || compare_sources(source - 1, source, tree))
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

	tree->leaves =
		rc_calloc_large(profile->depth ? profile->traffic.count + 1 : view->row_count,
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

static uint64_t leaf_weight(const struct rc_call_tree *tree, uint32_t item)
{
	const struct rc_counts *counts = &tree->leaves[item - tree->first_leaf].counts;

	return tree->detail == RC_KEEP_FRAMES ? rc_counts_all(counts)
					      : rc_view_measure(tree->view, counts);
}

static void add_child(struct rc_call_tree *tree, uint32_t parent, uint32_t child, uint64_t label)
{
	if (tree->children)
		tree->children[--tree->first_child[parent]] = label << 32 | child;
	else
		tree->first_child[parent]++;
}

static bool has_children(const struct rc_call_tree *tree, uint32_t item)
{
	return tree->first_child[item] != (tree->children ? tree->first_child[item + 1] : 0);
}

/* The stacks are read in order, but the callers of those that start a chain lie anywhere. */
RC_PREFETCHER void prefetch_callers(const struct rc_call_tree *tree, const struct rc_stack *stack)
{
	__builtin_prefetch(stack - 3 * STACKS_AHEAD);
	__builtin_prefetch(&tree->first_child[stack[-2 * STACKS_AHEAD].key.caller]);
	if (tree->children)
		__builtin_prefetch(
			&tree->children[tree->first_child[stack[-STACKS_AHEAD].key.caller]]);
}

/* A pass of a counting sort by parent: it counts until there is an array to fill. */
static void add_children(struct rc_call_tree *tree, const uint32_t *labels)
{
	const struct rc_profile *profile = tree->view->profile;
	size_t frames = profile->stacks.frames.count;
	uint32_t lost = tree->first_leaf - 1;

	for (uint32_t i = 0; i < tree->leaf_count; i++) {
		const struct rc_stack_row *leaf = &tree->leaves[i];

		if (tree->leaf_count - i > 2 * RC_LOOK_AHEAD) {
			uint32_t near = tree->first_child[leaf[RC_LOOK_AHEAD].stack];

			__builtin_prefetch(&tree->first_child[leaf[2 * RC_LOOK_AHEAD].stack]);
			if (tree->children)
				__builtin_prefetch(&tree->children[near]);
		}
		if (leaf_weight(tree, tree->first_leaf + i))
			add_child(tree, leaf->stack || !profile->depth ? leaf->stack : lost,
				  tree->first_leaf + i, labels[frames + 1 + leaf->type->number]);
	}
	if (has_children(tree, lost))
		add_child(tree, RC_NO_STACK, lost, labels[frames]);
	for (uint32_t item = lost - 1; item; item--) {
		const struct rc_stack *stack = rc_stack_at(&profile->stacks, item);

		if (item > 3 * STACKS_AHEAD)
			prefetch_callers(tree, stack);
		if (has_children(tree, item))
			add_child(tree, stack->key.caller, item, labels[stack->key.frame]);
		if (stack->depth >= tree->levels)
			tree->levels = stack->depth + 1;
	}
}

void rc_call_tree_build(struct rc_call_tree *tree, const struct rc_view *view,
			enum rc_detail detail)
{
	*tree = (struct rc_call_tree){
		.view = view,
		.detail = detail,
		.levels = 2, /* a lost stack and its type */
		.first_leaf = view->profile->stacks.stacks.count + 1,
	};
	list_leaves(tree, view);

	RC_AUTO_FREE uint32_t *labels = make_labels(tree);
	uint32_t *first = rc_calloc_large(tree->first_leaf + 1 + CHAIN_AHEAD, sizeof(*first));

	tree->first_child = first;
	add_children(tree, labels);
	for (uint32_t i = 0; i < tree->first_leaf; i++)
		first[i + 1] += first[i];
	tree->children =
		rc_calloc_large(first[tree->first_leaf] + CHAIN_AHEAD, sizeof(*tree->children));
	add_children(tree, labels);
}

/* Siblings lie far apart. Asking for them all now makes one wait for memory out of many. */
RC_PREFETCHER void prefetch_children(const struct rc_call_tree *tree, uint32_t item)
{
	if (item >= tree->first_leaf)
		return;
	__builtin_prefetch(&tree->first_child[item + CHAIN_AHEAD / 2]);
	__builtin_prefetch(&tree->first_child[item + CHAIN_AHEAD]);
	for (size_t i = 0; i < CHAIN_AHEAD; i += CACHE_LINE / sizeof(*tree->children))
		__builtin_prefetch(&tree->children[tree->first_child[item] + i]);
}

/* Of the items that wait from `start` to the level's next. They go after the level. */
static struct level gather_children(struct walk *walk, size_t start, struct level level)
{
	const struct rc_call_tree *tree = walk->tree;
	uint64_t *children = walk->waiting + level.end;
	size_t count = 0;

	for (size_t i = start; i < level.next; i++) {
		uint32_t item = (uint32_t)walk->waiting[i];

		for (uint32_t at = tree->first_child[item]; at < tree->first_child[item + 1]; at++)
			children[count++] = tree->children[at];
	}
	if (count > 1) {
		for (size_t i = 0; i < count; i++)
			prefetch_children(tree, (uint32_t)children[i]);
		qsort(children, count, sizeof(*children), rc_compare_addresses);
	}
	return (struct level){ level.end, level.end + count };
}

static void visit_oldest(struct walk *walk)
{
	struct rc_branch *branch = &walk->delayed[walk->visited++ % VISIT_DELAY];

	if (rc_branch_leaf(walk->tree, branch))
		branch->weight += leaf_weight(walk->tree, branch->item);
	walk->visit(walk->context, branch);
}

void rc_call_tree_walk(const struct rc_call_tree *tree, rc_branch_visitor *visit, void *context)
{
	RC_AUTO_FREE struct level *levels = rc_calloc(tree->levels, sizeof(*levels));
	/* Only the pages that are used take memory. The first is the root. */
	RC_AUTO_FREE uint64_t *waiting =
		rc_calloc(tree->first_child[tree->first_leaf] + 1, sizeof(*waiting));
	struct walk walk = { .tree = tree, .visit = visit, .context = context, .waiting = waiting };
	uint32_t depth = 0;

	levels[0] = gather_children(&walk, 0, (struct level){ 1, 1 });
	while (depth || levels[0].next < levels[0].end) {
		struct level *level = &levels[depth];
		size_t start = level->next;

		if (start == level->end) {
			depth--;
			continue;
		}
		if (walk.found - walk.visited == VISIT_DELAY)
			visit_oldest(&walk);

		struct rc_branch *branch = &walk.delayed[walk.found++ % VISIT_DELAY];

		*branch = (struct rc_branch){ 0, waiting[start] >> 32, (uint32_t)waiting[start],
					      depth };

		const struct rc_stack_row *leaf = rc_branch_leaf(tree, branch);

		while (++level->next < level->end && waiting[level->next] >> 32 == branch->label)
			if (leaf)
				branch->weight += leaf_weight(tree, (uint32_t)waiting[level->next]);
		if (leaf) {
			__builtin_prefetch(&leaf->counts);
			__builtin_prefetch((const char *)(leaf + 1) - 1);
		} else {
			levels[++depth] = gather_children(&walk, start, *level);
		}
	}
	while (walk.visited < walk.found)
		visit_oldest(&walk);
}

void rc_call_tree_destroy(struct rc_call_tree *tree)
{
	for (size_t i = 0; i < tree->label_count; i++)
		free(tree->labels[i].text);
	free(tree->labels);
	free(tree->children);
	free(tree->first_child);
	free(tree->leaves);
}
