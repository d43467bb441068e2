/* Tasks as JSON and as CSV. */
#include <inttypes.h>

#include "base/alloc.h"
#include "output/tasks/formats.h"
#include "output/tasks/words.h"

static void add_text_or_null(json_object *object, const char *key, const char *text)
{
	if (text && *text)
		rc_json_text(object, key, text);
	else
		json_object_object_add(object, key, NULL);
}

static void add_index_or_null(json_object *object, const char *key, uint32_t index)
{
	json_object_object_add(object, key, index == RC_NONE ? NULL : json_object_new_int64(index));
}

static void add_frame(json_object *object, const struct rc_graph *graph, uint32_t stack)
{
	struct rc_task_frame frame =
		stack ? *rc_task_frame(&graph->tasks, stack) : (struct rc_task_frame){ 0 };

	rc_json_text(object, "function", rc_graph_text(graph, frame.function));
	rc_json_text(object, "file", rc_graph_text(graph, frame.file));
	rc_json_count(object, "line", frame.line);
}

static void add_stack(json_object *object, const struct rc_graph *graph, uint32_t stack)
{
	json_object *frames = rc_json_array();

	for (; stack; stack = rc_task_frame(&graph->tasks, stack)->caller) {
		json_object *frame = rc_json_object();

		add_frame(frame, graph, stack);
		rc_json_flag(frame, "own", rc_task_frame(&graph->tasks, stack)->own);
		json_object_array_add(frames, frame);
	}
	json_object_object_add(object, "stack", frames);
}

static json_object *describe_row(const struct rc_heap_analysis *analysis,
				 const struct rc_task_row *row, int64_t count, int64_t bytes)
{
	const struct rc_graph *graph = analysis->graph;
	const struct rc_task *task = row->example;
	json_object *object = rc_json_object();
	RC_AUTO_FREE char *wait = rc_task_wait_text(graph, task);
	RC_AUTO_FREE char *holder = rc_task_holder_text(analysis, task);

	rc_json_signed(object, "count", count);
	rc_json_text(object, "state", rc_task_state_names[task->state]);
	rc_json_flag(object, "cancelled", task->flags & RC_TASK_CANCELLED);
	rc_json_flag(object, "abandoned", task->flags & RC_TASK_ABANDONED);
	if (row->suppressed)
		rc_json_flag(object, "suppressed", true);
	add_text_or_null(object, "name", rc_graph_text(graph, task->name));
	add_text_or_null(object, "waits_for", wait);
	if (row->timed) {
		rc_json_real(object, "least_seconds_left", row->least_left);
		rc_json_real(object, "most_seconds_left", row->most_left);
	}
	add_text_or_null(object, "held_by", holder);
	rc_json_signed(object, "bytes", bytes);
	add_frame(object, graph, rc_task_stack_head(&graph->tasks, task->stack));
	add_stack(object, graph, task->stack);
	return object;
}

static json_object *describe_thread(const struct rc_task_summary *summary,
				    const struct rc_task_thread *thread)
{
	json_object *object = rc_json_object();

	rc_json_count(object, "id", thread->id);
	add_text_or_null(object, "name", rc_graph_text(summary->graph, thread->name));
	rc_json_flag(object, "blocked", thread->blocked);
	rc_json_flag(object, "pool", thread->pool);
	rc_json_count(object, "group", summary->row_of[thread->task]);
	add_stack(object, summary->graph, thread->stack);
	return object;
}

static json_object *describe_finding(const struct rc_task_summary *summary,
				     const struct rc_task_finding *finding)
{
	json_object *object = rc_json_object();
	json_object *groups = rc_json_array();
	RC_AUTO_FREE char *text = rc_task_finding_text(summary, finding);

	for (uint32_t i = 0; i < finding->task_count; i++)
		json_object_array_add(groups,
				      json_object_new_int64(summary->row_of[finding->tasks[i]]));
	rc_json_text(object, "kind", rc_task_finding_names[finding->kind]);
	rc_json_count(object, "count", finding->count);
	rc_json_text(object, "text", text);
	json_object_object_add(object, "groups", groups);
	return object;
}

