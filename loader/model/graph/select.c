#include "model/graph/select.h"

#include "base/alloc.h"
#include "base/large.h"

struct choice {
	const struct rc_graph *graph;
	const bool *wanted; /* by type */
};

static void select_slice(void *context, struct rc_slice slice, struct rc_numbers *chosen)
{
	const struct choice *choice = context;

	for (size_t node = slice.first; node < slice.end; node++) {
		rc_read_ahead(&choice->graph->nodes[node]);
		if (choice->wanted[choice->graph->nodes[node].type])
			RC_PUSH(chosen->items, chosen->count, node);
	}
}

struct rc_numbers rc_select_nodes(const struct rc_graph *graph, rc_type_test *test,
				  const void *context)
{
	RC_AUTO_FREE bool *wanted = rc_calloc(graph->type_count, sizeof(*wanted));
	bool any = false;

	for (uint32_t i = 0; i < graph->type_count; i++)
		any |= wanted[i] = test(&graph->types[i], context);
	return rc_parallel_select(any ? graph->node_count : 0, RC_SLICE_ITEMS, select_slice,
				  &(struct choice){ graph, wanted });
}

static bool has_kind(const struct rc_graph_type *type, const void *kind)
{
	return type->kind == *(const enum rc_object_kind *)kind;
}

struct rc_numbers rc_nodes_of_kind(const struct rc_graph *graph, enum rc_object_kind kind)
{
	return rc_select_nodes(graph, has_kind, &kind);
}
