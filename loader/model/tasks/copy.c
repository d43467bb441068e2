#include "model/tasks/copy.h"

#include "base/alloc.h"

static uint32_t shifted(uint32_t index, uint32_t first)
{
	return index == RC_NONE ? RC_NONE : index + first;
}

static uint32_t renumbered(uint32_t number, uint32_t used)
{
	return number ? number + used : 0;
}

static rc_text_id copy_text(struct rc_graph *graph, const struct rc_graph *other, rc_text_id text)
{
	return rc_graph_intern(graph, rc_graph_text(other, text));
}

void rc_tasks_absorb(struct rc_graph *graph, const struct rc_graph *other, uint32_t first_node)
{
	struct rc_tasks *tasks = &graph->tasks;
	const struct rc_tasks *theirs = &other->tasks;
	RC_AUTO_FREE uint32_t *stacks = rc_calloc(theirs->frames.count + 1, sizeof(*stacks));
	/* A task makes up at most three numbers, so those above this are free. */
	uint32_t used = 3 * tasks->count;
	uint32_t first = tasks->count;

	for (uint32_t stack = 1; stack <= theirs->frames.count; stack++) {
		struct rc_task_frame frame = *rc_task_frame(theirs, stack);

		frame.caller = stacks[frame.caller];
		frame.function = copy_text(graph, other, frame.function);
		frame.module = copy_text(graph, other, frame.module);
		frame.file = copy_text(graph, other, frame.file);
		stacks[stack] = rc_tasks_push(tasks, frame);
	}
	for (uint32_t i = 0; i < theirs->count; i++) {
		struct rc_task task = theirs->items[i];

		task.node += first_node;
		task.holder = shifted(task.holder, first_node);
		task.parent = shifted(task.parent, first);
		task.awaited = shifted(task.awaited, first);
		task.stack = stacks[task.stack];
		task.group = renumbered(task.group, used);
		task.awaited_group = renumbered(task.awaited_group, used);
		task.executor = renumbered(task.executor, used);
		task.name = copy_text(graph, other, task.name);
		task.executor_name = copy_text(graph, other, task.executor_name);
		task.holder_name = copy_text(graph, other, task.holder_name);
		RC_PUSH(tasks->items, tasks->count, task);
	}
	for (uint32_t i = 0; i < theirs->thread_count; i++) {
		struct rc_task_thread thread = theirs->threads[i];

		thread.name = copy_text(graph, other, thread.name);
		thread.task += first;
		thread.stack = stacks[thread.stack];
		thread.pool = renumbered(thread.pool, used);
		RC_PUSH(tasks->threads, tasks->thread_count, thread);
	}
}
