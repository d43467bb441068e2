#include "model/tasks/summary.h"

#include <fnmatch.h>
#include <string.h>

#include "base/large.h"
#include "base/order.h"
#include "model/graph/paths.h"

struct grouper {
	const struct rc_census *census;
	const struct rc_reach *reach;
	const struct rc_graph *graph;
	uint64_t *stack_hashes;
	uint64_t *head_hashes; /* of each stack's heading function */
	uint64_t *path_hashes; /* by node; 0 until it is needed */
	uint32_t *pending;
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return (hash ^ hash >> 29) * 0xd6e8feb86659fd93 + 1;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
	for (; *text; text++)
		hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
	return mix(hash, 0);
}

static uint64_t mix_name(const struct grouper *grouper, uint64_t hash, rc_text_id name)
{
	return mix_text(hash, rc_graph_text(grouper->graph, name));
}

static void hash_stacks(struct grouper *grouper)
{
	const struct rc_tasks *tasks = &grouper->graph->tasks;
	RC_AUTO_FREE bool *has_own = rc_calloc(tasks->frames.count + 1, sizeof(*has_own));

	for (uint32_t stack = 1; stack <= tasks->frames.count; stack++) {
		const struct rc_task_frame *frame = rc_task_frame(tasks, stack);
		uint64_t function = mix_name(grouper, 1, frame->function);
		uint64_t place = mix(mix_name(grouper, function, frame->file), frame->line);

		grouper->stack_hashes[stack] = mix(grouper->stack_hashes[frame->caller], place);
		grouper->head_hashes[stack] = !frame->own && has_own[frame->caller]
						      ? grouper->head_hashes[frame->caller]
						      : function;
		has_own[stack] = frame->own || has_own[frame->caller];
	}
}

static bool repeats(const struct grouper *grouper, const struct rc_edge *edge)
{
	const struct rc_edge *earlier = rc_edge_to(grouper->reach, edge->from);

	if (!earlier)
		return false;

	struct rc_type_edge links[] = { rc_type_edge_of(grouper->census, earlier),
					rc_type_edge_of(grouper->census, edge) };

	return !memcmp(&links[0], &links[1], sizeof(*links));
}

static uint64_t hash_step(const struct grouper *grouper, uint32_t node)
{
	const struct rc_edge *edge = rc_edge_to(grouper->reach, node);
	const char *type = rc_node_type_name(grouper->graph, node);
	struct rc_root label = rc_root_label(grouper->reach, node);

	if (!edge)
		return mix_text(mix_name(grouper, label.kind, label.name), type);
	/* All places in a linked list are alike. */
	if (repeats(grouper, edge))
		return grouper->path_hashes[edge->from];
	return mix_text(
		mix_name(grouper, mix(grouper->path_hashes[edge->from], edge->kind), edge->name),
		type);
}

/* Of the path to the node, without its indices and keys. */
static uint64_t hash_path(struct grouper *grouper, uint32_t node)
{
	size_t count = 0;

	for (uint32_t at = node; !grouper->path_hashes[at];) {
		const struct rc_edge *edge = rc_edge_to(grouper->reach, at);

		grouper->pending[count++] = at;
		if (!edge)
			break;
		at = edge->from;
	}
	while (count--)
		grouper->path_hashes[grouper->pending[count]] =
			hash_step(grouper, grouper->pending[count]) | 1;
	return grouper->path_hashes[node];
}

uint32_t rc_task_holder(const struct rc_reach *reach, const struct rc_task *task)
{
	if (task->state != RC_TASK_FINISHED)
		return task->holder;
	/* Without an edge or a label, the path would be only the task itself. */
	return !(task->flags & RC_TASK_EMBEDDED) &&
			       (rc_edge_to(reach, task->node) ||
				rc_root_label(reach, task->node).kind != RC_ROOT_TASK)
		       ? task->node
		       : RC_NONE;
}

