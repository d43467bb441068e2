/* GObject's heap ops: recognising GObjects, GParamSpecs and GStreamer's mini objects. */
#include "base/alloc.h"
#include "runtime/gobject/gobject.h"
#include "runtime/gobject/heap/state.h"

/* A larger count is half of a pointer. */
#define LARGEST_COUNT (1U << 24)
#define HAS_TOGGLE_REF 1
/* In GStreamer's public structs. Its flags mark the objects that it keeps for good. */
#define OBJECT_FLAGS 48
#define OBJECT_MAY_BE_LEAKED 1
#define MINI_FLAGS 16
#define MINI_MAY_BE_LEAKED 4
#define MINI_COPY 24
#define MINI_DISPOSE 32
#define MINI_FREE 40
#define MINI_BYTES 64

#define SMALLEST_TABLE 80
#define LARGEST_TABLE 112
#define EXTRA_STEPS (8 << 20)

static void *open_heap(const struct rc_heap_context *context)
{
	struct gobject_heap *heap = rc_calloc(1, sizeof(*heap));
	const struct rc_space *space = context->space;

	*heap = (struct gobject_heap){ context,
				       context->space,
				       context->graph,
				       rc_space_memory(context->space),
				       .program = context->program,
				       .steps_left = (int64_t)space->length + EXTRA_STEPS };
	heap->program.anchors = &heap->anchors;
	for (size_t i = 0; i < space->module_count; i++)
		heap->has_gstreamer |= rc_gstreamer_ops.detect(space->modules[i]);
	gobject_read_types(heap);
	for (size_t i = 0; i < space->module_count; i++) {
		const struct rc_module *module = space->modules[i];
		uint64_t nullify = rc_module_exported_function(module, "g_nullify_pointer").address;

		if (nullify) {
			heap->nullify_pointer = module->bias + nullify;
			gobject_read_slices(heap, module);
		}
		if (rc_gobject_ops.detect(module))
			gobject_read_signal_tables(heap, module);
	}
	return heap;
}

static void close_heap(void *reader)
{
	struct gobject_heap *heap = reader;

	gobject_name_fields(heap);
	if (heap->steps_left <= 0)
		rc_graph_warn_of_gap(heap->graph,
				     "some of GObject's objects or references are left out: "
				     "they claim to be more than their memory can hold");
	free(heap->types);
	free(heap->types_by_size);
	rc_index_clear(&heap->type_by_header);
	rc_index_clear(&heap->slabs);
	rc_index_clear(&heap->handler_lists);
	rc_index_clear(&heap->handler_places);
	rc_index_clear(&heap->signal_tables);
	free(heap);
}

static uint32_t count_of(const struct gobject_heap *heap, const struct gobject_type *type,
			 uint64_t object)
{
	return gobject_u32(heap, object + (type->family == GOBJECT_PARAM_SPEC ? GPARAM_SPEC_COUNT
									      : GOBJECT_COUNT));
}

/* A GValue and a GstStructure start with a boxed type too, but have no functions. */
static bool has_mini_functions(const struct gobject_heap *heap, uint64_t object)
{
	uint64_t copy = gobject_word(heap, object + MINI_COPY);
	uint64_t dispose = gobject_word(heap, object + MINI_DISPOSE);

	return gobject_is_code(heap, gobject_word(heap, object + MINI_FREE)) &&
	       (!copy || gobject_is_code(heap, copy)) &&
	       (!dispose || gobject_is_code(heap, dispose));
}

/* An object that is being finalized has no count left, and passes for a plain block. */
static bool is_alive(const struct gobject_heap *heap, const struct gobject_type *type,
		     uint64_t object)
{
	uint32_t count = count_of(heap, type, object);

	if (!count || count > LARGEST_COUNT)
		return false;
	if (type->family == GOBJECT_BOXED)
		return has_mini_functions(heap, object);
	/* A list's node that holds a class has a pointer where an object has its count and flags.
	 */
	return type->family == GOBJECT_PARAM_SPEC ||
	       !rc_space_mapping_at(heap->space, gobject_word(heap, object + GOBJECT_COUNT));
}

/* Its private data comes first, so try each type that a block of this size could have. */
static struct gobject_type *instance_in_block(const struct gobject_heap *heap, uint64_t address,
					      struct rc_block block)
{
	size_t low = 0;

