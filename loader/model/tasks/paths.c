/*
 * The shortest path to a continuation often starts at its own task, which says nothing of who could
 * resume it. So paths are looked for again, without the tasks that wait for continuations.
 */
#include <string.h>

#include "base/large.h"
#include "model/tasks/summary.h"

static bool starts_at_task(const struct rc_reach *reach, uint32_t node, bool *seen)
{
	for (; !seen[node]; node = rc_edge_to(reach, node)->from) {
		seen[node] = true;
		if (rc_starts_path(reach, node))
			return rc_node_type(reach->graph, node)->kind == RC_OBJECT_TASK;
	}
	return false;
}

static bool is_needed(const struct rc_reach *reach)
{
	const struct rc_tasks *tasks = &reach->graph->tasks;
	RC_AUTO_FREE bool *seen = rc_calloc(reach->graph->node_count, sizeof(*seen));

	for (uint32_t i = 0; i < tasks->count; i++)
		if (tasks->items[i].holder != RC_NONE &&
		    starts_at_task(reach, tasks->items[i].holder, seen))
			return true;
	return false;
}

/* Breadth first: along the edges that hold, and then along any. */
static void search(struct rc_reach *paths, bool *seen, uint32_t *queue, uint32_t count)
{
	const struct rc_graph *graph = paths->graph;

	for (int any = 0; any < 2; any++)
		for (uint32_t next = 0; next < count; next++)
			for (uint32_t i = graph->nodes[queue[next]].first_edge;
			     i < rc_edges_end(graph, queue[next]); i++) {
				uint32_t to = graph->edges[i].to;

				if (seen[to] || !(any || rc_edge_holds(paths, &graph->edges[i])))
					continue;
				seen[to] = true;
				paths->via[to] = i;
				queue[count++] = to;
			}
}

void rc_tasks_find_paths(struct rc_task_summary *summary, const struct rc_reach *reach)
{
	const struct rc_graph *graph = reach->graph;
	struct rc_reach *paths = &summary->paths;

	*paths = *reach;
	paths->via = rc_calloc_large(graph->node_count, sizeof(*paths->via));
	memcpy(paths->via, reach->via, graph->node_count * sizeof(*paths->via));
	if (!is_needed(reach))
		return;

	RC_AUTO_FREE bool *seen = rc_calloc(graph->node_count, sizeof(*seen));
	RC_AUTO_FREE uint32_t *queue = rc_calloc_large(graph->node_count, sizeof(*queue));
	uint32_t count = 0;

	for (uint32_t i = 0; i < graph->tasks.count; i++)
		seen[graph->tasks.items[i].node] |=
			graph->tasks.items[i].wait == RC_WAIT_CONTINUATION;
	for (uint32_t i = 0; i < reach->ordered; i++) {
		uint32_t node = reach->order[i];

		if (!rc_starts_path(reach, node))
			continue;
		if (!seen[node] && !rc_is_leaked(reach, node))
			queue[count++] = node;
		seen[node] = true;
	}
	search(paths, seen, queue, count);
}
