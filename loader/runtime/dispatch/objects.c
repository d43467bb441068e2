/* Dispatch's heap ops: recognising its objects, and reading each by its class. */
#include <string.h>

#include "base/alloc.h"
#include "runtime/dispatch/state.h"

#define EXTRA_STEPS (1 << 20)
#define MAX_COUNT (1U << 30)
#define QUEUE_KINDS "queue_"

static const struct {
	const char *kind;
	const char *name;
	uint32_t least_size;
} classes[DISPATCH_CLASSES] = {
	[DISPATCH_QUEUE] = { QUEUE_KINDS, "dispatch_queue", QUEUE_SIZE },
	[DISPATCH_SOURCE] = { "source", "dispatch_source", QUEUE_SIZE },
	[DISPATCH_GROUP] = { "group", "dispatch_group", GROUP_SIZE },
	[DISPATCH_SEMAPHORE] = { "semaphore", "dispatch_semaphore", OBJECT_HEADER },
	[DISPATCH_DATA] = { "data", "dispatch_data", DATA_PARTS },
	[DISPATCH_CHANNEL] = { "io", "dispatch_io", OBJECT_HEADER },
	[DISPATCH_OPERATION] = { "operation", "dispatch_operation", OBJECT_HEADER },
	[DISPATCH_DISK] = { "disk", "dispatch_disk", OBJECT_HEADER },
	[DISPATCH_BLOCK] = { .name = "Block" },
};

static enum dispatch_class read_class(struct rc_space *space, uint64_t vtable)
{
	struct rc_dispatch_kind kind = rc_dispatch_vtable_kind(space, vtable);

	if (!strcmp(kind.name, QUEUE_KINDS "attr"))
		return DISPATCH_NONE;
	for (int i = DISPATCH_QUEUE; i < DISPATCH_BLOCK; i++)
		if (!strncmp(kind.name, classes[i].kind, strlen(classes[i].kind)))
			return i;
	return DISPATCH_NONE;
}

static enum dispatch_class class_of(struct dispatch_heap *heap, uint64_t vtable)
{
	uint64_t class;

	if (!rc_span_has(heap->library, vtable))
		return DISPATCH_NONE;
	if (!rc_words_get(&heap->classes_by_vtable, vtable, &class)) {
		class = read_class(heap->space, vtable);
		rc_words_put(&heap->classes_by_vtable, vtable, class);
	}
	return class;
}

/* The main queue and the global ones are variables, whose counts never change. */
static void find_static_queues(struct dispatch_heap *heap, const struct rc_module *module)
{
	for (size_t i = 0; i < module->segment_count; i++) {
		struct rc_span data = rc_module_data(module, i);
		uint64_t start = rc_round_up(data.start, 8);
		uint64_t end = rc_lesser(data.end, data.start + module->segments[i].p_filesz);
		const uint8_t *words =
			start < end ? rc_space_view(heap->space, start, end - start) : NULL;

		for (uint64_t at = 0; words && at + QUEUE_SIZE <= end - start; at += 8) {
			if (rc_load_word(words + at + OBJECT_INTERNAL_COUNT) !=
				    OBJECT_STATIC_COUNTS ||
			    read_class(heap->space, rc_load_word(words + at)) != DISPATCH_QUEUE)
				continue;
			RC_PUSH(heap->static_queues, heap->static_queue_count, start + at);
			heap->library = rc_module_extent(
				rc_space_module_at(heap->space, rc_load_word(words + at), 0));
		}
	}
}

static void *open_heap(const struct rc_heap_context *context)
{
	struct dispatch_heap *heap = rc_calloc(1, sizeof(*heap));
	const struct rc_space *space = context->space;

	*heap = (struct dispatch_heap){ context, context->space, context->graph,
					.steps_left = (int64_t)space->length / CONTINUATION_SIZE +
						      EXTRA_STEPS };
	memset(heap->types, 0xff, sizeof(heap->types));
	for (size_t i = 0; i < space->module_count; i++)
		find_static_queues(heap, space->modules[i]);
	return heap;
}

static void close_heap(void *reader)
{
	struct dispatch_heap *heap = reader;

	if (heap->steps_left < 0)
		rc_graph_warn_of_gap(heap->graph,
				     "some of what Dispatch holds is left out: its queues claim "
				     "to have more items than memory can hold");
	rc_index_clear(&heap->classes_by_vtable);
	rc_index_clear(&heap->block_classes);
	rc_index_clear(&heap->lasting_sources);
	free(heap->static_queues);
	free(heap);
}

