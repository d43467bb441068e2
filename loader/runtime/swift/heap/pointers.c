/* What unsafe pointers lead to: plain blocks, which take their owners' names, or objects. */
#include <string.h>

#include "model/graph/census.h"
#include "runtime/swift/heap/state.h"

/* With a block's type, whether the block is a buffer of bytes. */
#define HOLDS_BYTES (1ULL << 32)

/* Classes whose raw pointer is to bytes that they own. */
static const struct {
	const char *owner;
	const char *field;
	const char *name; /* null for the usual one */
} byte_buffers[] = {
	{ "__DataStorage", "_bytes", SWIFT_DATA_BYTES },
	{ "ByteBuffer._Storage", "bytes", NULL },
};

static const char *without_module(const struct rc_graph *graph, const struct rc_graph_type *type)
{
	const char *name = rc_graph_text(graph, type->name);
	const char *module = rc_graph_text(graph, type->module);
	size_t length = strlen(module);

	return !strncmp(name, module, length) && name[length] == '.' ? name + length + 1 : name;
}

/* As in `Parser.buffer`. A closure's captures have no names to give. */
static uint64_t name_block(struct swift_heap *heap, const struct rc_graph_type *owner,
			   rc_text_id field)
{
	const struct rc_heap_context *context = heap->context;
	const char *path = rc_graph_text(heap->graph, field);
	bool in_collection = owner->kind >= RC_OBJECT_ARRAY && owner->kind <= RC_OBJECT_SET;
	RC_AUTO_FREE char *type =
		in_collection ? rc_familiar_name(owner, rc_graph_text(heap->graph, owner->name))
			      : rc_strdup(without_module(heap->graph, owner));
	RC_AUTO_FREE char *name =
		rc_format("%s%s%s%s", type, in_collection ? "[]" : "", *path ? "." : "", path);

	if (owner->kind == RC_OBJECT_CLOSURE || owner->kind == RC_OBJECT_TASK)
		return RC_NONE;
	for (size_t i = 0; i < RC_LENGTH(byte_buffers); i++)
		if (!strcmp(type, byte_buffers[i].owner) && !strcmp(path, byte_buffers[i].field))
			return context->block_type(context, byte_buffers[i].name ?: name) |
			       HOLDS_BYTES;
	return context->block_type(context, name);
}

static bool points_to_numbers(struct swift_heap *heap, const struct swift_layout *pointer)
{
	const struct swift_layout *pointee = pointer->argument_count
						     ? swift_lay_out(heap, pointer->arguments[0])
						     : heap->unknown;

	return pointee->value && pointee->value != RC_VALUE_POINTER;
}

/* Numbers own no object. They are still read, since a C structure may be kept in bytes. */
static void claim_block(struct swift_heap *heap, const struct swift_layout *pointer,
			struct rc_edge edge)
{
	uint64_t key = (heap->graph->nodes[edge.from].type + 1ULL) << 32 | edge.name;
	uint64_t known;

	if (!rc_words_get(&heap->block_types, key, &known)) {
		known = name_block(heap, rc_node_type(heap->graph, edge.from), edge.name);
		rc_words_put(&heap->block_types, key, known);
	}

	bool numbers = known & HOLDS_BYTES || points_to_numbers(heap, pointer);

	heap->context->claim(
		heap->context, edge.to,
		(struct rc_block_claim){ (uint32_t)known,
					 numbers ? RC_WORDS_MAY_POINT : RC_WORDS_MAY_OWN,
					 .owned = numbers });
}

/* Each of Dispatch's classes retains the C object that it wraps. */
static bool wraps_dispatch_object(const struct swift_heap *heap, struct rc_edge edge)
{
	const struct rc_graph *graph = heap->graph;

	return rc_node_type(graph, edge.to)->runtime == heap->dispatch &&
	       !strcmp(rc_graph_text(graph, edge.name), "__wrapped");
}

void swift_walk_pointer(struct swift_walk *walk, const struct swift_layout *type, uint64_t address,
			rc_text_id name)
{
	struct swift_heap *heap = walk->heap;
	struct rc_edge edge = walk->edge;

	edge.to = heap->context->node_around(heap->context, address);
	edge.name = name;
	if (edge.to == RC_NONE || edge.to == edge.from)
		return;

	bool at_start = heap->graph->nodes[edge.to].address == address;

	if (!rc_is_block(heap->graph, edge.to)) {
		if (!at_start)
			return;
		edge.guessed = !wraps_dispatch_object(heap, edge);
		/* In a collection or a closure, an object's address is mostly just its identity. */
		if (edge.kind != RC_EDGE_FIELD)
			edge.strength = RC_EDGE_UNOWNED;
	} else if (at_start) {
		claim_block(heap, type, edge);
	}
	rc_graph_add_edge(heap->graph, edge);
}

/*
 * An Unmanaged may own an object whose count no typed reference explains. Several in one object,
 * such as the first and the last of a list, are taken to share one retain.
 */
void swift_guess_unmanaged_retains(struct swift_heap *heap)
{
	struct rc_graph *graph = heap->graph;

	if (!heap->unmanaged_count)
		return;

	RC_AUTO_FREE struct {
		uint32_t typed;
		uint32_t last_holder; /* plus 1 */
	} *targets = rc_calloc(graph->node_count, sizeof(*targets));

	for (uint32_t i = 0; i < graph->edge_count; i++)
		targets[graph->edges[i].to].typed +=
			graph->edges[i].strength == RC_EDGE_STRONG && !graph->edges[i].guessed;
	for (size_t i = 0; i < heap->unmanaged_count; i++) {
		struct rc_edge *edge = &graph->edges[heap->unmanaged[i]];

		if (edge->to == edge->from || targets[edge->to].last_holder == edge->from + 1 ||
		    targets[edge->to].typed >= graph->nodes[edge->to].strong)
			continue;
		targets[edge->to].last_holder = edge->from + 1;
		edge->strength = RC_EDGE_STRONG;
		edge->guessed = true;
	}
}
