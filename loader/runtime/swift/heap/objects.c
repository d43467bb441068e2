/* Swift's heap ops: recognising an object by its header, and reading it by its kind. */
#include <inttypes.h>

#include "base/large.h"
#include "model/graph/select.h"
#include "runtime/dispatch/dispatch.h"
#include "runtime/swift/heap/state.h"

/* How far a closure context and a tail are scanned when nothing tells their sizes. */
#define CONTEXT_GUESS 64
#define TAIL_GUESS 256
/* The fields that tell the size of a collection or a string end within this many bytes. */
#define LONGEST_HEADER 64
#define MAX_RESOLUTIONS 20000000
#define MAX_SEARCH_BYTES (4LL << 30)
#define EXTRA_WALK_BYTES (256 << 20)

static void add_code(struct swift_heap *heap, const struct rc_module *module)
{
	for (size_t i = 0; i < module->segment_count; i++) {
		const GElf_Phdr *segment = &module->segments[i];
		uint64_t start = module->bias + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			RC_PUSH(heap->code, heap->code_count,
				(struct rc_span){ start, start + segment->p_filesz });
	}
}

static void *open_heap(const struct rc_heap_context *context)
{
	struct swift_heap *heap = rc_calloc(1, sizeof(*heap));
	const struct rc_space *space = context->space;

	*heap = (struct swift_heap){
		.context = context,
		.space = context->space,
		.graph = context->graph,
		.memory = rc_space_memory(context->space),
		.naming.effort = RC_NAMING_EFFORT(0),
		.modules.start = UINT64_MAX,
		.nil = rc_graph_intern(context->graph, RC_NIL),
		.dispatch = rc_graph_intern(context->graph, RC_DISPATCH_RUNTIME),
		.resolutions_left = MAX_RESOLUTIONS,
		.bytes_left = 4 * (int64_t)space->length + EXTRA_WALK_BYTES,
		.search_bytes_left = MAX_SEARCH_BYTES,
	};
	for (size_t i = 0; i < space->module_count; i++) {
		struct rc_span extent = rc_module_extent(space->modules[i]);

		heap->modules.start = rc_lesser(heap->modules.start, extent.start);
		heap->modules.end = rc_greater(heap->modules.end, extent.end);
		add_code(heap, space->modules[i]);
	}
	if (heap->code)
		qsort(heap->code, heap->code_count, sizeof(*heap->code), rc_compare_addresses);
	swift_types_init(heap);
	swift_catalog_load(heap);
	/* So that a budget can name it while there is none. */
	context->block_type(context, SWIFT_DATA_BYTES);
	return heap;
}

/* Boxes look like closure contexts until a reference to them is read, so fix their edges. */
static void rename_box_edges(struct rc_graph *graph)
{
	struct rc_numbers boxes = rc_nodes_of_kind(graph, RC_OBJECT_BOX);

	for (const uint32_t *box = boxes.items; box < boxes.items + boxes.count; box++)
		for (uint32_t i = graph->nodes[*box].first_edge; i < rc_edges_end(graph, *box); i++)
			if (graph->edges[i].kind == RC_EDGE_CAPTURE)
				graph->edges[i].kind = RC_EDGE_FIELD;
	free(boxes.items);
}

static void close_heap(void *reader)
{
	struct swift_heap *heap = reader;
	struct rc_index *tables[] = { &heap->layouts_by_metadata, &heap->shapes_by_metadata,
				      &heap->boxed_types,	  &heap->joined_names,
				      &heap->function_names,	  &heap->frame_sizes,
				      &heap->case_names,	  &heap->closure_types,
				      &heap->block_types,	  &heap->core_foundation_types };

	rename_box_edges(heap->graph);
	if (heap->undescribed)
		rc_graph_warn(heap->graph,
			      "%" PRIu64
			      " objects are of classes built without reflection metadata, "
			      "so their references are guessed",
			      heap->undescribed);
	if (heap->bytes_left < 0)
		rc_graph_warn_of_gap(heap->graph,
				     "some references are left out: the objects claim to be "
				     "several times as big as the memory that they are in");
	if (heap->layout_count >= SWIFT_MAX_LAYOUTS ||
	    heap->shapes_by_metadata.count >= SWIFT_MAX_SHAPES)
		rc_graph_warn_of_gap(
			heap->graph,
			"some objects may be left out: the process has more types than can be read");
	for (size_t i = 0; i < RC_LENGTH(tables); i++)
		rc_index_clear(tables[i]);
	free(heap->unmanaged);
	free(heap->code);
	swift_shapes_destroy(heap);
	swift_types_destroy(heap);
	swift_catalog_destroy(heap);
	rc_naming_state_destroy(&heap->naming);
	free(heap);
}

