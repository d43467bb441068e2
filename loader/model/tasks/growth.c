#include "base/alloc.h"
#include "base/order.h"
#include "model/tasks/summary.h"

struct pair {
	uint64_t key;
	struct rc_task_change change;
};

static int compare_changes(const void *left_item, const void *right_item)
{
	const struct rc_task_change *left = left_item;
	const struct rc_task_change *right = right_item;

	return RC_DESCENDING(left->count, right->count)
		       ?: RC_DESCENDING(left->bytes, right->bytes)
		       ?: RC_ASCENDING((left->after ?: left->before)->identity,
				       (right->after ?: right->before)->identity);
}

static void add_side(struct rc_index *pairs, const struct rc_task_summary *summary, int sign)
{
	for (uint32_t i = 0; i < summary->row_count; i++) {
		const struct rc_task_row *row = &summary->rows[i];
		struct pair *pair = rc_index_item(pairs, &row->identity, NULL);

		*(sign < 0 ? &pair->change.before : &pair->change.after) = row;
		pair->change.count += sign * (int64_t)row->count;
		pair->change.bytes += sign * (int64_t)row->contents.bytes;
	}
}

size_t rc_task_changes(const struct rc_task_summary *before, const struct rc_task_summary *after,
		       uint64_t min_delta, struct rc_task_change **changes)
{
	struct rc_index pairs = RC_INDEX_OF(struct pair);
	size_t count = 0;

	*changes = NULL;
	add_side(&pairs, before, -1);
	add_side(&pairs, after, 1);
	for (uint32_t i = 0; i < pairs.count; i++) {
		struct rc_task_change change = ((struct pair *)rc_index_at(&pairs, i))->change;

		if (change.count && (uint64_t)llabs(change.count) >= min_delta)
			RC_PUSH(*changes, count, change);
	}
	rc_index_clear(&pairs);
	if (*changes)
		qsort(*changes, count, sizeof(**changes), compare_changes);
	return count;
}