static uint64_t identify(struct grouper *grouper, const struct rc_task *task)
{
	uint32_t holder = rc_task_holder(grouper->reach, task);
	uint64_t hash = mix(grouper->stack_hashes[task->stack],
			    task->state << 16 | task->wait << 8 |
				    (task->flags & (RC_TASK_CANCELLED | RC_TASK_ABANDONED)));

	hash = mix_name(grouper, hash, task->name);
	if (task->wait == RC_WAIT_EXECUTOR)
		hash = mix_name(grouper, hash, task->executor_name);
	if (task->awaited != RC_NONE)
		hash = mix(hash,
			   grouper->head_hashes[grouper->graph->tasks.items[task->awaited].stack]);
	return holder == RC_NONE ? mix_name(grouper, hash, task->holder_name)
				 : mix(hash, hash_path(grouper, holder));
}

static void add_to_row(struct rc_task_row *row, const struct rc_task *task)
{
	row->example = row->example ?: task;
	row->count++;
	if (!(task->flags & RC_TASK_TIMED))
		return;
	if (!row->timed || task->seconds_left < row->least_left)
		row->least_left = task->seconds_left;
	if (!row->timed || task->seconds_left > row->most_left)
		row->most_left = task->seconds_left;
	row->timed = true;
}

static void make_rows(struct rc_task_summary *summary, const struct rc_census *census,
		      const struct rc_reach *reach)
{
	const struct rc_graph *graph = summary->graph;
	const struct rc_tasks *tasks = &graph->tasks;
	RC_AUTO_FREE uint64_t *stacks = rc_calloc(tasks->frames.count + 1, sizeof(*stacks));
	RC_AUTO_FREE uint64_t *heads = rc_calloc(tasks->frames.count + 1, sizeof(*heads));
	RC_AUTO_FREE uint64_t *paths = rc_calloc(graph->node_count, sizeof(*paths));
	RC_AUTO_FREE uint32_t *pending = rc_calloc(graph->node_count, sizeof(*pending));
	struct grouper grouper = { census, reach, graph, stacks, heads, paths, pending };
	struct rc_index rows = { sizeof(uint64_t), .item_size = sizeof(struct rc_task_row) };
	size_t count;

	hash_stacks(&grouper);
	for (uint32_t i = 0; i < tasks->count; i++) {
		const struct rc_task *task = &tasks->items[i];

		summary->row_of[i] = RC_NONE;
		if (task->flags & RC_TASK_HELPER)
			continue;
		summary->row_of[i] =
			rc_index_add(&rows, &(uint64_t){ identify(&grouper, task) }, NULL);
		add_to_row(rc_index_at(&rows, summary->row_of[i]), task);
		summary->by_state[task->state]++;
		summary->total++;
	}
	summary->rows = rc_index_take(&rows, &count);
	summary->row_count = count;
}

/* Each node counts for the nearest task that dominates it. */
static void measure_rows(struct rc_task_summary *summary, const struct rc_census *census,
			 const struct rc_reach *reach, const struct rc_dominators *dominators)
{
	const struct rc_tasks *tasks = &summary->graph->tasks;
	uint32_t node_count = summary->graph->node_count;
	uint32_t idle = summary->row_count;
	RC_AUTO_FREE uint32_t *group_of = rc_calloc_large(node_count, sizeof(*group_of));
	RC_AUTO_FREE struct rc_contents *shared = NULL;

	memset(group_of, 0xff, node_count * sizeof(*group_of));
	for (uint32_t i = 0; i < tasks->count; i++) {
		const struct rc_task *task = &tasks->items[i];
		uint32_t served = task->flags & RC_TASK_HELPER ? task->parent : i;

		summary->idle_helpers += served == RC_NONE;
		if (!(task->flags & RC_TASK_EMBEDDED))
			group_of[task->node] = served == RC_NONE ? idle : summary->row_of[served];
	}
	for (uint32_t i = 0; i < reach->ordered; i++) {
		uint32_t node = reach->order[i];

		if (group_of[node] == RC_NONE && dominators->parent[node] != RC_NONE)
			group_of[node] = group_of[dominators->parent[node]];
	}

	RC_AUTO_FREE struct rc_contents *contents =
		rc_contents_of_groups(census, reach, group_of, idle + 1, &shared);

	for (uint32_t i = 0; i < summary->row_count; i++) {
		summary->rows[i].contents = contents[i];
		summary->rows[i].shared = shared[i];
	}
	summary->idle_helper_bytes = contents[idle].bytes;
}

