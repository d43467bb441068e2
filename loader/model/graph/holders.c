#include "model/graph/holders.h"

#include <assert.h>
#include <string.h>

#include "base/large.h"
#include "base/order.h"
#include "base/pool.h"
#include "model/graph/select.h"

#define DEEPEST 16

struct candidate {
	uint32_t biggest;
	uint32_t count;
	uint32_t above; /* the candidate that it was split from */
	uint32_t depth;
	uint64_t bytes;
};

struct finder {
	const struct rc_census *census;
	const struct rc_reach *reach;
	const struct rc_dominators *dominators;
	uint32_t *group_of;
	struct candidate *candidates;
	uint32_t count;
	uint64_t reachable_bytes;
};

/* Roots are grouped by type and label, and shared objects by the link that leads to them. */
static uint32_t group_for(const struct finder *finder, struct rc_pool *groups, uint32_t node)
{
	const struct rc_edge *edge = rc_edge_to(finder->reach, node);
	struct rc_root label = rc_root_label(finder->reach, node);
	struct rc_type_edge key = {
		RC_NONE,
		rc_row_of(finder->census, node),
		rc_label_is_incidental(label) ? 0 : label.name,
		label.kind,
	};

	if (edge)
		key = rc_type_edge_of(finder->census, edge);
	return rc_pool_number(groups, &key, sizeof(key));
}

static uint32_t node_ahead(const struct finder *finder, uint32_t place)
{
	return rc_ahead(finder->reach->order, finder->reach->reachable, place, 2 * RC_LOOK_AHEAD);
}

static void group_undominated(struct finder *finder)
{
	const struct rc_dominators *dominators = finder->dominators;
	RC_AUTO_POOL struct rc_pool groups = { 0 };

	for (uint32_t i = 0; i < finder->reach->reachable; i++) {
		uint32_t node = finder->reach->order[i];

		__builtin_prefetch(&dominators->parent[node_ahead(finder, i)]);
		if (dominators->parent[node] != RC_NONE)
			continue;

		uint32_t group = finder->group_of[node] = group_for(finder, &groups, node);

		if (group == finder->count)
			RC_PUSH(finder->candidates, finder->count,
				(struct candidate){ .biggest = node, .above = RC_NONE });

		assert(group < finder->count && finder->candidates);

		struct candidate *candidate = &finder->candidates[group];

		candidate->count++;
		candidate->bytes += dominators->retained[node];
		if (dominators->retained[node] > dominators->retained[candidate->biggest])
			candidate->biggest = node;
		finder->reachable_bytes += dominators->retained[node];
	}
}

/* CoreFoundation's collections and Dispatch's queues are known only by their edges. */
static bool is_one_of_many(const struct rc_reach *reach, uint32_t node, uint32_t parent)
{
	const struct rc_edge *edge = rc_edge_to(reach, node);

	return rc_is_collection(reach->graph, parent) || rc_is_block(reach->graph, parent) ||
	       (edge && edge->kind >= RC_EDGE_INDEX && edge->kind <= RC_EDGE_MEMBER);
}

/*
 * Whether to split the node off as a holder. That an application's top object retains everything
 * tells nothing, so descend through single big objects, and stop where they become many: at a
 * collection, or at a type that holds others of its type.
 */
static bool is_own_holder(const struct finder *finder, uint32_t node)
{
	const uint64_t *retained = finder->dominators->retained;
	uint32_t parent = finder->dominators->parent[node];
	uint32_t group = finder->group_of[parent];
	const struct candidate *above = &finder->candidates[group];

	if (above->biggest != parent || above->count > 1 || above->depth == DEEPEST)
		return false;
	if (is_one_of_many(finder->reach, node, parent) && retained[node] <= retained[parent] / 2)
		return false;
	for (; group != RC_NONE; group = finder->candidates[group].above)
		if (rc_row_of(finder->census, finder->candidates[group].biggest) ==
			    rc_row_of(finder->census, node) &&
		    !rc_is_collection(finder->reach->graph, node))
			return false;
	return true;
}

