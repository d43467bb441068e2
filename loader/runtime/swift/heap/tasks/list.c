/* The list of tasks: their states, their parents, and what they wait for. */
#include <fnmatch.h>
#include <string.h>

#include "model/graph/select.h"
#include "runtime/dispatch/dispatch.h"
#include "runtime/swift/heap/tasks/lister.h"

#define CONCURRENCY_LIBRARY "/libswift_Concurrency.so"
#define MAX_NAME 256
#define MAIN_QUEUE "com.apple.main-thread"

static bool is_task(const struct task_lister *lister, uint64_t address)
{
	return address % FRAME_ALIGNMENT == 0 &&
	       swift_word(lister->heap, address) == lister->metadata;
}

static void add_task(struct task_lister *lister, uint64_t address, uint32_t parent)
{
	const struct rc_heap_context *context = lister->heap->context;
	struct rc_task task = rc_task_at(address, context->node_at(context, address));

	task.parent = parent;
	if (task.node == RC_NONE && parent == RC_NONE)
		return;
	if (task.node == RC_NONE) {
		task.node = lister->tasks->items[parent].node;
		task.flags = RC_TASK_EMBEDDED;
	}
	rc_index_add(&lister->addresses, &address, NULL);
	RC_PUSH(lister->tasks->items, lister->tasks->count, task);
}

static uint64_t parent_of(const struct task_lister *lister, uint64_t task)
{
	uint64_t fragment = task_fragments_of(lister, task).child;
	uint64_t parent = fragment ? swift_word(lister->heap, fragment) : 0;

	return parent && is_task(lister, parent) ? parent : 0;
}

/* A parent must come before its children. */
static void add_with_ancestors(struct task_lister *lister, uint64_t address)
{
	RC_AUTO_FREE uint64_t *line = NULL;
	size_t count = 0;

	for (; address && task_at(lister, address) == RC_NONE && count < MAX_CHAIN;
	     address = parent_of(lister, address))
		RC_PUSH(line, count, address);
	for (; line && count--; address = line[count])
		if (task_at(lister, line[count]) == RC_NONE)
			add_task(lister, line[count], task_at(lister, address));
}

/* The task of an `async let` lies in its parent's frames, so only the parent's records lead to it.
 */
static void add_embedded_children(struct task_lister *lister, uint32_t index)
{
	struct swift_heap *heap = lister->heap;
	uint64_t task = lister->tasks->items[index].address;

	for (uint64_t record = 0; (record = task_next_record(heap, task, record));) {
		uint64_t child = (uint8_t)swift_word(heap, record) == RECORD_CHILD
					 ? swift_word(heap, record + RECORD_VALUE)
					 : 0;

		if (child && is_task(lister, child) && task_at(lister, child) == RC_NONE)
			add_task(lister, child, index);
	}
}

static rc_text_id read_name(struct swift_heap *heap, uint64_t text)
{
	char name[MAX_NAME + 1] = "";

	for (size_t i = 0;
	     i < MAX_NAME && (name[i] = (char)rc_space_number(heap->space, text + i, 1)); i++)
		continue;
	return rc_graph_intern(heap->graph, name);
}

static rc_text_id name_executor(struct swift_heap *heap, uint64_t executor)
{
	const struct swift_shape *shape =
		swift_shape_of(heap, swift_word(heap, executor), executor);
	const char *type =
		shape ? rc_graph_text(heap->graph, heap->graph->types[shape->type].name) : "";
	RC_AUTO_FREE char *name =
		rc_format("%s%s%s", shape && shape->kind == RC_OBJECT_ACTOR ? "actor" : "executor",
			  shape ? " " : "", type);
	bool is_main = task_queue_is_named(heap, executor, MAIN_QUEUE) ||
		       strstr(type, ".DispatchMainExecutor") || strstr(type, ".CFMainExecutor");

	return rc_graph_intern(heap->graph, is_main ? "main actor" : name);
}

/* The record has flags before the executor in some releases. */
static uint64_t preferred_executor(struct swift_heap *heap, uint64_t task)
{
	uint64_t record = task_find_record(heap, task, RECORD_PREFERENCE);

	for (uint64_t at = record + RECORD_VALUE;
	     record && at <= record + RECORD_VALUE + SWIFT_WORD; at += SWIFT_WORD)
		if (heap->context->node_at(heap->context, swift_word(heap, at)) != RC_NONE)
			return swift_word(heap, at);
	return 0;
}

