#include "output/tasks/words.h"

#include "base/alloc.h"
#include "output/graph/words.h"

#define CALLERS_SHOWN 3
#define UNKNOWN_FUNCTION "<unknown>"

const char *const rc_task_state_names[RC_TASK_STATES] = {
	"running",
	"ready",
	"suspended",
	"finished",
};
const char *const rc_task_finding_names[RC_TASK_FINDING_KINDS] = {
	"ring", "actor_queue", "blocked_pool", "unreaped_group", "abandoned",
};

const char *rc_task_function(const struct rc_graph *graph, const struct rc_task *task)
{
	uint32_t head = rc_task_stack_head(&graph->tasks, task->stack);

	return head ? rc_graph_text(graph, rc_task_frame(&graph->tasks, head)->function)
		    : UNKNOWN_FUNCTION;
}

char *rc_task_frame_text(const struct rc_graph *graph, uint32_t stack)
{
	if (!stack)
		return rc_strdup(UNKNOWN_FUNCTION);

	const struct rc_task_frame *frame = rc_task_frame(&graph->tasks, stack);
	char *text = rc_strdup(rc_graph_text(graph, frame->function));

	if (frame->line)
		rc_append(&text, " at %s:%u", rc_graph_text(graph, frame->file), frame->line);
	return text;
}

char *rc_task_callers_text(const struct rc_graph *graph, uint32_t stack, const char *lead)
{
	const struct rc_tasks *tasks = &graph->tasks;
	char *text = rc_strdup("");
	size_t count = 0;

	for (stack = rc_task_stack_head(tasks, stack);
	     stack && (stack = rc_task_frame(tasks, stack)->caller) && count < CALLERS_SHOWN;)
		if (rc_task_frame(tasks, stack)->own)
			rc_append(&text, "%s%s", count++ ? ", " : lead,
				  rc_graph_text(graph, rc_task_frame(tasks, stack)->function));
	return text;
}

char *rc_task_wait_text(const struct rc_graph *graph, const struct rc_task *task)
{
	static const char *const names[RC_TASK_WAITS] = {
		[RC_WAIT_TASK] = "task",
		[RC_WAIT_GROUP] = "task group",
		[RC_WAIT_CONTINUATION] = "continuation",
		[RC_WAIT_SLEEP] = "sleep",
		[RC_WAIT_POOL] = "thread of the pool",
	};

	if (task->awaited != RC_NONE)
		return rc_format("task in %s",
				 rc_task_function(graph, &graph->tasks.items[task->awaited]));
	if (task->wait == RC_WAIT_EXECUTOR)
		return rc_strdup(rc_graph_text(graph, task->executor_name));
	return names[task->wait] ? rc_strdup(names[task->wait]) : NULL;
}

char *rc_task_holder_text(const struct rc_heap_analysis *analysis, const struct rc_task *task)
{
	uint32_t holder = rc_task_holder(&analysis->tasks.paths, task);

	if (holder != RC_NONE) {
		struct rc_path path = rc_path_to(&analysis->census, &analysis->tasks.paths, holder);

		return rc_general_path_text(&analysis->tasks.paths, &path);
	}
	return task->holder_name ? rc_label_text(analysis->graph,
						 (struct rc_root){ .name = task->holder_name,
								   .kind = task->holder_kind })
				 : NULL;
}

char *rc_task_state_text(const struct rc_graph *graph, const struct rc_task *task)
{
	char *text = rc_format("%s%s%s", rc_task_state_names[task->state],
			       task->flags & RC_TASK_CANCELLED ? ", cancelled" : "",
			       task->flags & RC_TASK_ABANDONED ? ", abandoned" : "");

	if (task->name)
		rc_append(&text, ", named \"%s\"", rc_graph_text(graph, task->name));
	return text;
}

static char *ring_text(const struct rc_graph *graph, const struct rc_task_finding *finding)
{
	const struct rc_task *tasks = graph->tasks.items;
	char *text = finding->detail == 1 ? rc_strdup("A task waits for itself")
					  : rc_format("%s tasks wait for each other in a ring",
						      rc_grouped(finding->detail).text);

	if (finding->count > 1)
		rc_append(&text, ", %s times over", rc_grouped(finding->count).text);
	for (uint32_t i = 0; i < finding->task_count; i++)
		rc_append(&text, "%s%s", i ? " -> " : ": ",
			  rc_task_function(graph, &tasks[finding->tasks[i]]));
	if (finding->detail > finding->task_count)
		rc_append(&text, " -> (%s more)",
			  rc_grouped(finding->detail - finding->task_count).text);
	rc_append(&text, " -> the first.");
	return text;
}

static char *head_text(const struct rc_graph *graph, uint32_t task)
{
	return rc_task_frame_text(
		graph, rc_task_stack_head(&graph->tasks, graph->tasks.items[task].stack));
}

static char *queue_text(const struct rc_graph *graph, const struct rc_task_finding *finding)
{
	char *text = rc_format(
		"%s tasks are queued for the %s", rc_grouped(finding->count).text,
		rc_graph_text(graph, graph->tasks.items[finding->tasks[0]].executor_name));
	RC_AUTO_FREE char *runner = head_text(graph, finding->tasks[finding->task_count - 1]);

	if (finding->detail > 1)
		rc_append(&text, " (%s of them)", rc_grouped(finding->detail).text);
	if (finding->task_count > 1)
		rc_append(&text, ", which is busy in %s", runner);
	rc_append(&text, ".");
	return text;
}

char *rc_task_finding_text(const struct rc_task_summary *summary,
			   const struct rc_task_finding *finding)
{
	const struct rc_graph *graph = summary->graph;
	RC_AUTO_FREE char *head = head_text(graph, finding->tasks[0]);
	RC_AUTO_FREE char *callers = rc_task_callers_text(
		graph, graph->tasks.items[finding->tasks[0]].stack, ", called from ");
	struct rc_number count = rc_grouped(finding->count);

	switch (finding->kind) {
	case RC_FINDING_RING:
		return ring_text(graph, finding);
	case RC_FINDING_QUEUE:
		return queue_text(graph, finding);
	case RC_FINDING_POOL:
		return rc_format(
			"All threads of the pool are blocked (%s), as in %s. Tasks that wait "
			"for a thread: %s.",
			count.text, head, rc_grouped(finding->detail).text);
	case RC_FINDING_UNREAPED:
		return rc_format("%s finished children are kept by %s of the task in %s%s. Call "
				 "next(), or use withDiscardingTaskGroup.",
				 count.text, finding->detail > 1 ? "groups" : "a group", head,
				 callers);
	default:
		return rc_format("%s abandoned task%s, which nothing can resume, in %s%s.",
				 count.text, rc_plural(finding->count), head, callers);
	}
}
