/*
 * A sleeping task waits for a continuation. A timer starts a second task, the helper, whose closure
 * has a word of memory with that continuation in it. Cancelling the sleep changes only that word.
 */
#include "runtime/dispatch/dispatch.h"
#include "runtime/swift/heap/tasks/lister.h"

#define CLOSURE_WORDS 8
#define SMALLEST_SOURCE 112
#define LARGEST_SOURCE 160
#define TIMER_TYPE "<timer of a sleep>"

static bool was_never_enqueued(struct swift_heap *heap, const struct rc_task *task)
{
	return !(swift_u32(heap, task->address + TASK_FLAGS) & (TASK_PRIORITY | TASK_IS_CHILD));
}

static bool is_unstarted(struct swift_heap *heap, const struct rc_task *task)
{
	return task->state == RC_TASK_READY && !task->wait && was_never_enqueued(heap, task);
}

static uint64_t function_of(struct swift_heap *heap, const struct rc_task *task)
{
	return swift_word(heap, task_first_frame(heap, task->address) + FIRST_FRAME_FUNCTION);
}

/* RC_NONE if the sleep was cancelled. */
static uint32_t sleeper_of(struct task_lister *lister, const struct rc_task *helper)
{
	struct swift_heap *heap = lister->heap;
	uint64_t closure =
		swift_word(heap, task_first_frame(heap, helper->address) + FIRST_FRAME_CLOSURE);
	uint32_t node = heap->context->node_at(heap->context, closure);
	uint64_t size = node == RC_NONE ? 0 : heap->graph->nodes[node].size;

	for (uint64_t at = SWIFT_OBJECT_HEADER;
	     at + SWIFT_WORD <= rc_lesser(size, SWIFT_OBJECT_HEADER + CLOSURE_WORDS * SWIFT_WORD);
	     at += SWIFT_WORD) {
		uint32_t task = task_at(lister, swift_word(heap, swift_word(heap, closure + at)));

		if (task != RC_NONE && lister->tasks->items[task].wait == RC_WAIT_CONTINUATION)
			return task;
	}
	return RC_NONE;
}

static void set_time_left(const struct swift_heap *heap, struct rc_task *task,
			  const struct rc_dispatch_timer *timer)
{
	const struct rc_clocks *clocks = &heap->space->clocks;
	double deadline = (double)timer->deadline / 1e9;
	double now = timer->clock == RC_DISPATCH_UPTIME	      ? clocks->monotonic
		     : timer->clock == RC_DISPATCH_CONTINUOUS ? clocks->since_boot
							      : clocks->wall;

	if (!now)
		return;
	task->flags |= RC_TASK_TIMED;
	task->seconds_left = deadline > now ? deadline - now : 0;
}

/* With a tolerance, the timer's context is a pair: the timer, and the task. */
static struct rc_task *task_of_timer(struct task_lister *lister, uint64_t source,
				     struct rc_dispatch_timer *timer)
{
	struct swift_heap *heap = lister->heap;

	if (!rc_dispatch_timer_at(heap->space, source, timer) || timer->work.is_block)
		return NULL;

	uint64_t context = timer->work.context;
	uint32_t task = task_at(lister, swift_word(heap, context) == source
						? swift_word(heap, context + SWIFT_WORD)
						: context);

	return task == RC_NONE ? NULL : &lister->tasks->items[task];
}

static void read_timers(struct task_lister *lister, struct rc_index *functions)
{
	struct swift_heap *heap = lister->heap;

	for (uint32_t i = 0; i < heap->graph->node_count; i++) {
		const struct rc_node *node = &heap->graph->nodes[i];
		struct rc_dispatch_timer timer;
		struct rc_task *task = node->size >= SMALLEST_SOURCE && node->size <= LARGEST_SOURCE
					       ? task_of_timer(lister, node->address, &timer)
					       : NULL;

		/* The oldest form of sleep has no helper. */
		if (task && task->wait == RC_WAIT_CONTINUATION)
			task->wait = RC_WAIT_SLEEP;
		else if (task && is_unstarted(heap, task))
			rc_index_add(functions, &(uint64_t){ function_of(heap, task) }, NULL);
		else
			continue;
		set_time_left(heap, task, &timer);
	}
}

/* Its node gets a type of its own, so that no count of tasks includes it. */
static void fold_helper(struct task_lister *lister, struct rc_task *helper, uint32_t *type)
{
	struct rc_graph *graph = lister->heap->graph;
	struct rc_node *node = &graph->nodes[helper->node];
	struct rc_graph_type timer = graph->types[node->type];

	timer.name = rc_graph_intern(graph, TIMER_TYPE);
	timer.kind = RC_OBJECT_OTHER;
	if (*type == RC_NONE)
		*type = rc_graph_add_type(graph, timer);
	node->type = *type;
	helper->flags |= RC_TASK_HELPER;
}

void task_find_sleeps(struct task_lister *lister)
{
	struct swift_heap *heap = lister->heap;
	struct rc_tasks *tasks = lister->tasks;
	struct rc_index functions = RC_SET_OF(uint64_t); /* that helpers run */
	uint32_t type = RC_NONE;

	read_timers(lister, &functions);
	for (uint32_t i = 0; i < tasks->count; i++) {
		struct rc_task *helper = &tasks->items[i];
		uint32_t sleeper =
			is_unstarted(heap, helper) ? sleeper_of(lister, helper) : RC_NONE;

		if (sleeper == RC_NONE)
			continue;
		rc_index_add(&functions, &(uint64_t){ function_of(heap, helper) }, NULL);
		helper->parent = sleeper;
		tasks->items[sleeper].wait = RC_WAIT_SLEEP;
		tasks->items[sleeper].flags |= helper->flags & RC_TASK_TIMED;
		tasks->items[sleeper].seconds_left = helper->seconds_left;
	}
	for (uint32_t i = 0; i < tasks->count; i++) {
		struct rc_task *task = &tasks->items[i];

		if (!task->wait && was_never_enqueued(heap, task) &&
		    rc_index_find(&functions, &(uint64_t){ function_of(heap, task) }) !=
			    RC_NOT_FOUND)
			fold_helper(lister, task, &type);
	}
	rc_index_clear(&functions);
}