static void wait_for_executor(struct task_lister *lister, struct rc_task *task, uint64_t executor)
{
	uint64_t name;

	executor = executor ?: preferred_executor(lister->heap, task->address);
	task->wait = executor ? RC_WAIT_EXECUTOR : RC_WAIT_POOL;
	if (!executor)
		return;
	if (!rc_words_get(&lister->executor_names, executor, &name)) {
		name = name_executor(lister->heap, executor);
		rc_words_put(&lister->executor_names, executor, name);
	}
	task->executor = task_number_of(lister, executor);
	task->executor_name = name;
}

static void read_dependency(struct task_lister *lister, struct rc_task *task, uint64_t record)
{
	uint64_t target = swift_word(lister->heap, record + RECORD_VALUE);
	uint32_t kind = swift_u32(lister->heap, record + DEPENDENCY_KIND);

	if (task->state == RC_TASK_READY) {
		wait_for_executor(lister, task, kind == DEPENDS_ON_EXECUTOR ? target : 0);
	} else if (kind == DEPENDS_ON_TASK) {
		task->wait = RC_WAIT_TASK;
		task->awaited = task_at(lister, target);
	} else if (kind == DEPENDS_ON_GROUP) {
		task->wait = RC_WAIT_GROUP;
		task->awaited_group = task_number_of(lister, target);
	} else if (kind == DEPENDS_ON_CONTINUATION) {
		task->wait = RC_WAIT_CONTINUATION;
	}
}

static void ignore(const struct swift_heap *heap, uint64_t address, uint64_t size)
{
	heap->context->ignore(heap->context, (struct rc_span){ address, address + size });
}

/* The runtime's links between tasks are not continuations, and resume nothing. */
static void read_records(struct task_lister *lister, struct rc_task *task)
{
	struct swift_heap *heap = lister->heap;

	for (uint64_t record = 0; (record = task_next_record(heap, task->address, record));) {
		switch ((uint8_t)swift_word(heap, record)) {
		case RECORD_DEPENDENCY:
			if (task->state != RC_TASK_RUNNING)
				read_dependency(lister, task, record);
			ignore(heap, record + RECORD_VALUE, DEPENDENCY_SIZE - RECORD_VALUE);
			break;
		case RECORD_CHILD:
			ignore(heap, record + RECORD_VALUE, SWIFT_WORD);
			break;
		case RECORD_GROUP:
			for (uint64_t at = record + RECORD_VALUE; at < record + GROUP_RECORD_SIZE;
			     at += SWIFT_WORD)
				if (task_at(lister, swift_word(heap, at)) != RC_NONE)
					ignore(heap, at, SWIFT_WORD);
			break;
		case RECORD_CANCEL_HANDLER:
			task->flags |= RC_TASK_HANDLES_CANCEL;
			break;
		case RECORD_NAME:
			task->name = read_name(heap, swift_word(heap, record + RECORD_VALUE));
			break;
		default:
			break;
		}
	}
}

/* One that has not been enqueued yet is about to be, unless it is a helper. */
static enum rc_task_state state_of(uint32_t status)
{
	if (status & STATUS_COMPLETE)
		return RC_TASK_FINISHED;
	if (status & STATUS_RUNNING)
		return RC_TASK_RUNNING;
	return (status & (STATUS_ENQUEUED | STATUS_DEPENDS)) == STATUS_DEPENDS ? RC_TASK_SUSPENDED
									       : RC_TASK_READY;
}

static void read_task(struct task_lister *lister, struct rc_task *task)
{
	struct swift_heap *heap = lister->heap;
	uint32_t status = swift_u32(heap, task->address + TASK_STATUS);
	struct task_fragments fragments = task_fragments_of(lister, task->address);
	uint64_t links = task->address + lister->header_size;

	task->state = state_of(status);
	task->flags |= status & STATUS_CANCELLED ? RC_TASK_CANCELLED : 0;
	if (fragments.group && task->parent != RC_NONE)
		task->group = task_number_of(lister, swift_word(heap, fragments.group));
	read_records(lister, task);
	/* A queue's next item may be Dispatch's, so that link stays. */
	if (task->state != RC_TASK_READY)
		ignore(heap, task->address + TASK_QUEUE_LINKS, 2ULL * SWIFT_WORD);
	if (fragments.future || fragments.child)
		ignore(heap, links,
		       (fragments.future ?: fragments.group ?: fragments.child + SWIFT_WORD) +
			       SWIFT_WORD - links);
}

