/*
 * Async stacks. A task has the function in which it resumes, and each frame that of its caller.
 * These are entries, not return addresses.
 */
#include "runtime/swift/heap/tasks/lister.h"

#define CLOSURE_WORDS 6
#define MAX_THUNKS 6

struct stack {
	uint32_t top;
	uint32_t forwards;
};

struct push {
	struct {
		uint64_t code;
		struct stack caller;
	} key;
	struct stack result;
};

void task_stacks_init(struct task_lister *lister)
{
	lister->places = RC_INDEX_OF(struct task_place);
	lister->pushes = RC_INDEX_OF(struct push);
}

void task_stacks_destroy(struct task_lister *lister)
{
	rc_pool_destroy(&lister->texts);
	rc_index_clear(&lister->places);
	rc_index_clear(&lister->pushes);
	free(lister->frames);
	free(lister->chain);
}

static struct stack push(struct task_lister *lister, struct stack stack, uint64_t code)
{
	struct push key = { .key = { code, stack } };
	bool added;
	struct push *known = rc_index_item(&lister->pushes, &key, &added);

	if (!added)
		return known->result;

	struct task_place place = task_place_of(lister, code);

	for (uint32_t i = place.first; i < place.first + place.count; i++) {
		struct rc_task_frame frame = lister->frames[i].frame;
		const struct rc_task_frame *top =
			stack.forwards ? rc_task_frame(lister->tasks, stack.top) : NULL;

		frame.caller = top && top->function == frame.function ? top->caller : stack.top;
		stack = (struct stack){ rc_tasks_push(lister->tasks, frame),
					lister->frames[i].forwards };
	}
	return known->result = stack;
}

/* The first frame's caller is the runtime, which is left out. */
static struct stack callers_of(struct task_lister *lister, uint64_t frame)
{
	struct swift_heap *heap = lister->heap;
	size_t count = 0;

	for (uint64_t caller; (caller = swift_word(heap, frame)); frame = caller) {
		uint64_t code = swift_word(heap, frame + FRAME_RETURN);

		heap->bytes_left -= FRAME_HEADER;
		if (count == MAX_CHAIN || heap->bytes_left < 0 || !swift_is_code(heap, code))
			break;
		if (count == lister->chain_capacity)
			RC_PUSH(lister->chain, lister->chain_capacity, 0);
		lister->chain[count++] = code;
	}

	struct stack stack = { 0 };

	if (swift_word(heap, frame))
		stack.top =
			rc_tasks_push(lister->tasks,
				      (struct rc_task_frame){ .function = rc_graph_intern(
								      heap->graph, RC_CUT_SHORT) });
	while (count--)
		stack = push(lister, stack, lister->chain[count] | IS_ENTRY);
	return stack;
}

/* A thunk's closure has the function that it calls, as a record that points to it, and its closure.
 */
static uint64_t function_behind(struct swift_heap *heap, uint64_t *closure)
{
	for (uint64_t i = 0; *closure && i < CLOSURE_WORDS; i++) {
		uint64_t slot = *closure + SWIFT_OBJECT_HEADER + i * SWIFT_WORD;
		uint64_t record = swift_word(heap, slot);

		if (!rc_space_module_at(heap->space, record, 0) ||
		    !swift_is_code(heap, swift_relative(heap, record)) ||
		    swift_u32(heap, record + 4) - FRAME_HEADER > MAX_FRAME ||
		    swift_is_code(heap, record))
			continue;
		*closure = swift_word(heap, slot + SWIFT_WORD);
		return swift_relative(heap, record);
	}
	return 0;
}

static uint32_t unstarted_stack(struct task_lister *lister, uint64_t frame)
{
	struct swift_heap *heap = lister->heap;
	uint64_t function = swift_word(heap, frame + FIRST_FRAME_FUNCTION);
	uint64_t closure = swift_word(heap, frame + FIRST_FRAME_CLOSURE);
	struct stack stack = { 0 };

	for (int i = 0; !stack.top && i < MAX_THUNKS && swift_is_code(heap, function); i++) {
		stack = push(lister, stack, function | IS_ENTRY);
		function = stack.top ? 0 : function_behind(heap, &closure);
	}
	return stack.top;
}

/* Its closure is freed, but its slab still has the frames that its thunks called. */
static uint32_t finished_stack(struct task_lister *lister, uint64_t task, uint64_t frame)
{
	struct swift_heap *heap = lister->heap;
	uint64_t function = swift_word(heap, frame + FIRST_FRAME_FUNCTION);
	struct stack stack = push(lister, (struct stack){ 0 }, function | IS_ENTRY);
	uint64_t slab = stack.top ? 0 : task_next_slab(heap, task, 0);
	uint64_t end = slab + rc_lesser(swift_u32(heap, slab + SLAB_CAPACITY), RC_MIN_PAGE);

	for (uint64_t at = slab + SLAB_HEADER; slab && !stack.top && at < end;
	     at += FRAME_ALIGNMENT) {
		function = swift_word(heap, at + FRAME_RETURN);
		if (swift_word(heap, at) != frame || !swift_is_code(heap, function))
			continue;
		stack = push(lister, stack, function | IS_ENTRY);
		frame = at;
	}
	return stack.top;
}

uint32_t task_stack(struct task_lister *lister, const struct rc_task *task)
{
	struct swift_heap *heap = lister->heap;
	uint64_t first = task_first_frame(heap, task->address);
	uint64_t frame = swift_word(heap, task->address + TASK_RESUME_CONTEXT);
	uint64_t code = swift_word(heap, task->address + TASK_RESUME_FUNCTION);
	bool is_adapter = task_is_runtime_code(heap, first, code);
	struct stack stack;

	if (task->state == RC_TASK_FINISHED)
		return first ? finished_stack(lister, task->address, first) : 0;
	if (is_adapter && frame == first)
		return unstarted_stack(lister, first);
	stack = callers_of(lister, frame);
	/* A continuation's frame returns to the function in which the task resumes. */
	if (is_adapter || !swift_is_code(heap, code) ||
	    code == swift_word(heap, frame + FRAME_RETURN))
		return stack.top;
	return push(lister, stack, code | IS_ENTRY).top;
}

uint32_t task_native_stack(struct task_lister *lister, uint64_t frame, const uint64_t *native,
			   size_t count)
{
	struct stack stack = frame ? callers_of(lister, frame) : (struct stack){ 0 };

	while (count--)
		stack = push(lister, stack, native[count]);
	return stack.top;
}
