/*
 * The threads that run tasks. The runtime and Dispatch keep a thread's task, executor and queue in
 * thread-local variables, whose offsets no stripped program tells, so those are searched.
 */
#include <string.h>

#include "runtime/dispatch/dispatch.h"
#include "runtime/dispatch/layout.h"
#include "runtime/swift/heap/tasks/lister.h"
#include "target/registers.h"

#define POOL_QUEUE "Swift global concurrent queue"
#define LOCALS_WITHIN 16384
#define MAX_STACK (64ULL << 20)
#define MAX_NATIVE_FRAMES 1024

/* What a thread points to, where its own variables come before its stack. */
struct survey {
	uint32_t task;
	uint64_t distance; /* of that pointer from its variables */
	uint64_t queue;
	uint32_t executor;
};

bool task_queue_is_named(struct swift_heap *heap, uint64_t queue, const char *label)
{
	size_t size = strlen(label) + 1;
	const uint8_t *text =
		rc_space_view(heap->space, swift_word(heap, queue + QUEUE_LABEL), size);

	return text && !memcmp(text, label, size);
}

static bool is_queue(struct swift_heap *heap, uint64_t address)
{
	return address % SWIFT_WORD == 0 && rc_space_at(heap->space, address, SWIFT_WORD) &&
	       strstr(rc_dispatch_vtable_kind(heap->space, swift_word(heap, address)).name,
		      "queue");
}

static void survey_word(struct task_lister *lister, struct survey *survey, struct rc_span stack,
			uint64_t slot, uint64_t distance)
{
	struct swift_heap *heap = lister->heap;
	uint64_t word = swift_word(heap, slot);
	uint32_t task = word ? task_at(lister, word) : RC_NONE;

	if (task != RC_NONE && survey->task == RC_NONE &&
	    lister->tasks->items[task].state == RC_TASK_RUNNING) {
		survey->task = task;
		survey->distance = distance;
	}
	if (!word || distance >= LOCALS_WITHIN)
		return;
	if (!survey->queue && is_queue(heap, word))
		survey->queue = word;
	/* A variable points to a record on the stack, which starts with the current executor. */
	if (!survey->executor && rc_span_has(stack, word) &&
	    rc_words_get(&lister->executor_names, swift_word(heap, word), &(uint64_t){ 0 }))
		survey->executor = task_number_of(lister, swift_word(heap, word));
}

static struct survey survey_thread(struct task_lister *lister, const struct rc_thread_state *thread)
{
	const struct rc_span *mapping =
		rc_space_mapping_at(lister->heap->space, thread->stack_pointer);
	struct rc_span stack = { thread->stack_pointer, thread->stack_pointer };
	struct survey survey = { .task = RC_NONE };
	bool are_below = rc_arch_thread_locals_are_below;

	if (mapping)
		stack.end = rc_lesser(mapping->end, stack.start + MAX_STACK);
	stack.end = rc_span_has(stack, thread->thread_pointer)
			    ? thread->thread_pointer
			    : rc_arch_find_thread_pointer(lister->heap->space, stack);
	stack.end &= -SWIFT_WORD;

	uint64_t locals = thread->thread_pointer ?: stack.end;
	/* Those below the thread pointer lead on into the stack, except for the main thread's. */
	uint64_t apart = are_below && locals == stack.end ? 0 : LOCALS_WITHIN;

	for (uint64_t distance = SWIFT_WORD; distance < apart; distance += SWIFT_WORD)
		survey_word(lister, &survey, stack,
			    are_below ? locals - distance : locals + distance, distance);
	for (uint64_t distance = SWIFT_WORD;
	     stack.start + distance <= stack.end &&
	     (survey.task == RC_NONE || apart + distance < LOCALS_WITHIN);
	     distance += SWIFT_WORD)
		survey_word(lister, &survey, stack, stack.end - distance, apart + distance);
	return survey;
}

