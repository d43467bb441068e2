#include "model/tasks.h"

#include <stdlib.h>

void rc_tasks_destroy(struct rc_tasks *tasks)
{
	free(tasks->items);
	free(tasks->threads);
	rc_index_clear(&tasks->frames);
}

struct rc_task rc_task_at(uint64_t address, uint32_t node)
{
	return (struct rc_task){ address, .node = node, .parent = UINT32_MAX, .awaited = UINT32_MAX,
				 .holder = UINT32_MAX };
}

uint32_t rc_tasks_push(struct rc_tasks *tasks, struct rc_task_frame frame)
{
	if (!tasks->frames.key_size)
		tasks->frames = RC_SET_OF(struct rc_task_frame);
	return rc_index_add(&tasks->frames, &frame, NULL) + 1;
}

uint32_t rc_task_stack_head(const struct rc_tasks *tasks, uint32_t stack)
{
	for (uint32_t at = stack; at; at = rc_task_frame(tasks, at)->caller)
		if (rc_task_frame(tasks, at)->own)
			return at;
	return stack;
}
