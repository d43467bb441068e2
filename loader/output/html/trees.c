#include "output/html/trees.h"

#include <string.h>

#include "base/alloc.h"
#include "model/graph/retainers.h"
#include "output/flamegraph_boxes.h"
#include "output/graph/words.h"

/* What a box and its part of the labels take, as a rule. If they take more, fewer are kept. */
#define BOX_BYTES 48
#define RETAINER_BYTES 128
#define MOST_RETAINERS 20000

static json_object *new_tree(uint64_t least, uint64_t left_out)
{
	json_object *tree = rc_json_object();

	rc_json_count(tree, "least", least);
	rc_json_count(tree, "left_out", left_out);
	json_object_object_add(tree, "labels", rc_json_array());
	json_object_object_add(tree, "boxes", rc_json_array());
	return tree;
}

static json_object *add_label(json_object *tree, const char *text, const char *kind)
{
	json_object *label = rc_json_object();

	rc_json_text(label, "text", text);
	rc_json_text(label, "kind", kind);
	json_object_array_add(json_object_object_get(tree, "labels"), label);
	return label;
}

static void add_box(json_object *tree, struct rc_box box, uint64_t count)
{
	const uint64_t numbers[] = { box.depth, box.name, box.weight, count };
	json_object *boxes = json_object_object_get(tree, "boxes");

	for (size_t i = 0; i < RC_LENGTH(numbers); i++)
		json_object_array_add(boxes, json_object_new_uint64(numbers[i]));
}

static json_object *describe_calls(const struct rc_call_tree *calls, size_t most_boxes)
{
	static const char *const kinds[] = { [RC_LABEL_LIBRARY] = "library",
					     [RC_LABEL_OWN] = "own",
					     [RC_LABEL_MARKER] = "marker",
					     [RC_LABEL_TYPE] = "type" };
	struct rc_boxes boxes;

	rc_boxes_select(&boxes, calls, most_boxes, most_boxes * BOX_BYTES / 2);

	json_object *tree = new_tree(boxes.least, boxes.left_out);

	for (size_t i = 0; i < boxes.name_count; i++) {
		const struct rc_label *name = &boxes.names[i];
		json_object *label = add_label(tree, name->text,
					       i == RC_NAME_OF_REST ? "rest" : kinds[name->kind]);

		if (name->kind == RC_LABEL_OWN && *name->frame->file)
			rc_json_text(label, "file", name->frame->file);
	}
	for (size_t i = 0; i < boxes.count; i++)
		add_box(tree, boxes.items[i], 0);
	rc_boxes_destroy(&boxes);
	return tree;
}

/* Frees a tree that is too big, unless it has no more to lose. */
static bool keep(json_object *tree, size_t most_boxes, size_t most_bytes)
{
	if (html_clean(tree) <= most_bytes || most_boxes <= 1)
		return true;
	json_object_put(tree);
	return false;
}

json_object *html_call_tree(const struct rc_view *view, size_t most_bytes)
{
	struct rc_call_tree calls;
	size_t most = most_bytes / BOX_BYTES + 1;
	json_object *tree;

	rc_call_tree_build(&calls, view, RC_MERGE_BY_NAME);
	while (!keep(tree = describe_calls(&calls, most), most, most_bytes))
		most /= 2;
	rc_call_tree_destroy(&calls);
	return tree;
}

static const char *kind_of(const struct rc_graph *graph, const struct rc_retainer *branch)
{
	switch (branch->kind) {
	case RC_RETAINER_OBJECTS:
		return rc_is_block(graph, branch->example) ? "block" : "type";
	case RC_RETAINER_CYCLES:
	case RC_RETAINER_LOST:
	case RC_RETAINER_ABANDONED:
		return "leak";
	case RC_RETAINER_ROOT:
		return "root";
	case RC_RETAINER_REST:
		return "rest";
	default:
		return "marker";
	}
}

static uint32_t label_of(json_object *tree, struct rc_pool *labels,
			 const struct rc_heap_analysis *analysis, const struct rc_retainer *branch)
{
	const struct rc_graph *graph = analysis->graph;
	RC_AUTO_FREE char *name = rc_retainer_text(&analysis->reach, branch);
	RC_AUTO_FREE char *field = rc_retainer_field_text(graph, branch);
	RC_AUTO_FREE char *text = *field && strcmp(field, name) != 0
					  ? rc_format("%s: %s", field, name)
					  : rc_strdup(name);
	const char *type = branch->kind == RC_RETAINER_OBJECTS
				   ? rc_node_type_name(graph, branch->example)
				   : "";
	RC_AUTO_FREE char *key = rc_format("%d %s %s", branch->kind, text, type);
	uint32_t known = labels->count;
	uint32_t number = rc_pool_number(labels, key, strlen(key));

	if (number == known)
		rc_json_text(add_label(tree, text, kind_of(graph, branch)), "type", type);
	return number;
}

static json_object *describe_retainers(const struct rc_heap_analysis *analysis, uint32_t most)
{
	RC_AUTO_POOL struct rc_pool labels = { 0 };
	struct rc_retainers retainers = rc_retainers_find(analysis, most);
	json_object *tree = new_tree(retainers.least, retainers.left_out);

	for (const struct rc_retainer *it = retainers.items; it < retainers.items + retainers.count;
	     it++)
		add_box(tree,
			(struct rc_box){ it->bytes, label_of(tree, &labels, analysis, it),
					 it->depth },
			it->own_nodes);
	free(retainers.items);
	return tree;
}

json_object *html_retainer_tree(const struct rc_heap_analysis *analysis, size_t most_bytes)
{
	size_t most = most_bytes / RETAINER_BYTES + 1;
	json_object *tree;

	most = most < MOST_RETAINERS ? most : MOST_RETAINERS;
	while (!keep(tree = describe_retainers(analysis, most), most, most_bytes))
		most /= 2;
	return tree;
}
