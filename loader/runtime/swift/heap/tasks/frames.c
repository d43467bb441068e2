/* What tasks hold. Their frames have no reflection metadata, so that is guessed. */
#include "runtime/swift/heap/tasks/lister.h"

#define SLAB_TYPE "frames of a task"
#define MAX_CHILD_DEPTH 16

uint64_t task_first_frame(struct swift_heap *heap, uint64_t task)
{
	for (uint64_t frame = task + TASK_LEAST_SIZE + 2ULL * FRAME_ALIGNMENT;
	     frame < task + FIRST_FRAME_WITHIN; frame += FRAME_ALIGNMENT)
		if (!swift_word(heap, frame) &&
		    swift_is_code(heap, swift_word(heap, frame + FRAME_RETURN)) &&
		    swift_is_code(heap, swift_word(heap, frame + FIRST_FRAME_FUNCTION)))
			return frame;
	return 0;
}

/* The module's data has a record for each async function: a relative pointer and a frame size. */
static uint64_t search_frame_size(struct swift_heap *heap, uint64_t function)
{
	const struct rc_module *module = rc_space_module_at(heap->space, function, PF_X);
	GElf_Shdr data;

	if (!module || !rc_module_section(module, ".data", &data))
		return FRAME_HEADER;

	uint64_t start = module->bias + data.sh_addr;
	const uint8_t *bytes = data.sh_size <= SWIFT_MAX_VALUE_SIZE && heap->search_bytes_left > 0
				       ? rc_space_view(heap->space, start, data.sh_size)
				       : NULL;

	heap->search_bytes_left -= bytes ? (int64_t)data.sh_size : 0;
	for (uint64_t at = 0; bytes && at + SWIFT_WORD <= data.sh_size; at += SWIFT_WORD) {
		uint64_t record = rc_load_word(bytes + at);

		if (start + at + (int32_t)record == function && record >> 32 <= MAX_FRAME)
			return record >> 32;
	}
	return FRAME_HEADER;
}

/* From the closure context to the end of the first frame. */
static struct rc_span first_span(struct swift_heap *heap, uint64_t task)
{
	uint64_t frame = task_first_frame(heap, task);
	uint64_t function = swift_word(heap, frame + FIRST_FRAME_FUNCTION);
	uint64_t size;

	if (!frame)
		return (struct rc_span){ task + TASK_LEAST_SIZE, task + TASK_LEAST_SIZE };
	if (!rc_words_get(&heap->frame_sizes, function, &size)) {
		size = search_frame_size(heap, function);
		rc_words_put(&heap->frame_sizes, function, size);
	}
	return (struct rc_span){ frame + FIRST_FRAME_CLOSURE, frame + size };
}

/* All slabs start with the same word. */
uint64_t task_next_slab(struct swift_heap *heap, uint64_t task, uint64_t slab)
{
	uint64_t next = swift_word(heap, slab ? slab + SLAB_NEXT : task + TASK_FIRST_SLAB);
	uint32_t capacity = swift_u32(heap, next + SLAB_CAPACITY);

	heap->bytes_left -= SLAB_HEADER;
	if (!next || heap->bytes_left < 0 || !capacity || capacity > MAX_FRAME ||
	    swift_u32(heap, next + SLAB_USED) > capacity ||
	    (slab && swift_word(heap, next) != swift_word(heap, slab)))
		return 0;
	return next;
}

void swift_identify_task(struct swift_heap *heap, struct rc_node *node)
{
	uint32_t status = swift_u32(heap, node->address + TASK_STATUS);

	node->size = first_span(heap, node->address).end - node->address;
	/* Until it ends, the runtime holds it, even if nothing will ever resume it. */
	if (!(status & STATUS_COMPLETE))
		node->flags |= RC_NODE_PINNED |
			       (status & (STATUS_RUNNING | STATUS_ENQUEUED) ? RC_NODE_RUNNING : 0);
}

/* A slab that is no block of its own lies in a parent's frames, or in an unknown allocator's
 * memory. */