static bool has_side_table(uint64_t word)
{
	return (word & SWIFT_COUNT_SIDE_TABLE) == SWIFT_COUNT_SIDE_TABLE;
}

/* The counts, from the side table if there is one. 0 if that is not this object's. */
static uint64_t real_counts(const struct swift_heap *heap, uint64_t address, uint64_t word)
{
	if (!has_side_table(word))
		return word;

	const uint8_t *table = rc_space_at(heap->space, word << SWIFT_SIDE_TABLE_SHIFT,
					   SWIFT_SIDE_TABLE_COUNT + SWIFT_WORD);

	return table && rc_load_word(table) == address
		       ? rc_load_word(table + SWIFT_SIDE_TABLE_COUNT)
		       : 0;
}

static bool is_collection(const struct swift_shape *shape)
{
	return shape->kind >= RC_OBJECT_ARRAY && shape->kind <= RC_OBJECT_SET;
}

static const struct swift_layout *body_of(struct swift_heap *heap, const struct swift_shape *shape,
					  uint64_t address)
{
	return shape->captures ? swift_context_body(heap, shape->captures, address) : shape->body;
}

/* Whether the body covers all of a closure context. A known block's size must agree. */
static bool is_whole(const struct swift_shape *shape, const struct swift_layout *body,
		     struct rc_block block)
{
	return shape->captures && body->form == FORM_RECORD &&
	       (!block.size || block.size - body->size < block.slack);
}

/* What was asked of malloc, so that it is the same with every allocator. 0 if that is not known. */
static uint64_t size_asked(struct swift_heap *heap, const struct swift_shape *shape,
			   uint64_t address, struct rc_block block)
{
	const struct swift_layout *body = body_of(heap, shape, address);

	if (is_collection(shape))
		return swift_collection_size(heap, shape, address);
	if (shape->kind == RC_OBJECT_STRING)
		return swift_string_storage_size(heap, address);
	if (shape->kind == RC_OBJECT_CLOSURE)
		return is_whole(shape, body, block) || !block.size ? body->size : 0;
	/* Any class may have tail-allocated elements. */
	return shape->element || shape->opaque_tail || block.size >= body->size + block.slack
		       ? 0
		       : body->size;
}

static uint64_t size_of(struct swift_heap *heap, const struct swift_shape *shape, uint64_t address,
			struct rc_block block)
{
	uint64_t size = size_asked(heap, shape, address, block);

	if (block.size)
		return size ? rc_lesser(size, block.size) : block.size;

	const struct rc_span *mapping =
		size > RC_MIN_PAGE ? rc_space_mapping_at(heap->space, address) : NULL;
	const struct rc_span *end = heap->space->anonymous + heap->space->anonymous_count;

	/* It cannot be bigger than the memory that it is in, which may be several mappings. */
	while (mapping && mapping->end - address < size && mapping + 1 < end &&
	       mapping[1].start == mapping->end)
		mapping++;
	return !size || (mapping && mapping->end - address < size) ? shape->body->size : size;
}

/* A freed object keeps its deiniting bit, unless the allocator has written over its header. */
static bool is_live(uint64_t word, uint64_t counts, struct rc_block block)
{
	bool immortal = (counts & SWIFT_COUNT_IMMORTAL) == SWIFT_COUNT_IMMORTAL;

	return counts & SWIFT_COUNT_NATIVE && SWIFT_COUNT_UNOWNED(counts) &&
	       !(counts & SWIFT_COUNT_DEINITING) &&
	       (has_side_table(word) || !(counts & SWIFT_COUNT_SLOW) || (immortal && block.size));
}

static bool fill_node(struct swift_heap *heap, const struct swift_shape *shape, uint64_t counts,
		      struct rc_block block, struct rc_node *node)
{
	if (!shape || (block.size && block.size < shape->body->size))
		return false;
	node->type = shape->type;
	node->strong = SWIFT_COUNT_STRONG(counts);
	node->flags = (counts & SWIFT_COUNT_IMMORTAL) == SWIFT_COUNT_IMMORTAL ? RC_NODE_PINNED : 0;
	if (shape->kind == RC_OBJECT_TASK)
		swift_identify_task(heap, node);
	else
		node->size = size_of(heap, shape, node->address, block);
	return true;
}

