#include "record/tasks.h"

#include "base/alloc.h"

static void put_task(struct rc_chunk_writer *writer, const struct rc_task *task,
		     const struct rc_task *previous)
{
	rc_put_record(writer, "HTSK");
	rc_put_u64(writer, task->address - previous->address);
	rc_put_u32(writer, task->node - previous->node);
	rc_put_u8(writer, task->state);
	rc_put_u8(writer, task->wait);
	rc_put_u8(writer, task->flags);
	rc_put_u32(writer, task->stack);
	rc_put_u32(writer, task->name);
	rc_put_u32(writer, task->parent);
	rc_put_u32(writer, task->group);
	rc_put_u32(writer, task->awaited);
	rc_put_u32(writer, task->awaited_group);
	rc_put_u32(writer, task->executor);
	rc_put_u32(writer, task->executor_name);
	rc_put_u32(writer, task->holder);
	rc_put_u8(writer, task->holder_kind);
	rc_put_u32(writer, task->holder_name);
	rc_put_real(writer, task->seconds_left);
}

void rc_tasks_record(struct rc_chunk_writer *writer, const struct rc_graph *graph)
{
	const struct rc_tasks *tasks = &graph->tasks;

	for (uint32_t stack = 1; stack <= tasks->frames.count; stack++) {
		const struct rc_task_frame *frame = rc_task_frame(tasks, stack);

		rc_put_record(writer, "HTFR");
		rc_put_u32(writer, frame->caller);
		rc_put_u32(writer, frame->function);
		rc_put_u32(writer, frame->file);
		rc_put_u32(writer, frame->line);
		rc_put_u32(writer, frame->module);
		rc_put_u8(writer, frame->own);
	}
	for (uint32_t i = 0; i < tasks->count; i++)
		put_task(writer, &tasks->items[i],
			 i ? &tasks->items[i - 1] : &(struct rc_task){ 0 });
	for (uint32_t i = 0; i < tasks->thread_count; i++) {
		const struct rc_task_thread *thread = &tasks->threads[i];

		rc_put_record(writer, "HTHR");
		rc_put_u32(writer, thread->id);
		rc_put_u32(writer, thread->name);
		rc_put_u32(writer, thread->task);
		rc_put_u32(writer, thread->stack);
		rc_put_u32(writer, thread->pool);
		rc_put_u32(writer, thread->pool_size);
		rc_put_u8(writer, thread->blocked);
	}
}

static rc_text_id get_name(struct rc_chunk_reader *reader, const struct rc_graph *graph)
{
	uint32_t text = rc_get_index(reader, graph->texts.length);

	reader->bad |= !reader->bad && text && graph->texts.bytes[text - 1];
	return text;
}

static uint8_t get_choice(struct rc_chunk_reader *reader, unsigned choices)
{
	uint8_t choice = rc_get_u8(reader);

	reader->bad |= choice >= choices;
	return choice;
}

static uint32_t get_optional(struct rc_chunk_reader *reader, uint32_t limit)
{
	uint32_t index = rc_get_u32(reader);

	reader->bad |= index != RC_NONE && index >= limit;
	return index;
}

static uint32_t get_stack(struct rc_chunk_reader *reader, const struct rc_graph *graph)
{
	return rc_get_index(reader, graph->tasks.frames.count + 1);
}

static void read_frame(struct rc_chunk_reader *reader, void *context)
{
	struct rc_graph *graph = context;
	size_t count = graph->tasks.frames.count;
	struct rc_task_frame frame = { .caller = get_stack(reader, graph) };

	frame.function = get_name(reader, graph);
	frame.file = get_name(reader, graph);
	frame.line = rc_get_u32(reader);
	frame.module = get_name(reader, graph);
	frame.own = get_choice(reader, 2);
	reader->bad |= rc_tasks_push(&graph->tasks, frame) != count + 1;
}

