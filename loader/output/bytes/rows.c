#include <string.h>

#include "base/alloc.h"
#include "base/order.h"
#include "output/bytes/format.h"

static int compare_stacks(const void *left_row, const void *right_row, void *context)
{
	const struct rc_view *view = context;
	const struct rc_stack_row *left = left_row;
	const struct rc_stack_row *right = right_row;

	return rc_view_rank(view, &left->counts, &right->counts)
		       ?: strcmp(left->type->name, right->type->name)
				  ?: RC_ASCENDING(left->stack, right->stack);
}

size_t bytes_list_stacks(const struct rc_view *view, struct rc_stack_row **rows)
{
	struct rc_stack_row row;
	size_t count = 0;

	*rows = NULL;
	for (size_t cursor = 0; rc_view_next_stack(view, &cursor, &row);)
		RC_PUSH(*rows, count, row);
	if (count)
		qsort_r(*rows, count, sizeof(**rows), compare_stacks, (void *)view);
	return count;
}

static int compare_places(const void *left_row, const void *right_row, void *context)
{
	const struct bytes_place *left = left_row;
	const struct bytes_place *right = right_row;

	return rc_view_rank(context, &left->counts, &right->counts)
		       ?: compare_stacks(&left->largest, &right->largest, context);
}

size_t bytes_list_places(const struct rc_view *view, struct bytes_place **places)
{
	struct rc_index index = RC_INDEX_OF(struct bytes_place);
	RC_AUTO_FREE struct rc_stack_row *rows = NULL;
	size_t count = bytes_list_stacks(view, &rows);
	RC_AUTO_FREE uint32_t *lines = rc_stacks_own_lines(&view->profile->stacks);

	for (size_t i = 0; i < count; i++) {
		const struct rc_stack *stack = rc_stack_at(&view->profile->stacks, rows[i].stack);
		struct bytes_place *place = rc_index_item(
			&index,
			(uint32_t[]){ rows[i].type->number, lines[stack->own_site ?: stack->site] },
			NULL);

		if (!place->stack_count++)
			place->largest = rows[i];
		rc_counts_add(&place->counts, &rows[i].counts);
	}
	*places = rc_index_take(&index, &count);
	if (count)
		qsort_r(*places, count, sizeof(**places), compare_places, (void *)view);
	return count;
}