/* Its record of where it resumes is stale, but its newest frame is the one that runs. */
static uint64_t newest_frame(struct swift_heap *heap, uint64_t task)
{
	uint64_t first = task_first_frame(heap, task);
	uint64_t newest = first;
	RC_AUTO_FREE uint64_t *blocks = NULL;
	size_t count = 0;

	for (uint64_t block = swift_word(heap, task + TASK_LAST_ALLOCATION);
	     block && count < MAX_CHAIN; block = swift_word(heap, block))
		RC_PUSH(blocks, count, block + ALLOCATION_HEADER);
	while (first && blocks && count--)
		if (swift_word(heap, blocks[count]) == newest &&
		    swift_is_code(heap, swift_word(heap, blocks[count] + FRAME_RETURN)))
			newest = blocks[count];
	return newest;
}

/* How many of the frames are above those of the runtime, and of whatever called that. */
static size_t count_own_frames(struct swift_heap *heap, uint64_t task, const uint64_t *frames,
			       size_t count)
{
	uint64_t first = task_first_frame(heap, task);
	size_t own = count;

	while (own && !task_is_runtime_code(heap, first, frames[own - 1]))
		own--;
	if (!own)
		return count;
	while (own && task_is_runtime_code(heap, first, frames[own - 1]))
		own--;
	return own;
}

/* The task's stack is the native one down to its async function, and then that one's callers. */
static void add_thread(struct task_lister *lister, const struct rc_thread_state *state,
		       struct survey survey)
{
	struct swift_heap *heap = lister->heap;
	struct rc_task *task = &lister->tasks->items[survey.task];
	uint64_t frames[MAX_NATIVE_FRAMES];
	size_t count = heap->context->unwind(&heap->context->program, heap->space, state, frames,
					     MAX_NATIVE_FRAMES);
	struct rc_task_thread thread = { state->id, rc_graph_intern(heap->graph, state->name),
					 survey.task,
					 .blocked =
						 rc_thread_is_in_system_call(heap->space, state) };

	if (task_queue_is_named(heap, survey.queue, POOL_QUEUE)) {
		thread.pool = task_number_of(lister, survey.queue);
		thread.pool_size = (uint16_t)swift_u32(heap, survey.queue + QUEUE_FLAGS);
	}
	thread.stack = task_native_stack(lister, 0, frames, count);
	RC_PUSH(lister->tasks->threads, lister->tasks->thread_count, thread);
	task->executor = survey.executor;
	task->stack = task_native_stack(lister, newest_frame(heap, task->address), frames,
					count_own_frames(heap, task->address, frames, count));
}

void task_find_threads(struct task_lister *lister)
{
	const struct rc_space *space = lister->heap->space;
	RC_AUTO_FREE struct survey *surveys = rc_calloc(space->thread_count, sizeof(*surveys));
	struct rc_index nearest = { 0 }; /* for each task, the thread that runs it */
	bool any_running = false;
	uint64_t best;

	for (uint32_t i = 0; i < lister->tasks->count; i++)
		any_running |= lister->tasks->items[i].state == RC_TASK_RUNNING;
	for (size_t i = 0; any_running && i < space->thread_count; i++) {
		surveys[i] = survey_thread(lister, &space->threads[i]);
		if (surveys[i].task != RC_NONE &&
		    !(lister->tasks->items[surveys[i].task].flags & RC_TASK_HELPER) &&
		    (!rc_words_get(&nearest, surveys[i].task + 1ULL, &best) ||
		     surveys[i].distance < surveys[best].distance))
			rc_words_put(&nearest, surveys[i].task + 1ULL, i);
	}
	for (uint32_t i = 0; i < nearest.count; i++) {
		best = ((const struct rc_word *)rc_index_at(&nearest, i))->value;
		add_thread(lister, &space->threads[best], surveys[best]);
	}
	rc_index_clear(&nearest);
}