/* As a set, which takes less of the cache than their sizes do. */
static uint64_t *find_big_nodes(const struct finder *finder)
{
	uint32_t count = finder->reach->graph->node_count;
	uint64_t least = finder->reachable_bytes / RC_SMALLEST_PART;
	uint64_t *big = rc_calloc(RC_SET_WORDS(count), sizeof(*big));

	for (uint32_t node = 0; node < count; node++)
		if (finder->dominators->retained[node] >= least)
			rc_set_add(big, node);
	return big;
}

/* A candidate starts with all that it dominates, and gives up what is split off. */
static void split_candidates(struct finder *finder)
{
	const struct rc_dominators *dominators = finder->dominators;
	RC_AUTO_FREE uint64_t *big = find_big_nodes(finder);

	assert(finder->candidates || !finder->reach->reachable);
	for (uint32_t i = 0; i < finder->reach->reachable; i++) {
		uint32_t node = finder->reach->order[i];
		uint32_t parent = dominators->parent[node];
		uint32_t ahead = node_ahead(finder, i);

		__builtin_prefetch(&dominators->parent[ahead]);
		__builtin_prefetch(&finder->group_of[ahead]);
		if (parent == RC_NONE)
			continue;

		uint32_t group = finder->group_of[parent];

		if (rc_set_has(big, node) && is_own_holder(finder, node)) {
			struct candidate own = { node, 1, group,
						 finder->candidates[group].depth + 1,
						 dominators->retained[node] };

			finder->candidates[group].bytes -= own.bytes;
			group = finder->count;
			RC_PUSH(finder->candidates, finder->count, own);
		}
		finder->group_of[node] = group;
	}
}

static int compare_candidates(const void *left_index, const void *right_index, void *candidates)
{
	const struct candidate *left =
		(struct candidate *)candidates + *(const uint32_t *)left_index;
	const struct candidate *right =
		(struct candidate *)candidates + *(const uint32_t *)right_index;

	return RC_DESCENDING(left->bytes, right->bytes) ?: RC_ASCENDING(left, right);
}

static void keep_biggest(struct finder *finder, struct rc_holders *holders)
{
	const struct rc_reach *reach = finder->reach;
	RC_AUTO_FREE uint32_t *ranked = rc_calloc(finder->count, sizeof(*ranked));
	RC_AUTO_FREE uint32_t *rank_of = rc_calloc(finder->count, sizeof(*rank_of));

	for (uint32_t i = 0; i < finder->count; i++)
		ranked[i] = i;
	qsort_r(ranked, finder->count, sizeof(*ranked), compare_candidates, finder->candidates);
	holders->count = finder->count < RC_MOST_HOLDERS ? finder->count : RC_MOST_HOLDERS;
	for (uint32_t i = 0; i < finder->count; i++)
		rank_of[ranked[i]] = i < holders->count ? i : RC_NONE;
	for (uint32_t node = 0; node < reach->graph->node_count; node++)
		if (finder->group_of[node] != RC_NONE)
			finder->group_of[node] = rank_of[finder->group_of[node]];

	RC_AUTO_FREE struct rc_contents *contents = rc_contents_of_groups(
		finder->census, reach, finder->group_of, holders->count, NULL);

	holders->items = rc_calloc(holders->count, sizeof(*holders->items));
	for (uint32_t i = 0; i < holders->count; i++) {
		const struct candidate *candidate = &finder->candidates[ranked[i]];

		holders->items[i] = (struct rc_holder){
			.count = candidate->count,
			.shared = candidate->above == RC_NONE &&
				  !rc_starts_path(reach, candidate->biggest),
			.path = rc_path_to(finder->census, reach, candidate->biggest),
			.contents = contents[i],
		};
	}
}

