/* What is wrong with a process's tasks. Findings about like tasks are merged. */
#include "base/alloc.h"
#include "base/order.h"
#include "model/tasks/summary.h"

#define LONG_QUEUE 10
#define MANY_FINISHED 10
/* A parent that is at work may be about to collect its children. */
#define MANY_FINISHED_AT_WORK 1000

struct finder {
	struct rc_task_summary *summary;
	const struct rc_task *tasks;
	uint32_t count;
	struct rc_index findings;
};

struct merged {
	struct {
		uint64_t kind;
		uint64_t likeness;
	} key;
	struct rc_task_finding finding;
};

/* The tasks that have one executor, group or pool. */
struct tally {
	uint64_t key;
	uint64_t count;
	uint32_t first;
};

/* The finding that an earlier one of that likeness made, or else a copy of this one. */
static struct rc_task_finding *finding_like(struct finder *finder, uint64_t likeness,
					    struct rc_task_finding finding)
{
	bool added;
	struct merged *merged =
		rc_index_item(&finder->findings, (uint64_t[]){ finding.kind, likeness }, &added);

	if (added)
		merged->finding = finding;
	return &merged->finding;
}

static void count_in(struct rc_index *tallies, uint64_t key, uint32_t task)
{
	struct tally *tally = rc_index_item(tallies, &key, NULL);

	if (!tally->count++)
		tally->first = task;
}

struct visit {
	uint32_t task;
	uint32_t next; /* that it waits for */
};

/* `ring` has the tasks in the order in which they wait. */
static void add_ring(struct finder *finder, const struct visit *ring, uint32_t length)
{
	struct rc_task_finding finding = { RC_FINDING_RING, .detail = length };
	uint64_t likeness = 0;

	for (uint32_t i = 0; i < length; i++) {
		likeness += finder->summary->rows[finder->summary->row_of[ring[i].task]].identity;
		if (i < RC_FINDING_TASKS)
			finding.tasks[finding.task_count++] = ring[i].task;
	}
	finding_like(finder, likeness, finding)->count++;
}

/* Links the children of the group that each task waits for. It must outlast all of them. */
static void link_waits(const struct finder *finder, uint32_t *first, uint32_t *siblings)
{
	for (uint32_t i = 0; i < finder->count; i++) {
		const struct rc_task *task = &finder->tasks[i];

		first[i] = task->awaited;
		siblings[i] = RC_NONE;
		if (task->parent == RC_NONE || !task->group ||
		    finder->tasks[task->parent].awaited_group != task->group)
			continue;
		siblings[i] = first[task->parent];
		first[task->parent] = i;
	}
}

/* Depth first. A task is in at most one ring that is reported, so that the cost stays linear. */
static void find_rings(struct finder *finder)
{
	RC_AUTO_FREE uint32_t *first = rc_calloc(finder->count, sizeof(*first));
	RC_AUTO_FREE uint32_t *siblings = rc_calloc(finder->count, sizeof(*siblings));
	RC_AUTO_FREE uint32_t *depths = rc_calloc(finder->count, sizeof(*depths)); /* from 1 */
	RC_AUTO_FREE struct visit *path = rc_calloc(finder->count, sizeof(*path));

	link_waits(finder, first, siblings);
	for (uint32_t start = 0; start < finder->count; start++) {
		uint32_t depth = 0;
		uint32_t reported = 0; /* the path is, up to this depth */

		if (!depths[start]) {
			path[depth++] = (struct visit){ start, first[start] };
			depths[start] = depth;
		}
		while (depth) {
			struct visit *top = &path[depth - 1];
			uint32_t next = top->next;

			if (next == RC_NONE) {
				depths[top->task] = RC_NONE;
				depth--;
				reported = reported < depth ? reported : depth;
				continue;
			}
			top->next =
				finder->tasks[top->task].awaited_group ? siblings[next] : RC_NONE;
			if (!depths[next]) {
				path[depth++] = (struct visit){ next, first[next] };
				depths[next] = depth;
			} else if (depths[next] != RC_NONE && depths[next] > reported) {
				add_ring(finder, &path[depths[next] - 1], depth - depths[next] + 1);
				reported = depth;
			}
		}
	}
}

