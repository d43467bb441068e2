#include "output/flamegraph_boxes.h"

#include <string.h>

#include "base/large.h"

#define MAGNITUDES 64

/* The branches of a tree in the order of its walk, each with the weight of all its leaves. */
struct outline {
	struct rc_branch *branches;
	size_t count;
	uint64_t weight;
	size_t *open; /* by depth, the branches that lead to the last one */
	uint32_t open_count;
};

static void close_branches(struct outline *outline, uint32_t depth)
{
	while (outline->open_count > depth) {
		struct rc_branch *branch = &outline->branches[outline->open[--outline->open_count]];

		branch->weight = outline->weight - branch->weight;
	}
}

/* While a branch is open, its weight is that of the leaves before it. */
static void add_branch(void *context, const struct rc_branch *branch)
{
	struct outline *outline = context;

	close_branches(outline, branch->depth);
	outline->open[outline->open_count++] = outline->count;
	outline->branches[outline->count] = *branch;
	outline->branches[outline->count++].weight = outline->weight;
	outline->weight += branch->weight;
}

static struct outline make_outline(const struct rc_call_tree *tree)
{
	RC_AUTO_FREE size_t *open = rc_calloc(tree->levels, sizeof(*open));
	struct outline outline = { .open = open };

	outline.branches =
		rc_calloc_large(tree->first_leaf + tree->leaf_count, sizeof(*outline.branches));
	rc_call_tree_walk(tree, add_branch, &outline);
	close_branches(&outline, 0);
	outline.open = NULL;
	return outline;
}

static int magnitude(uint64_t weight)
{
	return MAGNITUDES - 1 - __builtin_clzll(weight | 1);
}

/* The smallest power of two that keeps the boxes, and their names, within the limits. */
static uint64_t least_weight(const struct rc_call_tree *tree, const struct outline *outline,
			     size_t most_boxes, size_t most_name_bytes)
{
	RC_AUTO_FREE uint64_t *heaviest = rc_calloc(tree->label_count, sizeof(*heaviest));
	size_t boxes[MAGNITUDES + 1] = { 0 };
	size_t bytes[MAGNITUDES + 1] = { 0 };

	for (size_t i = 0; i < outline->count; i++) {
		const struct rc_branch *branch = &outline->branches[i];
		uint64_t *most = &heaviest[branch->label];

		boxes[magnitude(branch->weight)]++;
		*most = branch->weight > *most ? branch->weight : *most;
	}
	for (size_t i = 0; i < tree->label_count; i++)
		if (heaviest[i])
			bytes[magnitude(heaviest[i])] += strlen(tree->labels[i].text);
	for (int at = MAGNITUDES - 1; at >= 0; at--) {
		boxes[at] += boxes[at + 1];
		bytes[at] += bytes[at + 1];
		if (boxes[at] > most_boxes || bytes[at] > most_name_bytes)
			return 2ULL << at ?: UINT64_MAX;
	}
	return 1;
}

static void add_box(struct rc_boxes *boxes, struct rc_box box)
{
	RC_PUSH(boxes->items, boxes->count, box);
	boxes->levels = box.depth < boxes->levels ? boxes->levels : box.depth + 1;
}

/* `rests` has, by depth, the weight left out under the boxes that lead to the last one. */
static void close_levels(struct rc_boxes *boxes, uint64_t *rests, uint32_t from, uint32_t to)
{
	for (uint32_t depth = from; depth > to; depth--) {
		if (rests[depth])
			add_box(boxes, (struct rc_box){ rests[depth], RC_NAME_OF_REST, depth });
		boxes->left_out += rests[depth];
		rests[depth] = 0;
	}
}

void rc_boxes_select(struct rc_boxes *boxes, const struct rc_call_tree *tree, size_t most_boxes,
		     size_t most_name_bytes)
{
	RC_AUTO_FREE uint32_t *names = rc_calloc(tree->label_count, sizeof(*names));
	RC_AUTO_FREE uint64_t *rests = rc_calloc(tree->levels + 2, sizeof(*rests));
	struct outline outline = make_outline(tree);
	uint32_t open = 1; /* the depth of the last box's children */

	*boxes = (struct rc_boxes){ .least = least_weight(tree, &outline, most_boxes,
							  most_name_bytes) };
	RC_PUSH(boxes->names, boxes->name_count, (struct rc_label){ "all", RC_LABEL_MARKER, NULL });
	RC_PUSH(boxes->names, boxes->name_count,
		(struct rc_label){ "<too narrow to keep>", RC_LABEL_MARKER, NULL });
	add_box(boxes, (struct rc_box){ outline.weight, RC_NAME_OF_ROOT, 0 });
	for (size_t i = 0; i < outline.count; i++) {
		const struct rc_branch *branch = &outline.branches[i];
		uint32_t depth = branch->depth + 1;

		if (depth > open)
			continue;
		close_levels(boxes, rests, open, depth);
		open = depth;
		if (branch->weight < boxes->least) {
			rests[depth] += branch->weight;
			continue;
		}

		uint32_t label = branch->label;

		if (!names[label]) {
			names[label] = boxes->name_count;
			RC_PUSH(boxes->names, boxes->name_count, tree->labels[label]);
		}
		add_box(boxes, (struct rc_box){ branch->weight, names[label], depth });
		open++;
	}
	close_levels(boxes, rests, open, 0);
	free(outline.branches);
}

void rc_boxes_destroy(struct rc_boxes *boxes)
{
	free(boxes->items);
	free(boxes->names);
}