static int compare_rows(const void *left_item, const void *right_item)
{
	const struct rc_task_row *left = left_item;
	const struct rc_task_row *right = right_item;

	return RC_DESCENDING(left->contents.bytes, right->contents.bytes)
		       ?: RC_DESCENDING(left->count, right->count)
		       ?: RC_ASCENDING(left->identity, right->identity);
}

static void sort_rows(struct rc_task_summary *summary)
{
	const struct rc_tasks *tasks = &summary->graph->tasks;
	RC_AUTO_FREE uint32_t *ranks = rc_calloc(summary->row_count, sizeof(*ranks));

	if (summary->row_count)
		qsort(summary->rows, summary->row_count, sizeof(*summary->rows), compare_rows);
	for (uint32_t i = 0; i < summary->row_count; i++)
		ranks[summary->row_of[summary->rows[i].example - tasks->items]] = i;
	for (uint32_t i = 0; i < tasks->count; i++)
		if (summary->row_of[i] != RC_NONE)
			summary->row_of[i] = ranks[summary->row_of[i]];
}

/* A glob may leave out the module, and the parameters. */
static bool names_function(const char *glob, const char *function)
{
	RC_AUTO_FREE char *bare = rc_format("%.*s", (int)strcspn(function, "("), function);
	const char *forms[] = { function, bare };

	for (size_t i = 0; i < RC_LENGTH(forms); i++) {
		const char *dot = strchr(forms[i], '.');

		if (!fnmatch(glob, forms[i], 0) || (dot && !fnmatch(glob, dot + 1, 0)))
			return true;
	}
	return false;
}

static bool has_function(const struct rc_graph *graph, uint32_t stack, const char *glob)
{
	for (; stack; stack = rc_task_frame(&graph->tasks, stack)->caller)
		if (names_function(
			    glob,
			    rc_graph_text(graph, rc_task_frame(&graph->tasks, stack)->function)))
			return true;
	return false;
}

void rc_tasks_choose_own(struct rc_graph *graph, const char *const *globs, size_t glob_count)
{
	for (uint32_t i = 0; glob_count && i < graph->tasks.frames.count; i++) {
		struct rc_task_frame *frame = rc_index_at(&graph->tasks.frames, i);

		frame->own = false;
		for (size_t j = 0; j < glob_count; j++)
			frame->own |= !fnmatch(globs[j], rc_graph_text(graph, frame->module), 0);
	}
}

void rc_tasks_summarize(struct rc_task_summary *summary, const struct rc_census *census,
			const struct rc_reach *reach, const struct rc_dominators *dominators,
			const char *const *globs, size_t glob_count)
{
	const struct rc_graph *graph = census->graph;

	*summary = (struct rc_task_summary){ .graph = graph };
	if (!graph->tasks.count)
		return;
	summary->row_of = rc_calloc(graph->tasks.count, sizeof(*summary->row_of));
	rc_tasks_find_paths(summary, reach);
	make_rows(summary, census, &summary->paths);
	measure_rows(summary, census, reach, dominators);
	sort_rows(summary);
	for (uint32_t i = 0; i < summary->row_count; i++) {
		struct rc_task_row *row = &summary->rows[i];

		if (!(row->example->flags & RC_TASK_ABANDONED))
			continue;
		for (size_t j = 0; j < glob_count; j++)
			row->suppressed |= has_function(graph, row->example->stack, globs[j]);
		*(row->suppressed ? &summary->suppressed : &summary->abandoned) += row->count;
	}
	rc_tasks_find_faults(summary);
}

void rc_task_summary_destroy(struct rc_task_summary *summary)
{
	free(summary->paths.via);
	free(summary->rows);
	free(summary->row_of);
	free(summary->findings);
}