static uint32_t type_of(struct dispatch_heap *heap, enum dispatch_class class)
{
	struct rc_graph *graph = heap->graph;

	if (heap->types[class] == RC_NONE)
		heap->types[class] = rc_graph_add_type(
			graph, (struct rc_graph_type){
				       .runtime = rc_graph_intern(graph, RC_DISPATCH_RUNTIME),
				       .name = rc_graph_intern(graph, classes[class].name),
				       .module = rc_graph_intern(graph, "Dispatch"),
				       .superclass = RC_NONE,
				       .kind = RC_OBJECT_OTHER,
			       });
	return heap->types[class];
}

/* All of the program's references together are one of Dispatch's own. */
static bool identify_object(struct dispatch_heap *heap, enum dispatch_class class,
			    struct rc_block block, struct rc_node *node)
{
	uint32_t internal = dispatch_u32(heap, node->address + OBJECT_INTERNAL_COUNT) + 1;
	uint32_t external = dispatch_external_count(heap, node->address);

	if (!internal || internal > MAX_COUNT || external > MAX_COUNT ||
	    (block.size && block.size < classes[class].least_size))
		return false;
	node->size = block.size ?: classes[class].least_size;
	node->strong = external + internal - (external > 0);
	if (class == DISPATCH_QUEUE)
		node->strong = dispatch_queue_count(heap, node->address, node->strong);
	/* What a source watches retains it too, but only until the program lets go. */
	if (class == DISPATCH_SOURCE)
		node->strong = external ?: 1;
	return true;
}

static enum rc_heap_match identify(void *reader, const uint8_t *header, struct rc_block block,
				   struct rc_node *node)
{
	struct dispatch_heap *heap = reader;
	enum dispatch_class class = class_of(heap, rc_load_word(header));

	if (class ? !identify_object(heap, class, block, node)
		  : !dispatch_identify_block(heap, header, block, node))
		return RC_MATCH_NONE;
	node->type = type_of(heap, class ?: DISPATCH_BLOCK);
	return RC_MATCH_LIKELY;
}

/* Data is a buffer, or a list of ranges of other data. */
static void describe_data(struct dispatch_heap *heap, uint32_t node)
{
	const struct rc_node data = heap->graph->nodes[node];
	uint64_t count = dispatch_word(heap, data.address + DATA_PART_COUNT);

	dispatch_own_block(heap, node, "bytes", "bytes of DispatchData",
			   dispatch_word(heap, data.address + DATA_BYTES));
	dispatch_add_field(heap, node, "deallocator",
			   dispatch_word(heap, data.address + DATA_DESTRUCTOR));
	for (uint32_t i = 0; i < count && DATA_PARTS + DATA_PART_SIZE * (i + 1ULL) <= data.size;
	     i++)
		dispatch_add_edge(heap, (struct rc_edge){ node, .key = i, .kind = RC_EDGE_INDEX },
				  dispatch_word(heap, data.address + DATA_PARTS +
							      DATA_PART_SIZE * (uint64_t)i));
}

static void describe(void *reader, uint32_t node, struct rc_block block RC_UNUSED)
{
	struct dispatch_heap *heap = reader;
	uint64_t address = heap->graph->nodes[node].address;
	enum dispatch_class class = class_of(heap, dispatch_word(heap, address));

	if (!class)
		return dispatch_describe_block(heap, node);
	dispatch_add_field(heap, node, "target", dispatch_word(heap, address + OBJECT_TARGET));
	dispatch_guess_field(heap, node, "context", dispatch_word(heap, address + OBJECT_CONTEXT));
	if (class == DISPATCH_QUEUE)
		dispatch_describe_queue(heap, node);
	else if (class == DISPATCH_SOURCE)
		dispatch_describe_source(heap, node);
	else if (class == DISPATCH_GROUP)
		dispatch_describe_group(heap, node);
	else if (class == DISPATCH_DATA)
		describe_data(heap, node);
}

static void finish(void *reader)
{
	struct dispatch_heap *heap = reader;

	dispatch_root_static_queues(heap);
	dispatch_root_lasting_sources(heap);
	if (heap->static_queue_count)
		dispatch_claim_spent_continuations(heap);
}

const struct rc_heap_ops rc_dispatch_heap_ops = {
	.open = open_heap,
	.close = close_heap,
	.identify = identify,
	.describe = describe,
	.finish = finish,
};