static void write_tree(FILE *stream, const struct rc_task_summary *summary)
{
	const struct rc_tasks *tasks = &summary->graph->tasks;
	size_t written = 0;

	fputs("],\n\"task_tree\":[", stream);
	for (uint32_t i = 0; i < tasks->count; i++) {
		if (summary->row_of[i] == RC_NONE)
			continue;

		json_object *object = rc_json_object();
		RC_AUTO_FREE char *address = rc_format("0x%" PRIx64, tasks->items[i].address);

		rc_json_count(object, "id", i);
		rc_json_text(object, "address", address);
		rc_json_count(object, "group", summary->row_of[i]);
		add_index_or_null(object, "parent", tasks->items[i].parent);
		add_index_or_null(object, "awaits", tasks->items[i].awaited);
		rc_json_write_element(stream, object, !written++);
	}
}

void rc_write_tasks_json(FILE *stream, const struct rc_heap_analysis *analysis)
{
	const struct rc_task_summary *summary = &analysis->tasks;
	const struct rc_tasks *tasks = &analysis->graph->tasks;

	fputs("],\n\"task_groups\":[", stream);
	for (uint32_t i = 0; i < summary->row_count; i++) {
		const struct rc_task_row *row = &summary->rows[i];

		rc_json_write_element(stream,
				      describe_row(analysis, row, (int64_t)row->count,
						   (int64_t)row->contents.bytes),
				      !i);
	}
	fputs("],\n\"threads\":[", stream);
	for (uint32_t i = 0; i < tasks->thread_count; i++)
		rc_json_write_element(stream, describe_thread(summary, &tasks->threads[i]), !i);
	fputs("],\n\"findings\":[", stream);
	for (uint32_t i = 0; i < summary->finding_count; i++)
		rc_json_write_element(stream, describe_finding(summary, &summary->findings[i]), !i);
	if (analysis->query->task_tree)
		write_tree(stream, summary);
}

void rc_write_task_growth_json(FILE *stream, const struct rc_growth *growth)
{
	fputs("],\n\"task_groups\":[", stream);
	for (size_t i = 0; i < growth->task_count; i++) {
		const struct rc_task_change *change = &growth->tasks[i];
		json_object *object =
			describe_row(change->after ? growth->after : growth->before,
				     change->after ?: change->before, change->count, change->bytes);

		rc_json_count(object, "before", change->before ? change->before->count : 0);
		rc_json_count(object, "after", change->after ? change->after->count : 0);
		rc_json_write_element(stream, object, !i);
	}
}

static void put_field(FILE *stream, const char *text)
{
	putc(',', stream);
	rc_csv_field(stream, text ?: "");
}

void rc_write_tasks_csv(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	const struct rc_graph *graph = analysis->graph;
	FILE *stream = sink->stream;

	fputs("count,bytes,state,cancelled,abandoned,name,waits_for,held_by,function,stack\r\n",
	      stream);
	for (uint32_t i = 0; i < analysis->tasks.row_count; i++) {
		const struct rc_task_row *row = &analysis->tasks.rows[i];
		const struct rc_task *task = row->example;
		RC_AUTO_FREE char *wait = rc_task_wait_text(graph, task);
		RC_AUTO_FREE char *holder = rc_task_holder_text(analysis, task);
		RC_AUTO_FREE char *frames = NULL;
		size_t length;
		FILE *list = rc_allocated(open_memstream(&frames, &length));

		for (uint32_t at = task->stack; at; at = rc_task_frame(&graph->tasks, at)->caller) {
			RC_AUTO_FREE char *frame = rc_task_frame_text(graph, at);

			fprintf(list, "%s%s", at == task->stack ? "" : "; ", frame);
		}
		fclose(list);
		fprintf(stream, "%" PRIu64 ",%" PRIu64 ",%s,%s,%s", row->count, row->contents.bytes,
			rc_task_state_names[task->state],
			task->flags & RC_TASK_CANCELLED ? "true" : "false",
			task->flags & RC_TASK_ABANDONED ? "true" : "false");
		put_field(stream, rc_graph_text(graph, task->name));
		put_field(stream, wait);
		put_field(stream, holder);
		put_field(stream, rc_task_function(graph, task));
		put_field(stream, frames);
		fputs("\r\n", stream);
	}
}