/* Outside the library, these may be inlined, or merged with their unsafe counterparts. */
static bool awaits_checked(struct task_lister *lister, const struct rc_task *task)
{
	const struct rc_program *program = &lister->heap->context->program;
	uint64_t code = swift_word(lister->heap, task->address + TASK_RESUME_FUNCTION);
	uint64_t is_checked;

	if (rc_words_get(&lister->checked_waits, code, &is_checked))
		return is_checked;

	struct rc_file_address at = rc_program_locate(program, code);
	const struct rc_symbol *symbol = rc_program_symbol(program, code);

	is_checked = at.binary && symbol && strstr(at.binary->file->path, CONCURRENCY_LIBRARY) &&
		     (!fnmatch("$ss23withCheckedContinuation*", symbol->name, 0) ||
		      !fnmatch("$ss31withCheckedThrowingContinuation*", symbol->name, 0));
	rc_words_put(&lister->checked_waits, code, is_checked);
	return is_checked;
}

/* A group keeps a finished child until it is asked for it. */
static void add_edge_from_group(struct task_lister *lister, const struct rc_task *child)
{
	struct rc_graph *graph = lister->heap->graph;

	rc_graph_add_edge(graph, (struct rc_edge){ lister->tasks->items[child->parent].node,
						   child->node, rc_graph_intern(graph, "group"),
						   .kind = RC_EDGE_FIELD });
}

static void list_tasks(struct task_lister *lister, const uint32_t *nodes, size_t count)
{
	struct rc_tasks *tasks = lister->tasks;

	for (size_t i = 0; i < count; i++)
		add_with_ancestors(lister, lister->heap->graph->nodes[nodes[i]].address);
	for (uint32_t i = 0; i < tasks->count; i++)
		add_embedded_children(lister, i);
	for (uint32_t i = 0; i < tasks->count; i++)
		read_task(lister, &tasks->items[i]);
	task_find_sleeps(lister);
	for (uint32_t i = 0; i < tasks->count; i++) {
		struct rc_task *task = &tasks->items[i];

		if (task->state != RC_TASK_RUNNING && !(task->flags & RC_TASK_HELPER))
			task->stack = task_stack(lister, task);
		if (task->state == RC_TASK_SUSPENDED && task->stack &&
		    !(task->flags & RC_TASK_EMBEDDED))
			lister->heap->graph->nodes[task->node].detail =
				rc_task_frame(tasks, rc_task_stack_head(tasks, task->stack))
					->function;
		if (task->wait == RC_WAIT_CONTINUATION && awaits_checked(lister, task))
			task->flags |= RC_TASK_WRAPPED;
		if (task->state == RC_TASK_FINISHED && task->group)
			add_edge_from_group(lister, task);
	}
	task_find_threads(lister);
	rc_dispatch_mark_idle_workers(lister->heap->space);
}

/* By the mangled names of Task and UnsafeContinuation. */
bool swift_is_task_handle(const struct rc_symbol *variable)
{
	return variable->size == SWIFT_WORD && strstr(variable->name, "ScTy") &&
	       !strstr(variable->name, "Scc");
}

/* A checked continuation is a reference to one of these, which has the task in its tail. */
static void add_edges_from_canaries(struct task_lister *lister)
{
	struct rc_graph *graph = lister->heap->graph;
	rc_text_id canary = rc_graph_intern(graph, SWIFT_CANARY);
	struct rc_edge edge = { .name = rc_graph_intern(graph, "continuation"),
				.kind = RC_EDGE_FIELD,
				.strength = RC_EDGE_UNOWNED };

	for (; edge.from < graph->node_count; edge.from++) {
		if (rc_node_type(graph, edge.from)->name != canary)
			continue;
		edge.to = lister->heap->context->node_at(
			lister->heap->context,
			swift_word(lister->heap,
				   graph->nodes[edge.from].address + SWIFT_OBJECT_HEADER));
		if (edge.to != RC_NONE)
			rc_graph_add_edge(graph, edge);
	}
}

void swift_list_tasks(struct swift_heap *heap)
{
	struct rc_graph *graph = heap->graph;
	struct rc_numbers tasks = rc_nodes_of_kind(graph, RC_OBJECT_TASK);
	RC_AUTO_FREE uint32_t *nodes = tasks.items;
	size_t count = tasks.count;

	if (!count)
		return;

	struct task_lister lister = { heap, &graph->tasks,
				      swift_word(heap, graph->nodes[nodes[0]].address),
				      .addresses = RC_SET_OF(uint64_t),
				      .numbers = RC_SET_OF(uint64_t) };

	task_stacks_init(&lister);
	if (task_check_layout(&lister, nodes, count)) {
		list_tasks(&lister, nodes, count);
		add_edges_from_canaries(&lister);
	}
	task_stacks_destroy(&lister);
	rc_index_clear(&lister.addresses);
	rc_index_clear(&lister.numbers);
	rc_index_clear(&lister.checked_waits);
	rc_index_clear(&lister.executor_names);
}
