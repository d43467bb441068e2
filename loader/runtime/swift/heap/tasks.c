/*
 * Tasks. Their frames have no reflection metadata, so what they hold is guessed. The layout is the
 * runtime's own; the part of it that has grown from release to release is searched, not assumed.
 */
#include "runtime/swift/heap/state.h"

#define TASK_FLAGS 32
#define TASK_RESUME_FUNCTION 56
#define TASK_RESUME_CONTEXT 64
#define TASK_STATUS 96
#define TASK_FIRST_SLAB 120
#define TASK_LEAST_SIZE 160
#define TASK_FRAGMENTS_END 272
#define TASK_IS_FUTURE (1U << 25)
#define STATUS_RUNNING 0x800
#define STATUS_ENQUEUED 0x1000
#define STATUS_COMPLETE 0x2000

/* A future: its state, its result's type, an error, and the result. */
#define FUTURE_SUCCESS 1
#define FUTURE_ERROR 2
#define FUTURE_THROWN 16
#define FUTURE_HEADER 24

/* A frame starts with its caller's frame and the function to return to. */
#define FRAME_RETURN 8
#define FRAME_HEADER 16
#define FRAME_ALIGNMENT 16
/* Before the first frame are the task's function, its closure context, and an error. */
#define FIRST_FRAME_FUNCTION (-24)
#define FIRST_FRAME_CLOSURE (-16)
#define FIRST_FRAME_WITHIN 8192

#define SLAB_NEXT 8
#define SLAB_CAPACITY 16
#define SLAB_USED 20
#define SLAB_HEADER 32

#define MAX_FRAME (1 << 24)
#define MAX_CHAIN 65536
#define MAX_CHILD_DEPTH 16

/* 0 if it is not found. */
static uint64_t first_frame(struct swift_heap *heap, uint64_t task)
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
	uint64_t frame = first_frame(heap, task);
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

/* Null at the end. All slabs start with the same word. */
static uint64_t next_slab(struct swift_heap *heap, uint64_t task, uint64_t slab)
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
	uint64_t slab = 0;

	node->size = first_span(heap, node->address).end - node->address;
	for (int i = 0; i < MAX_CHAIN && (slab = next_slab(heap, node->address, slab)); i++)
		node->size += SLAB_HEADER + swift_u32(heap, slab + SLAB_CAPACITY);
	/* Until it ends, the runtime holds it, even if nothing will ever resume it. */
	if (!(status & STATUS_COMPLETE))
		node->flags |= RC_NODE_PINNED |
			       (status & (STATUS_RUNNING | STATUS_ENQUEUED) ? RC_NODE_RUNNING : 0);
}

/* The innermost function of the program's own, since the standard library's say little. */
static uint64_t resume_function(struct swift_heap *heap, uint64_t task)
{
	uint64_t frame = swift_word(heap, task + TASK_RESUME_CONTEXT);
	uint64_t code = swift_word(heap, task + TASK_RESUME_FUNCTION);

	for (int i = 0; i < MAX_CHAIN && frame && swift_is_code(heap, code); i++) {
		if (swift_is_own_code(heap, code))
			return code;
		code = swift_word(heap, frame + FRAME_RETURN);
		frame = swift_word(heap, frame);
	}

	/* A task that has not started resumes in a runtime thunk, so name its entry function. */
	frame = first_frame(heap, task);
	return frame ? swift_word(heap, frame + FIRST_FRAME_FUNCTION)
		     : swift_word(heap, task + TASK_RESUME_FUNCTION);
}

static void walk_frames(struct swift_walk *walk, uint64_t task, int depth);

/* The task of an `async let` lies in its parent's frame, and its frames count as the parent's. */
static void walk_span(struct swift_walk *walk, uint64_t task, struct rc_span span, int depth)
{
	struct swift_heap *heap = walk->heap;
	uint64_t metadata = swift_word(heap, task);

	swift_guess_span(walk, span, 0);
	for (uint64_t at = span.start;
	     depth < MAX_CHILD_DEPTH && at < span.end && heap->bytes_left >= 0;
	     at += FRAME_ALIGNMENT)
		if (at != task && swift_word(heap, at) == metadata &&
		    !(swift_u32(heap, at + TASK_STATUS) & STATUS_COMPLETE))
			walk_frames(walk, at, depth + 1);
}

static void walk_frames(struct swift_walk *walk, uint64_t task, int depth)
{
	struct swift_heap *heap = walk->heap;
	uint64_t slab = 0;

	if (!depth)
		walk_span(walk, task, first_span(heap, task), depth);
	for (int i = 0; i < MAX_CHAIN && (slab = next_slab(heap, task, slab)); i++)
		walk_span(
			walk, task,
			(struct rc_span){ slab + SLAB_HEADER,
					  slab + SLAB_HEADER + swift_u32(heap, slab + SLAB_USED) },
			depth);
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

	if (swift_u32(heap, task->address + TASK_STATUS) & STATUS_COMPLETE) {
		walk.edge.kind = RC_EDGE_FIELD;
		if (swift_u32(heap, task->address + TASK_FLAGS) & TASK_IS_FUTURE)
			walk_result(&walk, task->address);
		return;
	}
	/* A running task's resume function is stale. */
	if (!(task->flags & RC_NODE_RUNNING))
		task->detail = swift_function_name(heap, resume_function(heap, task->address));
	walk_frames(&walk, task->address, 0);
}
