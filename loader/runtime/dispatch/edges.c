#include "runtime/dispatch/state.h"

static struct rc_edge field_edge(struct dispatch_heap *heap, uint32_t from, const char *name)
{
	return (struct rc_edge){ from, .name = rc_graph_intern(heap->graph, name),
				 .kind = RC_EDGE_FIELD };
}

uint32_t dispatch_add_edge(struct dispatch_heap *heap, struct rc_edge edge, uint64_t target)
{
	edge.to = heap->context->node_at(heap->context, target);
	if (edge.to != RC_NONE)
		rc_graph_add_edge(heap->graph, edge);
	return edge.to;
}

uint32_t dispatch_add_field(struct dispatch_heap *heap, uint32_t from, const char *name,
			    uint64_t target)
{
	return target ? dispatch_add_edge(heap, field_edge(heap, from, name), target) : RC_NONE;
}

void dispatch_guess_field(struct dispatch_heap *heap, uint32_t from, const char *name,
			  uint64_t target)
{
	if (!target)
		return;

	struct rc_edge edge = field_edge(heap, from, name);

	edge.guessed = true;
	dispatch_add_edge(heap, edge, target);
}

void dispatch_own_block(struct dispatch_heap *heap, uint32_t from, const char *field,
			const char *type, uint64_t address)
{
	const struct rc_heap_context *context = heap->context;
	uint32_t block = context->node_around(context, address);

	if (block == RC_NONE || !rc_is_block(heap->graph, block))
		return;

	struct rc_edge edge = field_edge(heap, from, field);

	edge.to = block;
	context->claim(context, block,
		       (struct rc_block_claim){ context->block_type(context, type),
						RC_WORDS_MAY_POINT, .owned = true });
	rc_graph_add_edge(heap->graph, edge);
}