static void read_task(struct rc_chunk_reader *reader, void *context)
{
	struct rc_graph *graph = context;
	struct rc_tasks *tasks = &graph->tasks;
	struct rc_task task = tasks->count ? tasks->items[tasks->count - 1] : (struct rc_task){ 0 };

	task.address += rc_get_u64(reader);
	task.node += rc_get_u32(reader);
	task.state = get_choice(reader, RC_TASK_STATES);
	task.wait = get_choice(reader, RC_TASK_WAITS);
	task.flags = get_choice(reader, RC_TASK_FLAGS + 1);
	task.stack = get_stack(reader, graph);
	task.name = get_name(reader, graph);
	task.parent = get_optional(reader, task.flags & RC_TASK_HELPER ? RC_NONE : tasks->count);
	task.group = rc_get_u32(reader);
	task.awaited = rc_get_u32(reader);
	task.awaited_group = rc_get_u32(reader);
	task.executor = rc_get_u32(reader);
	task.executor_name = get_name(reader, graph);
	task.holder = get_optional(reader, graph->node_count);
	task.holder_kind = get_choice(reader, RC_ROOT_KINDS);
	task.holder_name = get_name(reader, graph);
	task.seconds_left = rc_get_real(reader);
	reader->bad |= task.node >= graph->node_count || tasks->count >= RC_GRAPH_LIMIT ||
		       (task.awaited != RC_NONE && task.wait != RC_WAIT_TASK) ||
		       (task.awaited_group && task.wait != RC_WAIT_GROUP) ||
		       (task.flags & RC_TASK_HELPER && (task.wait || task.group));
	RC_PUSH(tasks->items, tasks->count, task);
}

static void read_thread(struct rc_chunk_reader *reader, void *context)
{
	struct rc_graph *graph = context;
	struct rc_task_thread thread = { .id = rc_get_u32(reader) };

	thread.name = get_name(reader, graph);
	thread.task = rc_get_index(reader, graph->tasks.count);
	thread.stack = get_stack(reader, graph);
	thread.pool = rc_get_u32(reader);
	thread.pool_size = rc_get_u32(reader);
	thread.blocked = get_choice(reader, 2);
	RC_PUSH(graph->tasks.threads, graph->tasks.thread_count, thread);
}

struct rc_record_kinds rc_task_record_kinds(struct rc_graph *graph)
{
	static const struct rc_record_kind kinds[] = {
		{ "HTFR", read_frame },
		{ "HTSK", read_task },
		{ "HTHR", read_thread },
	};

	return (struct rc_record_kinds){ kinds, RC_LENGTH(kinds), graph };
}

/* Format 1.0 knows of a task only whether it is under way, and the function where it resumes. */
static void add_tasks_of_nodes(struct rc_graph *graph)
{
	for (uint32_t i = 0; i < graph->node_count; i++) {
		const struct rc_node *node = &graph->nodes[i];
		struct rc_task task = rc_task_at(node->address, i);

		if (rc_node_type(graph, i)->kind != RC_OBJECT_TASK)
			continue;
		task.state = node->flags & RC_NODE_RUNNING ? RC_TASK_RUNNING
			     : node->detail		   ? RC_TASK_SUSPENDED
							   : RC_TASK_FINISHED;
		if (node->detail)
			task.stack = rc_tasks_push(
				&graph->tasks, (struct rc_task_frame){ .function = node->detail });
		RC_PUSH(graph->tasks.items, graph->tasks.count, task);
	}
}

static bool is_listed(const struct rc_tasks *tasks, uint32_t task)
{
	return task == RC_NONE ||
	       (task < tasks->count && !(tasks->items[task].flags & RC_TASK_HELPER));
}

bool rc_tasks_finish_loading(struct rc_graph *graph, unsigned minor_version)
{
	const struct rc_tasks *tasks = &graph->tasks;

	if (!minor_version && !tasks->count)
		add_tasks_of_nodes(graph);
	for (uint32_t i = 0; i < tasks->count; i++)
		if (!is_listed(tasks, tasks->items[i].awaited) ||
		    !is_listed(tasks, tasks->items[i].parent))
			return false;
	for (uint32_t i = 0; i < tasks->thread_count; i++)
		if (!is_listed(tasks, tasks->threads[i].task))
			return false;
	return true;
}