static void group_tasks(struct finder *finder, struct rc_holders *holders,
			struct rc_pool *functions)
{
	const struct rc_graph *graph = finder->reach->graph;
	struct rc_numbers tasks = rc_nodes_of_kind(graph, RC_OBJECT_TASK);

	if (tasks.count)
		memset(finder->group_of, 0xff, graph->node_count * sizeof(*finder->group_of));
	for (size_t i = 0; i < tasks.count; i++) {
		uint32_t node = tasks.items[i];

		if (!graph->nodes[node].detail || graph->nodes[node].flags & RC_NODE_RUNNING)
			continue;

		rc_text_id function = graph->nodes[node].detail;
		uint32_t group = rc_pool_number(functions, &function, sizeof(function));

		if (group == holders->task_group_count)
			RC_PUSH(holders->tasks, holders->task_group_count,
				(struct rc_task_group){ .function = rc_graph_text(graph, function),
							.example = node });
		holders->tasks[group].count++;
		finder->group_of[node] = group;
	}
	free(tasks.items);
}

/* A root that was found in the frames of a task belongs to it, as does what it dominates. */
static void extend_task_groups(struct finder *finder, struct rc_pool *functions)
{
	const struct rc_reach *reach = finder->reach;
	uint32_t group_count = functions->count;

	for (uint32_t i = 0; i < reach->ordered; i++) {
		uint32_t node = reach->order[i];
		uint32_t parent = finder->dominators->parent[node];

		if (finder->group_of[node] != RC_NONE)
			continue;
		if (parent != RC_NONE) {
			finder->group_of[node] = finder->group_of[parent];
			continue;
		}

		struct rc_root label = rc_root_label(reach, node);

		if (label.kind != RC_ROOT_TASK ||
		    rc_node_type(reach->graph, node)->kind == RC_OBJECT_TASK)
			continue;

		uint32_t group = rc_pool_number(functions, &label.name, sizeof(label.name));

		finder->group_of[node] = group < group_count ? group : RC_NONE;
	}
}

static int compare_task_groups(const void *left_item, const void *right_item)
{
	const struct rc_task_group *left = left_item;
	const struct rc_task_group *right = right_item;

	return RC_DESCENDING(left->contents.bytes, right->contents.bytes)
		       ?: strcmp(left->function, right->function);
}

static void find_tasks(struct finder *finder, struct rc_holders *holders)
{
	RC_AUTO_POOL struct rc_pool functions = { 0 };
	RC_AUTO_FREE struct rc_contents *shared = NULL;

	group_tasks(finder, holders, &functions);
	if (!holders->task_group_count)
		return;
	extend_task_groups(finder, &functions);

	RC_AUTO_FREE struct rc_contents *contents =
		rc_contents_of_groups(finder->census, finder->reach, finder->group_of,
				      holders->task_group_count, &shared);

	for (uint32_t i = 0; i < holders->task_group_count; i++) {
		holders->tasks[i].contents = contents[i];
		holders->tasks[i].shared = shared[i];
	}
	qsort(holders->tasks, holders->task_group_count, sizeof(*holders->tasks),
	      compare_task_groups);
}

void rc_holders_find(struct rc_holders *holders, const struct rc_census *census,
		     const struct rc_reach *reach, const struct rc_dominators *dominators)
{
	uint32_t node_count = reach->graph->node_count;
	RC_AUTO_FREE uint32_t *group_of = rc_calloc_large(node_count, sizeof(*group_of));
	struct finder finder = {
		.census = census,
		.reach = reach,
		.dominators = dominators,
		.group_of = group_of,
	};

	*holders = (struct rc_holders){ 0 };
	memset(group_of, 0xff, node_count * sizeof(*group_of));
	group_undominated(&finder);
	split_candidates(&finder);
	keep_biggest(&finder, holders);
	free(finder.candidates);
	find_tasks(&finder, holders);
}

void rc_holders_destroy(struct rc_holders *holders)
{
	free(holders->items);
	free(holders->tasks);
}