static void find_queues(struct finder *finder)
{
	struct rc_index queues = RC_INDEX_OF(struct tally);
	struct rc_index runners = RC_INDEX_OF(struct tally);

	for (uint32_t i = 0; i < finder->count; i++) {
		const struct rc_task *task = &finder->tasks[i];

		if (task->executor && finder->summary->row_of[i] != RC_NONE)
			count_in(task->state == RC_TASK_RUNNING ? &runners : &queues,
				 task->executor, i);
	}
	for (uint32_t i = 0; i < queues.count; i++) {
		const struct tally *queue = rc_index_at(&queues, i);
		uint32_t runner = rc_index_find(&runners, &queue->key);
		struct rc_task_finding like = { RC_FINDING_QUEUE, .tasks = { queue->first },
						.task_count = 1 };

		if (queue->count < LONG_QUEUE)
			continue;
		if (runner != RC_NOT_FOUND)
			like.tasks[like.task_count++] =
				((struct tally *)rc_index_at(&runners, runner))->first;

		struct rc_task_finding *finding =
			finding_like(finder, finder->tasks[queue->first].executor_name, like);

		finding->count += queue->count;
		finding->detail++;
	}
	rc_index_clear(&queues);
	rc_index_clear(&runners);
}

static void find_blocked_pools(struct finder *finder)
{
	const struct rc_tasks *tasks = &finder->summary->graph->tasks;
	struct rc_index pools = RC_INDEX_OF(struct tally);
	uint64_t waiting = 0;

	for (uint32_t i = 0; i < finder->count; i++)
		waiting += finder->tasks[i].wait == RC_WAIT_POOL;
	for (uint32_t i = 0; i < tasks->thread_count; i++)
		if (tasks->threads[i].pool && tasks->threads[i].blocked)
			count_in(&pools, tasks->threads[i].pool, i);
	for (uint32_t i = 0; i < pools.count; i++) {
		const struct tally *pool = rc_index_at(&pools, i);
		const struct rc_task_thread *thread = &tasks->threads[pool->first];
		struct rc_task_finding like = { RC_FINDING_POOL, 0, waiting, { thread->task }, 1 };

		if (pool->count >= thread->pool_size)
			finding_like(finder, 0, like)->count += pool->count;
	}
	rc_index_clear(&pools);
}

static void find_unreaped(struct finder *finder)
{
	struct rc_index groups = RC_INDEX_OF(struct tally);

	for (uint32_t i = 0; i < finder->count; i++) {
		const struct rc_task *task = &finder->tasks[i];

		if (task->state == RC_TASK_FINISHED && task->group && task->parent != RC_NONE)
			count_in(&groups, task->group, i);
	}
	for (uint32_t i = 0; i < groups.count; i++) {
		const struct tally *group = rc_index_at(&groups, i);
		uint32_t parent = finder->tasks[group->first].parent;
		const struct rc_task *task = &finder->tasks[parent];
		struct rc_task_finding like = { RC_FINDING_UNREAPED,
						.tasks = { parent, group->first },
						.task_count = 2 };

		if (task->awaited_group == group->key ||
		    group->count < (task->state == RC_TASK_SUSPENDED ? MANY_FINISHED
								     : MANY_FINISHED_AT_WORK))
			continue;

		struct rc_task_finding *finding =
			finding_like(finder, finder->summary->row_of[parent], like);

		finding->count += group->count;
		finding->detail++;
	}
	rc_index_clear(&groups);
}

static void list_abandoned(struct finder *finder)
{
	for (uint32_t i = 0; i < finder->summary->row_count; i++) {
		const struct rc_task_row *row = &finder->summary->rows[i];

		if (row->example->flags & RC_TASK_ABANDONED && !row->suppressed)
			finding_like(finder, i,
				     (struct rc_task_finding){ RC_FINDING_ABANDONED,
							       row->count,
							       0,
							       { row->example - finder->tasks },
							       1 });
	}
}

static int compare_findings(const void *left_item, const void *right_item)
{
	const struct rc_task_finding *left = left_item;
	const struct rc_task_finding *right = right_item;

	return RC_ASCENDING(left->kind, right->kind)
		       ?: RC_DESCENDING(left->count, right->count)
		       ?: RC_ASCENDING(left->tasks[0], right->tasks[0]);
}

void rc_tasks_find_faults(struct rc_task_summary *summary)
{
	const struct rc_tasks *tasks = &summary->graph->tasks;
	struct finder finder = { summary, tasks->items, tasks->count, RC_INDEX_OF(struct merged) };

	find_rings(&finder);
	find_queues(&finder);
	find_blocked_pools(&finder);
	find_unreaped(&finder);
	list_abandoned(&finder);
	for (uint32_t i = 0; i < finder.findings.count; i++)
		RC_PUSH(summary->findings, summary->finding_count,
			((struct merged *)rc_index_at(&finder.findings, i))->finding);
	rc_index_clear(&finder.findings);
	if (summary->findings)
		qsort(summary->findings, summary->finding_count, sizeof(*summary->findings),
		      compare_findings);
}
