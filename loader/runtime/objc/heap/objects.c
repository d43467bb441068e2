/* GNUstep's heap ops: recognising an object, and reading its instance variables. */
#include "base/alloc.h"
#include "runtime/objc/heap/state.h"

/* Base raises an exception beyond this. */
#define LARGEST_COUNT 0xffffff
/* From Base 1.31, flags for weak references and associations follow the count's 32 bits. */
#define FLAGS_AFTER_COUNT (0xffULL << 32)
#define EXTRA_STEPS (8 << 20)

static void declare(void *graph, const char *name, const char *module RC_UNUSED)
{
	rc_graph_declare(graph, name);
}

static void *open_heap(const struct rc_heap_context *context)
{
	struct objc_heap *heap = rc_calloc(1, sizeof(*heap));
	const struct rc_space *space = context->space;

	*heap = (struct objc_heap){ context, context->space, context->graph,
				    rc_space_memory(context->space),
				    .steps_left = (int64_t)space->length + EXTRA_STEPS };
	for (size_t i = 0; i < space->module_count; i++)
		rc_objc_list_types(space->modules[i], &heap->memory, declare, context->graph);
	return heap;
}

static void close_heap(void *reader)
{
	struct objc_heap *heap = reader;

	if (heap->steps_left <= 0)
		rc_graph_warn_of_gap(heap->graph,
				     "some Objective-C objects or references are left out: "
				     "they claim to be more than their memory can hold");
	objc_classes_destroy(heap);
	free(heap);
}

/* Before an object come a word of zeros and its count. Freeing it overwrites its class. */
static enum rc_heap_match identify(void *reader, const uint8_t *header RC_UNUSED,
				   struct rc_block block, struct rc_node *node)
{
	struct objc_heap *heap = reader;
	uint64_t address = node->address + (block.size ? GNUSTEP_PREFIX : 0);
	const uint8_t *prefix =
		rc_space_at(heap->space, address - GNUSTEP_PREFIX, GNUSTEP_PREFIX + 8);

	if (!prefix || rc_load_word(prefix))
		return RC_MATCH_NONE;

	uint64_t word = rc_load_word(prefix + GNUSTEP_PREFIX + GNUSTEP_COUNT) & ~FLAGS_AFTER_COUNT;
	const struct objc_class *class =
		word <= LARGEST_COUNT ? objc_class_at(heap, rc_load_word(prefix + GNUSTEP_PREFIX))
				      : NULL;
	uint64_t size = class ? GNUSTEP_PREFIX + class->size : 0;

	if (!class || (block.size && block.size < size))
		return RC_MATCH_NONE;
	node->address = address;
	node->type = class->type;
	node->strong = word + 1;
	/* Any object may have been given extra bytes. */
	node->size = block.size >= size + block.slack ? block.size : size;
	return RC_MATCH_POSSIBLE;
}

void objc_add_edge(const struct objc_heap *heap, struct rc_edge edge, uint64_t target)
{
	edge.to = heap->context->node_at(heap->context, target);
	if (edge.to != RC_NONE)
		rc_graph_add_edge(heap->graph, edge);
}

/* Nothing says whether a variable retains its object, so the edge is a guess. */
static void describe_ivar(struct objc_heap *heap, const struct objc_ivar *ivar, uint32_t node)
{
	uint64_t object = heap->graph->nodes[node].address;
	struct rc_edge edge = { node, .name = ivar->name, .kind = RC_EDGE_FIELD, .guessed = true };

	for (uint64_t at = rc_round_up(ivar->offset, 8);
	     ivar->refers && at + 8 <= ivar->end && heap->steps_left-- > 0; at += 8)
		objc_add_edge(heap, edge, rc_space_word(heap->space, object + at));
	if (!ivar->value_kind || !rc_graph_takes_values(heap->graph))
		return;

	uint64_t number = rc_space_number(heap->space, object + ivar->offset,
					  rc_value_width(ivar->value_kind));

	rc_graph_add_value(heap->graph, node,
			   (struct rc_value){ ivar->name, ivar->value_kind, .data = &number });
}

/* The root class's variables come first. */
static void describe_ivars(struct objc_heap *heap, const struct objc_class *class, uint32_t node)
{
	if (class->super && heap->steps_left-- > 0)
		describe_ivars(heap, class->super, node);
	for (size_t i = 0; i < class->ivar_count && heap->steps_left-- > 0; i++)
		describe_ivar(heap, &class->ivars[i], node);
}

static void describe(void *reader, uint32_t node, struct rc_block block RC_UNUSED)
{
	struct objc_heap *heap = reader;
	const struct objc_class *class =
		objc_class_at(heap, rc_space_word(heap->space, heap->graph->nodes[node].address));

	if (!class)
		return;
	objc_describe_storage(heap, class, node);
	describe_ivars(heap, class, node);
}

const struct rc_heap_ops rc_gnustep_heap_ops = {
	.open = open_heap,
	.close = close_heap,
	.identify = identify,
	.describe = describe,
	.keeps_unconfirmed_fields = true,
};