	for (size_t high = heap->sized_count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (heap->types[heap->types_by_size[middle]].size <= block.size)
			low = middle + 1;
		else
			high = middle;
	}
	while (low--) {
		struct gobject_type *type = &heap->types[heap->types_by_size[low]];

		if (type->size + block.slack <= block.size)
			break;
		if (gobject_word(heap, address + type->private_size) == type->header)
			return type;
	}
	return NULL;
}

struct gobject_type *gobject_in_block(const struct gobject_heap *heap, uint64_t address,
				      struct rc_block block)
{
	struct gobject_type *type = instance_in_block(heap, address, block);

	if (!type && heap->has_gstreamer && block.size >= MINI_BYTES) {
		type = gobject_type_of(heap, gobject_word(heap, address));
		type = type && type->family == GOBJECT_BOXED ? type : NULL;
	}
	return type && is_alive(heap, type, address + type->private_size) ? type : NULL;
}

/* A toggle reference belongs to a language binding, whose own pointer may be disguised. */
static const char *keeper_of(const struct gobject_heap *heap, const struct gobject_type *type,
			     uint64_t object)
{
	if (type->family == GOBJECT_PARAM_SPEC)
		return NULL;
	if (type->family == GOBJECT_BOXED)
		return gobject_u32(heap, object + MINI_FLAGS) & MINI_MAY_BE_LEAKED ? "GStreamer"
										   : NULL;
	if (gobject_word(heap, object + GOBJECT_DATA) & HAS_TOGGLE_REF)
		return "a toggle reference";
	if (type->family == GOBJECT_PLAIN)
		return NULL;
	return gobject_u32(heap, object + OBJECT_FLAGS) & OBJECT_MAY_BE_LEAKED ? "GStreamer" : NULL;
}

static enum rc_heap_match identify(void *reader, const uint8_t *header, struct rc_block block,
				   struct rc_node *node)
{
	struct gobject_heap *heap = reader;
	struct gobject_type *type = block.size ? gobject_in_block(heap, node->address, block)
					       : gobject_type_of(heap, rc_load_word(header));

	if (!type || (!block.size && !is_alive(heap, type, node->address)))
		return RC_MATCH_NONE;
	node->address += block.size ? type->private_size : 0;
	node->type = gobject_type_in_graph(heap, type);
	node->size = type->size ?: rc_greater(block.size, MINI_BYTES);
	node->strong = count_of(heap, type, node->address);
	node->flags = keeper_of(heap, type, node->address) ? RC_NODE_PINNED : 0;
	return RC_MATCH_POSSIBLE;
}

static void describe(void *reader, uint32_t node, struct rc_block block RC_UNUSED)
{
	struct gobject_heap *heap = reader;
	uint64_t object = heap->graph->nodes[node].address;
	const struct gobject_type *type = gobject_type_of(heap, gobject_word(heap, object));

	if (!type)
		return;

	const char *keeper = keeper_of(heap, type, object);
	uint64_t end = object - type->private_size + type->size;

	if (keeper)
		rc_graph_add_root(heap->graph,
				  (struct rc_root){ node, rc_graph_intern(heap->graph, keeper),
						    RC_ROOT_RUNTIME });
	/* GSlice does not clear the padding after an instance. */
	if (type->size && end % RC_OBJECT_ALIGNMENT && heap->slabs.count &&
	    heap->context->node_around(heap->context, end) == node)
		gobject_ignore(heap, end, -end % RC_OBJECT_ALIGNMENT);
	heap->context->set_words(heap->context, node, RC_WORDS_MAY_OWN);
	gobject_describe_links(heap, type, node);
}

static void finish(void *reader)
{
	struct gobject_heap *heap = reader;

	gobject_describe_whole_slabs(heap);
	for (uint32_t node = 0; node < heap->graph->node_count; node++) {
		uint64_t size = heap->graph->nodes[node].size;

		if (size >= SMALLEST_TABLE && size <= LARGEST_TABLE &&
		    rc_is_block(heap->graph, node))
			gobject_describe_table(heap, node);
	}
}

const struct rc_heap_ops rc_gobject_heap_ops = {
	.open = open_heap,
	.close = close_heap,
	.identify = identify,
	.split = gobject_split_slab,
	.describe = describe,
	.finish = finish,
};