static enum rc_heap_match identify(void *reader, const uint8_t *header, struct rc_block block,
				   struct rc_node *node)
{
	struct swift_heap *heap = reader;
	uint64_t word = rc_load_word(header + SWIFT_WORD);
	uint64_t counts = real_counts(heap, node->address, word);

	if (!is_live(word, counts, block) ||
	    !fill_node(heap, swift_shape_of(heap, rc_load_word(header), node->address), counts,
		       block, node))
		return RC_MATCH_NONE;
	return has_side_table(word) || SWIFT_COUNT_UNOWNED(counts) == 1 ? RC_MATCH_LIKELY
									: RC_MATCH_POSSIBLE;
}

static bool identify_quickly(void *reader, struct rc_block block, struct rc_node *node)
{
	struct swift_heap *heap = reader;
	const uint8_t *header = rc_space_at(heap->space, node->address, LONGEST_HEADER);
	const struct swift_shape *shape =
		header ? swift_known_shape(heap, rc_load_word(header)) : NULL;

	if (!shape || shape->kind > RC_OBJECT_STRING)
		return false;
	rc_read_ahead(header);

	uint64_t word = rc_load_word(header + SWIFT_WORD);
	uint64_t counts = real_counts(heap, node->address, word);

	return is_live(word, counts, block) && fill_node(heap, shape, counts, block, node);
}

static void guess_rest(struct swift_heap *heap, uint32_t node, uint64_t from, uint64_t to)
{
	uint64_t address = heap->graph->nodes[node].address;
	struct swift_walk walk = { heap, { .from = node, .kind = RC_EDGE_UNKNOWN }, false };

	swift_guess_span(&walk, (struct rc_span){ address + from, address + to }, 0);
}

/* Where no allocator tells an object's size, takes it to go on by `guess`, or up to the next. */
static uint64_t end_of_tail(const struct swift_heap *heap, uint32_t node, struct rc_block block,
			    uint64_t guess)
{
	const struct rc_node *object = &heap->graph->nodes[node];

	if (block.size)
		return block.size;
	return node + 1 < heap->graph->node_count
		       ? rc_lesser(object->size + guess, object[1].address - object->address)
		       : object->size + guess;
}

static void describe_context(struct swift_heap *heap, const struct swift_shape *shape,
			     uint32_t node, struct rc_block block)
{
	const struct rc_node *context = &heap->graph->nodes[node];
	const struct swift_layout *body = body_of(heap, shape, context->address);
	bool whole = is_whole(shape, body, block);
	/* A record of the wrong size is not to be trusted in any part. */
	bool typed = whole || (body->form == FORM_OPAQUE && body->size <= context->size);
	uint8_t *bytes = typed ? swift_bytes_to_walk(heap, context->address, body->size) : NULL;
	struct swift_walk walk = { heap, { .from = node, .kind = RC_EDGE_CAPTURE }, false };

	for (size_t i = 0; bytes && i < body->member_count; i++) {
		walk.edge.key = body->members[i].position;
		swift_walk_value(&walk, body->members[i].layout, bytes + body->members[i].offset,
				 0);
	}
	if (!whole)
		guess_rest(heap, node, typed ? body->size : SWIFT_OBJECT_HEADER,
			   end_of_tail(heap, node, block, CONTEXT_GUESS));
}

static void describe_instance(struct swift_heap *heap, const struct swift_shape *shape,
			      uint32_t node, struct rc_block block)
{
	const struct rc_node *object = &heap->graph->nodes[node];
	struct swift_walk walk = { heap,
				   { .from = node, .kind = RC_EDGE_FIELD },
				   rc_graph_takes_values(heap->graph) };
	uint32_t first_edge = heap->graph->edge_count;
	uint8_t *bytes;

	heap->undescribed += shape->undescribed;
	if (shape->undescribed)
		guess_rest(heap, node, SWIFT_OBJECT_HEADER, shape->body->size);
	else if (shape->body->member_count &&
		 (bytes = swift_bytes_to_walk(heap, object->address, shape->body->size)))
		swift_walk_value(&walk, shape->body, bytes, 0);
	if (shape->opaque_tail)
		guess_rest(heap, node, shape->body->size,
			   end_of_tail(heap, node, block, TAIL_GUESS));
	if (shape->family == FAMILY_CORE_FOUNDATION)
		swift_describe_core_foundation(heap, node, first_edge);
	else if (shape->family == FAMILY_TIMER)
		swift_describe_timer(heap, shape, node);
	else if (shape->family == FAMILY_TEST_RUN)
		swift_describe_test_run(heap, shape, node);
}

