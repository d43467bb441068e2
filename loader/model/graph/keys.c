/* Removing dictionary keys from a graph's values, where they recur as the text of strings. */
#include "base/alloc.h"
#include "model/graph.h"

static bool leads_to_key(const struct rc_graph *graph, const struct rc_edge *edge)
{
	uint8_t kind = rc_node_type(graph, edge->from)->kind;

	/* In a table of unknown layout, any reference may be to a key. */
	return edge->kind == RC_EDGE_KEY || edge->kind == RC_EDGE_MEMBER ||
	       (edge->kind == RC_EDGE_UNKNOWN &&
		(kind == RC_OBJECT_DICTIONARY || kind == RC_OBJECT_SET));
}

static bool is_storage(const struct rc_graph *graph, uint32_t node)
{
	uint8_t kind = rc_node_type(graph, node)->kind;

	return kind == RC_OBJECT_STRING || kind == RC_OBJECT_ARRAY || kind == RC_OBJECT_BOX;
}

/* Marks keys and set members, with the strings and arrays that they hold. False if none. */
static bool mark_keys(const struct rc_graph *graph, bool *is_key)
{
	RC_AUTO_FREE uint32_t *found = NULL;
	size_t count = 0;

	for (uint32_t i = 0; i < graph->edge_count; i++) {
		const struct rc_edge *edge = &graph->edges[i];

		if (!is_key[edge->to] && leads_to_key(graph, edge)) {
			is_key[edge->to] = true;
			RC_PUSH(found, count, edge->to);
		}
	}
	for (size_t next = 0; next < count; next++) {
		uint32_t node = found[next];

		for (uint32_t i = graph->nodes[node].first_edge; i < rc_edges_end(graph, node);
		     i++) {
			uint32_t held = graph->edges[i].to;

			if (!is_key[held] && is_storage(graph, held)) {
				is_key[held] = true;
				RC_PUSH(found, count, held);
			}
		}
	}
	return count;
}

/* Whether a text field is also a key, as `session.token` is in `sessions[session.token]`. */
static bool shares_key(const struct rc_graph *graph, const bool *is_key, uint32_t node,
		       const struct rc_value *value)
{
	if (value->kind != RC_VALUE_TEXT)
		return false;
	for (uint32_t i = graph->nodes[node].first_edge; i < rc_edges_end(graph, node); i++)
		if (graph->edges[i].name == value->name && is_key[graph->edges[i].to])
			return true;
	return false;
}

void rc_graph_drop_key_values(struct rc_graph *graph)
{
	RC_AUTO_FREE bool *is_key = rc_calloc(graph->node_count, sizeof(*is_key));

	if (!mark_keys(graph, is_key))
		return;

	const struct rc_graph before = *graph;
	struct rc_value value;

	graph->values = (struct rc_buffer){ 0 };
	graph->first_values = NULL;
	graph->first_value_count = 0;
	graph->last_valued = RC_NONE;
	rc_buffer_put(&graph->values, "", 1);
	for (uint32_t node = 0; node < graph->node_count; node++) {
		uint32_t cursor = rc_first_value(&before, node);

		while (!is_key[node] && rc_graph_next_value(&before, &cursor, &value))
			if (!shares_key(graph, is_key, node, &value))
				rc_graph_add_value(graph, node, value);
	}
	free(before.values.bytes);
	free(before.first_values);
}
