#include "model/causes.h"

#include <string.h>

#include "base/order.h"

static const struct {
	const char *name;
	const char *title;
} causes[RC_CAUSES] = {
	[RC_CAUSE_REFCOUNT] = { "refcount", "reference counting" },
	[RC_CAUSE_ALLOC] = { "alloc", "allocation, with malloc and free" },
	[RC_CAUSE_COPY] = { "copy", "copying" },
	[RC_CAUSE_CAST] = { "cast", "casts" },
	[RC_CAUSE_METADATA] = { "metadata", "type metadata" },
	[RC_CAUSE_EXCLUSIVITY] = { "exclusivity", "exclusivity checks" },
	[RC_CAUSE_KERNEL] = { "kernel", "the kernel" },
	[RC_CAUSE_OTHER] = { "other", "all other code" },
};

const char *rc_cause_name(enum rc_cause cause)
{
	return causes[cause].name;
}

const char *rc_cause_title(enum rc_cause cause)
{
	return causes[cause].title;
}

void rc_profile_count_cause(struct rc_profile *profile, enum rc_cause cause, uint32_t stack,
			    uint64_t samples)
{
	rc_profile_count(profile, rc_profile_type(profile, RC_CPU_RUNTIME, causes[cause].name, ""),
			 stack, &(struct rc_counts){ .events = { samples } });
	profile->samples += samples;
}

bool rc_profile_has_causes(const struct rc_profile *profile)
{
	const struct rc_type *type = profile->types;

	while (type && strcmp(type->runtime, RC_CPU_RUNTIME) != 0)
		type = type->hh.next;
	return type;
}

static void add_samples(struct rc_cause_row *row, const struct rc_type *type,
			const struct rc_counts *counts)
{
	enum rc_cause cause = 0;

	while (cause < RC_CAUSE_OTHER && strcmp(causes[cause].name, type->name) != 0)
		cause++;
	row->by_cause[cause] += counts->events[0];
	row->samples += counts->events[0];
}

const struct rc_view_options rc_all_causes = { .sort = RC_SORT_TOTAL, .causes = true };

struct rc_cause_row rc_view_causes(const struct rc_view *view)
{
	struct rc_cause_row total = { 0 };
	struct rc_view cpu;

	rc_view_build(&cpu, view->profile, &rc_all_causes, view->period);
	for (size_t i = 0; i < cpu.row_count; i++)
		add_samples(&total, cpu.rows[i].type, &cpu.rows[i].counts);
	rc_view_destroy(&cpu);
	return total;
}

static int compare_lines(const void *left_row, const void *right_row, void *stacks)
{
	const struct rc_cause_row *left = left_row;
	const struct rc_cause_row *right = right_row;

	return RC_DESCENDING(left->samples, right->samples)
		       ?: rc_places_compare(stacks, left->key, right->key);
}

size_t rc_view_causes_by_line(const struct rc_view *view, struct rc_cause_row **rows)
{
	const struct rc_stacks *stacks = &view->profile->stacks;
	struct rc_index lines = RC_INDEX_OF(struct rc_cause_row);
	RC_AUTO_FREE uint32_t *places = rc_stacks_own_lines(stacks);
	struct rc_stack_row row;
	struct rc_view cpu;
	size_t count;

	rc_view_build(&cpu, view->profile, &rc_all_causes, view->period);
	for (size_t cursor = 0; rc_view_next_stack(&cpu, &cursor, &row);) {
		uint64_t place = places[rc_stack_at(stacks, row.stack)->own_site];

		add_samples(rc_index_item(&lines, &place, NULL), row.type, &row.counts);
	}
	rc_view_destroy(&cpu);
	*rows = rc_index_take(&lines, &count);
	if (count)
		qsort_r(*rows, count, sizeof(**rows), compare_lines, (void *)stacks);
	return count;
}

static int compare_causes(const void *left_cause, const void *right_cause, void *context)
{
	const struct rc_cause_row *row = context;
	enum rc_cause left = *(const enum rc_cause *)left_cause;
	enum rc_cause right = *(const enum rc_cause *)right_cause;

	return RC_DESCENDING(row->by_cause[left], row->by_cause[right])
		       ?: RC_ASCENDING(left, right);
}

void rc_rank_causes(const struct rc_cause_row *row, enum rc_cause order[static RC_CAUSES])
{
	for (enum rc_cause cause = 0; cause < RC_CAUSES; cause++)
		order[cause] = cause;
	qsort_r(order, RC_CAUSES, sizeof(*order), compare_causes, (void *)row);
}
