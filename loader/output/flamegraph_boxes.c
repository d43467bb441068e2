#include "output/flamegraph_boxes.h"

#include <string.h>

#define MAGNITUDES 64

static int magnitude(uint64_t weight)
{
	return MAGNITUDES - 1 - __builtin_clzll(weight | 1);
}

/* The smallest power of two that keeps the boxes, and their names, within the limits. */
static uint64_t least_weight(const struct rc_call_tree *tree)
{
	RC_AUTO_FREE uint64_t *heaviest = rc_calloc(tree->label_count, sizeof(*heaviest));
	size_t boxes[MAGNITUDES + 1] = { 0 };
	size_t bytes[MAGNITUDES + 1] = { 0 };

	for (size_t i = 0; i < tree->branch_count; i++) {
		const struct rc_branch *branch = &tree->branches[i];
		uint64_t *most = &heaviest[rc_branch_label(tree, branch)];

		boxes[magnitude(branch->weight)]++;
		*most = branch->weight > *most ? branch->weight : *most;
	}
	for (size_t i = 0; i < tree->label_count; i++)
		if (heaviest[i])
			bytes[magnitude(heaviest[i])] += strlen(tree->labels[i].text);
	for (int at = MAGNITUDES - 1; at >= 0; at--) {
		boxes[at] += boxes[at + 1];
		bytes[at] += bytes[at + 1];
		if (boxes[at] > RC_MOST_BOXES || bytes[at] > RC_MOST_NAME_BYTES)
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

void rc_boxes_select(struct rc_boxes *boxes, const struct rc_call_tree *tree)
{
	RC_AUTO_FREE uint32_t *names = rc_calloc(tree->label_count, sizeof(*names));
	RC_AUTO_FREE uint64_t *rests = rc_calloc(tree->levels + 2, sizeof(*rests));
	uint32_t open = 1; /* the depth of the last box's children */

	*boxes = (struct rc_boxes){ .least = least_weight(tree) };
	RC_PUSH(boxes->names, boxes->name_count, (struct rc_label){ "all", RC_LABEL_MARKER, NULL });
	RC_PUSH(boxes->names, boxes->name_count,
		(struct rc_label){ "<too narrow to keep>", RC_LABEL_MARKER, NULL });
	add_box(boxes, (struct rc_box){ tree->weight, RC_NAME_OF_ROOT, 0 });
	for (size_t i = 0; i < tree->branch_count; i++) {
		const struct rc_branch *branch = &tree->branches[i];
		uint32_t depth = branch->depth + 1;

		if (depth > open)
			continue;
		close_levels(boxes, rests, open, depth);
		open = depth;
		if (branch->weight < boxes->least) {
			rests[depth] += branch->weight;
			continue;
		}

		uint32_t label = rc_branch_label(tree, branch);

		if (!names[label]) {
			names[label] = boxes->name_count;
			RC_PUSH(boxes->names, boxes->name_count, tree->labels[label]);
		}
		add_box(boxes, (struct rc_box){ branch->weight, names[label], depth });
		open++;
	}
	close_levels(boxes, rests, open, 0);
}

void rc_boxes_destroy(struct rc_boxes *boxes)
{
	free(boxes->items);
	free(boxes->names);
}
