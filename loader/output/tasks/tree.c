/* Parents and their children, with like siblings on one line. */
#include "base/order.h"
#include "output/graph/sections.h"
#include "output/tasks/formats.h"
#include "output/tasks/words.h"

#define DEEPEST_INDENT 20

/* The tasks of one row whose parents are all in one branch. Branch 0 is above the roots. */
struct branch {
	struct {
		uint32_t parent;
		uint32_t row;
	} key;
	uint64_t count;
	uint32_t depth;
	uint32_t first_child;
	uint32_t sibling;
};

static int compare_branches(const void *left_index, const void *right_index, void *items)
{
	const struct branch *left = (struct branch *)items + *(const uint32_t *)left_index;
	const struct branch *right = (struct branch *)items + *(const uint32_t *)right_index;

	return RC_DESCENDING(left->key.row, right->key.row);
}

static struct branch *make_tree(const struct rc_task_summary *summary)
{
	const struct rc_tasks *tasks = &summary->graph->tasks;
	RC_AUTO_FREE uint32_t *branch_of = rc_calloc(tasks->count, sizeof(*branch_of));
	struct rc_index index = RC_INDEX_OF(struct branch);
	size_t count;

	rc_index_add(&index, (uint32_t[]){ RC_NONE, RC_NONE }, NULL);
	for (uint32_t i = 0; i < tasks->count; i++) {
		uint32_t parent = tasks->items[i].parent;
		uint32_t key[] = { parent == RC_NONE ? 0 : branch_of[parent], summary->row_of[i] };

		if (summary->row_of[i] == RC_NONE)
			continue;
		branch_of[i] = rc_index_add(&index, key, NULL);

		struct branch *all = index.items;

		all[branch_of[i]].count++;
		all[branch_of[i]].depth = all[key[0]].depth + 1;
	}

	struct branch *branches = rc_index_take(&index, &count);
	RC_AUTO_FREE uint32_t *order = rc_calloc(count, sizeof(*order));

	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order + 1, count - 1, sizeof(*order), compare_branches, branches);
	for (uint32_t i = 1; i < count; i++) {
		struct branch *parent = &branches[branches[order[i]].key.parent];

		branches[order[i]].sibling = parent->first_child;
		parent->first_child = order[i];
	}
	return branches;
}

static void write_branch(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
			 const struct branch *branch)
{
	const struct rc_task_row *row = &analysis->tasks.rows[branch->key.row];
	RC_AUTO_FREE char *state = rc_task_state_text(analysis->graph, row->example);
	RC_AUTO_FREE char *wait = rc_task_wait_text(analysis->graph, row->example);
	RC_AUTO_FREE char *lead =
		branch->depth > DEEPEST_INDENT
			? rc_format("%*s[%u] ", 2 * DEEPEST_INDENT, "", branch->depth)
			: rc_format("%*s", 2 * (int)(branch->depth - 1), "");

	heap_item(sink, RC_PLAIN, lead, "%s x %s (%s%s%s)", rc_grouped(branch->count).text,
		  rc_task_function(analysis->graph, row->example), state,
		  wait ? ", waits for " : "", wait ?: "");
}

void rc_write_task_tree(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	RC_AUTO_FREE struct branch *branches = make_tree(&analysis->tasks);

	heap_heading(sink, "Parents and children");
	for (uint32_t at = branches->first_child; at;) {
		write_branch(sink, analysis, &branches[at]);
		if (branches[at].first_child) {
			at = branches[at].first_child;
			continue;
		}
		while (at && !branches[at].sibling)
			at = branches[at].key.parent;
		at = branches[at].sibling;
	}
}