static void claim_slab(struct swift_heap *heap, uint32_t task, uint64_t slab, int depth)
{
	const struct rc_heap_context *context = heap->context;
	uint32_t block = context->node_around(context, slab);
	uint64_t frames = slab + SLAB_HEADER;
	uint64_t end = frames + swift_u32(heap, slab + SLAB_CAPACITY);
	struct rc_block_claim claim = { .words = RC_WORDS_MAY_POINT, .owned = true };

	if (block != RC_NONE && heap->graph->nodes[block].address == slab) {
		claim.type = context->block_type(context, SLAB_TYPE);
		end = rc_greater(end, slab + heap->graph->nodes[block].size);
		if (context->claim(context, block, claim))
			rc_graph_add_edge(heap->graph,
					  (struct rc_edge){ task, block, .kind = RC_EDGE_FRAME });
	} else if (!depth) {
		heap->graph->nodes[task].size += end - slab;
	}
	context->ignore(context,
			(struct rc_span){ frames + swift_u32(heap, slab + SLAB_USED), end });
}

static void walk_frames(struct swift_walk *walk, uint64_t task, int depth);

/* One that has been awaited stays in the frame, but its slabs are freed. */
static bool is_child(struct swift_heap *heap, uint64_t task, uint64_t child)
{
	for (uint64_t record = 0; (record = task_next_record(heap, task, record));)
		if ((uint8_t)swift_word(heap, record) == RECORD_CHILD &&
		    swift_word(heap, record + RECORD_VALUE) == child)
			return true;
	return false;
}

/* The task of an `async let` lies in its parent's frame, and its frames count as the parent's. */
static void walk_span(struct swift_walk *walk, uint64_t task, struct rc_span span, int depth)
{
	struct swift_heap *heap = walk->heap;
	uint64_t metadata = swift_word(heap, task);

	swift_guess_span(walk, span, 0);
	for (uint64_t at = span.start;
	     depth < MAX_CHILD_DEPTH && at < span.end && heap->bytes_left >= 0;
	     at += FRAME_ALIGNMENT)
		if (at != task && swift_word(heap, at) == metadata && is_child(heap, task, at))
			walk_frames(walk, at, depth + 1);
}

static void walk_frames(struct swift_walk *walk, uint64_t task, int depth)
{
	struct swift_heap *heap = walk->heap;
	bool finished = swift_u32(heap, task + TASK_STATUS) & STATUS_COMPLETE;
	uint64_t slab = 0;

	if (!depth && !finished)
		walk_span(walk, task, first_span(heap, task), depth);
	for (int i = 0; i < MAX_CHAIN && (slab = task_next_slab(heap, task, slab)); i++) {
		uint64_t frames = slab + SLAB_HEADER;

		claim_slab(heap, walk->edge.from, slab, depth);
		if (!finished)
			walk_span(walk, task,
				  (struct rc_span){ frames,
						    frames + swift_u32(heap, slab + SLAB_USED) },
				  depth);
	}
}

static void walk_result(struct swift_walk *walk, uint64_t task)
{
	struct swift_heap *heap = walk->heap;

	for (uint64_t future = task + TASK_LEAST_SIZE; future < task + TASK_FRAGMENTS_END;
	     future += SWIFT_WORD) {
		uint64_t state = swift_word(heap, future);

		if (state != FUTURE_SUCCESS && state != FUTURE_ERROR)
			continue;

		const struct swift_layout *type = swift_lay_out(
			heap, swift_type_of_metadata(heap, swift_word(heap, future + SWIFT_WORD)));
		uint64_t result = rc_round_up(future + FUTURE_HEADER, type->alignment);

		if (type->form <= FORM_UNKNOWN)
			continue;
		if (state == FUTURE_ERROR) {
			type = heap->reference;
			result = future + FUTURE_THROWN;
		}

		uint8_t *value = swift_bytes_to_walk(heap, result, type->size);

		if (value)
			swift_walk_value(walk, type, value,
					 rc_graph_intern(heap->graph, state == FUTURE_ERROR
									      ? "error"
									      : "result"));
		return;
	}
}

void swift_describe_task(struct swift_heap *heap, uint32_t node)
{
	struct rc_node *task = &heap->graph->nodes[node];
	struct swift_walk walk = { heap, { .from = node, .kind = RC_EDGE_FRAME }, false };

	walk_frames(&walk, task->address, 0);
	if (swift_u32(heap, task->address + TASK_STATUS) & STATUS_COMPLETE) {
		walk.edge.kind = RC_EDGE_FIELD;
		if (swift_u32(heap, task->address + TASK_FLAGS) & TASK_IS_FUTURE)
			walk_result(&walk, task->address);
	}
}
