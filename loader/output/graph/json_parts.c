#include "output/graph/json_parts.h"

#include <ctype.h>
#include <string.h>

static void set_if_any(json_object *object, const char *key, const char *text)
{
	if (*text)
		rc_json_text(object, key, text);
}

/* Addresses are text: many readers of JSON keep only 53 bits of a number. */
void heap_json_identify(json_object *object, const struct rc_graph *graph, uint32_t node)
{
	const struct rc_graph_type *type = rc_node_type(graph, node);

	rc_json_text(object, "address", rc_address_text(graph, node).text);
	rc_json_text(object, "type", rc_graph_text(graph, type->name));
	set_if_any(object, "function", rc_function_of(graph, node));
	set_if_any(object, "file", rc_graph_text(graph, type->file));
	if (type->line)
		rc_json_count(object, "line", type->line);
}

static json_object *describe_edge(const struct rc_graph *graph, const struct rc_edge *edge)
{
	json_object *object = rc_json_object();
	RC_AUTO_FREE char *name = rc_edge_text(graph, edge, false);

	rc_json_text(object, "kind", rc_edge_kind_names[edge->kind]);
	rc_json_text(object, "name", name);
	if (edge->kind == RC_EDGE_INDEX || edge->kind == RC_EDGE_CAPTURE)
		rc_json_count(object, "key", edge->key);
	else if (edge->kind == RC_EDGE_VALUE)
		set_if_any(object, "key", rc_graph_text(graph, edge->key));
	rc_json_text(object, "strength", rc_strength_names[edge->strength]);
	rc_json_flag(object, "guessed", edge->guessed);
	return object;
}

static json_object *describe_root(const struct rc_reach *reach, uint32_t node)
{
	json_object *object = rc_json_object();
	struct rc_root label = rc_root_label(reach, node);
	const char *leaked = reach->flags[node] & RC_IS_LOST ? "lost" : "leak";

	rc_json_text(object, "kind",
		     rc_is_leaked(reach, node) ? leaked : rc_root_kind_names[label.kind]);
	rc_json_text(object, "name", rc_graph_text(reach->graph, label.name));
	return object;
}

json_object *heap_json_path(const struct rc_heap_analysis *analysis, const struct rc_path *path)
{
	json_object *object = rc_json_object();
	json_object *steps = rc_json_array();
	RC_AUTO_FREE char *text = rc_path_text(&analysis->reach, path);

	for (const struct rc_step *step = path->steps; step < path->steps + path->step_count;
	     step++) {
		json_object *item = describe_edge(analysis->graph, step->edge);

		heap_json_identify(item, analysis->graph, step->edge->from);
		if (step->times > 1)
			rc_json_count(item, "times", step->times);
		if (step->skipped)
			rc_json_count(item, "skipped", step->skipped);
		json_object_array_add(steps, item);
	}
	rc_json_text(object, "text", text);
	json_object_object_add(object, "root", describe_root(&analysis->reach, path->start));
	rc_json_count(object, "length", path->length);
	json_object_object_add(object, "steps", steps);
	heap_json_identify(object, analysis->graph, path->end);
	return object;
}

/* JSON has no infinity, no NaN and no hexadecimal, so those are text. */
static json_object *describe_element(const struct rc_value *value, uint64_t index)
{
	struct rc_number number = rc_element_text(value, index);

	if (value->kind == RC_VALUE_BOOL)
		return json_object_new_boolean(*number.text == 't');
	if (value->kind == RC_VALUE_POINTER || !isdigit(number.text[*number.text == '-']))
		return json_object_new_string(number.text);
	return json_object_new_double_s(0, number.text);
}

static json_object *describe_case(const struct rc_graph *graph, const struct rc_value *value)
{
	json_object *object = rc_json_object();
	RC_AUTO_FREE char *field = NULL;
	const char *text = rc_case_text(graph, value, &field);

	rc_json_text(object, "name", field);
	if (!strcmp(text, RC_NIL))
		json_object_object_add(object, "value", NULL);
	else
		rc_json_text(object, "value", text);
	return object;
}

static json_object *describe_value(const struct rc_graph *graph, const struct rc_value *value)
{
	json_object *object = rc_json_object();

	rc_json_text(object, "name", rc_graph_text(graph, value->name));
	if (value->kind == RC_VALUE_TEXT) {
		RC_AUTO_FREE char *preview = rc_preview_text(value, false);

		rc_json_text(object, "value", preview);
	} else if (value->array) {
		json_object *elements = rc_json_array();

		for (uint64_t i = 0; i < value->stored; i++)
			json_object_array_add(elements, describe_element(value, i));
		json_object_object_add(object, "value", elements);
	} else {
		json_object_object_add(object, "value", describe_element(value, 0));
	}
	if (value->array)
		rc_json_count(object, "length", value->length);
	return object;
}

json_object *heap_json_node(const struct rc_heap_analysis *analysis, uint32_t node)
{
	const struct rc_graph *graph = analysis->graph;
	json_object *object = rc_json_object();
	json_object *edges = rc_json_array();
	json_object *values = rc_json_array();
	uint32_t cursor = rc_first_value(graph, node);
	struct rc_value value;

	for (uint32_t i = graph->nodes[node].first_edge; i < rc_edges_end(graph, node); i++) {
		json_object *edge = describe_edge(graph, &graph->edges[i]);

		rc_json_text(edge, "to", rc_address_text(graph, graph->edges[i].to).text);
		json_object_array_add(edges, edge);
	}
	while (rc_graph_next_value(graph, &cursor, &value))
		json_object_array_add(values, rc_value_is_case(&value)
						      ? describe_case(graph, &value)
						      : describe_value(graph, &value));
	heap_json_identify(object, graph, node);
	rc_json_text(object, "kind", rc_object_kind_names[rc_node_type(graph, node)->kind]);
	rc_json_count(object, "size", graph->nodes[node].size);
	rc_json_count(object, "strong", graph->nodes[node].strong);
	rc_json_count(object, "retained", analysis->dominators.retained[node]);
	rc_json_flag(object, "leaked", rc_is_leaked(&analysis->reach, node));
	if (analysis->reach.flags[node] & RC_IS_ROOT)
		json_object_object_add(object, "root", describe_root(&analysis->reach, node));
	json_object_object_add(object, "edges", edges);
	json_object_object_add(object, "values", values);
	return object;
}