/* Weak references point to it, and it points back without owning. */
static void describe_side_table(struct swift_heap *heap, uint32_t node)
{
	const struct rc_heap_context *context = heap->context;
	uint64_t word = swift_word(heap, heap->graph->nodes[node].address + SWIFT_WORD);

	if (!has_side_table(word))
		return;

	uint32_t table = context->node_around(context, word << SWIFT_SIDE_TABLE_SHIFT);
	struct rc_block_claim claim = { context->block_type(context, "side table"),
					RC_WORDS_ARE_DATA, .owned = true };

	if (table != RC_NONE &&
	    heap->graph->nodes[table].address == word << SWIFT_SIDE_TABLE_SHIFT &&
	    context->claim(context, table, claim))
		rc_graph_add_edge(
			heap->graph,
			(struct rc_edge){ node, table,
					  .name = rc_graph_intern(heap->graph, "side table") });
}

static void describe(void *reader, uint32_t node, struct rc_block block)
{
	struct swift_heap *heap = reader;
	uint64_t address = heap->graph->nodes[node].address;
	const struct swift_shape *shape = swift_shape_of(heap, swift_word(heap, address), address);

	if (!shape)
		return;
	if (is_collection(shape))
		swift_describe_collection(heap, shape, node);
	else if (shape->kind == RC_OBJECT_STRING)
		swift_describe_string_storage(heap, node);
	else if (shape->kind == RC_OBJECT_CLOSURE)
		describe_context(heap, shape, node, block);
	else if (shape->kind == RC_OBJECT_TASK)
		swift_describe_task(heap, node);
	else
		describe_instance(heap, shape, node, block);
	describe_side_table(heap, node);
}

static bool describe_quickly(void *reader, uint32_t node, struct rc_edge_batch *batch)
{
	struct swift_heap *heap = reader;
	uint64_t address = heap->graph->nodes[node].address;
	const uint8_t *header = rc_space_at(heap->space, address, LONGEST_HEADER);
	const struct swift_shape *shape =
		header ? swift_known_shape(heap, rc_load_word(header)) : NULL;

	if (!shape || has_side_table(rc_load_word(header + SWIFT_WORD)))
		return false;
	rc_read_ahead(header);
	if (shape->kind == RC_OBJECT_STRING)
		return swift_describe_string_storage_quickly(heap, node);
	if (shape->kind == RC_OBJECT_ARRAY)
		return swift_describe_array_quickly(heap, shape, node, batch);
	if (is_collection(shape))
		return swift_describe_table_quickly(heap, shape, node, batch);
	return swift_follow_plan(heap, &shape->plan,
				 rc_space_at(heap->space, address, shape->body->size),
				 &(struct rc_edge){ .from = node, .kind = RC_EDGE_FIELD }, batch);
}

static void finish(void *reader)
{
	swift_list_tasks(reader);
	swift_name_blocks(reader);
	swift_guess_unmanaged_retains(reader);
}

static uint32_t unowned_count(void *reader, uint64_t address)
{
	return SWIFT_COUNT_UNOWNED(
		       real_counts(reader, address, swift_word(reader, address + SWIFT_WORD))) -
	       1;
}

const struct rc_heap_ops rc_swift_heap_ops = {
	.companion = &rc_dispatch_heap_ops,
	.open = open_heap,
	.close = close_heap,
	.identify = identify,
	.describe = describe,
	.identify_quickly = identify_quickly,
	.describe_quickly = describe_quickly,
	.finish = finish,
	.unowned_count = unowned_count,
	.is_task_handle = swift_is_task_handle,
	.wrapper = { SWIFT_CANARY, SWIFT_OBJECT_HEADER },
	.static_name = swift_static_name,
	.private_to = swift_private_to,
	.knows_sizes = true,
};
