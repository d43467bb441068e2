#include "model/diff.h"

#include <string.h>

#include "base/order.h"
#include "model/sites.h"

/* Each row starts with the counts of one side only. */
static void list_rows(struct rc_changes *changes, const struct rc_view *view, enum rc_side side,
		      bool sites)
{
	const struct rc_profile *profile = view->profile;
	RC_AUTO_FREE struct rc_site_row *rows = NULL;
	enum rc_attribution attribution = profile->tally ? RC_TO_OWN_CODE : RC_TO_CALLER;
	size_t count = sites ? rc_view_sites(view, attribution, true, &rows) : profile->type_count;

	for (size_t i = 0; i < count; i++) {
		struct rc_change change = {
			.type = profile->type_list[sites ? rows[i].key.type : i]
		};

		change.frame = sites ? rc_place_frame(&profile->stacks, rows[i].key.place) : NULL;
		change.counts[side] = sites ? rows[i].counts : change.type->counts;
		if (view->selected[change.type->number])
			RC_PUSH(changes->rows, changes->count, change);
	}
}

/* Ignores the directory, which differs from one checkout to the next. */
static int compare_functions(const struct rc_change *left, const struct rc_change *right)
{
	int order = strcmp(left->type->name, right->type->name)
			    ?: strcmp(left->type->runtime, right->type->runtime);

	if (order || !left->frame)
		return order;
	return strcmp(left->frame->function, right->frame->function)
		       ?: strcmp(basename(left->frame->file), basename(right->frame->file));
}

static uint32_t line_of(const struct rc_change *change)
{
	return change->frame ? change->frame->line : 0;
}

static int compare_lines(const void *left, const void *right)
{
	return compare_functions(left, right) ?: RC_ASCENDING(line_of(left), line_of(right));
}

/* Sorts, and sums the rows of one line. */
static void settle(struct rc_changes *changes)
{
	size_t kept = 0;

	if (changes->count)
		qsort(changes->rows, changes->count, sizeof(*changes->rows), compare_lines);
	for (size_t i = 0; i < changes->count; i++) {
		if (!kept || compare_lines(&changes->rows[kept - 1], &changes->rows[i]) != 0) {
			changes->rows[kept++] = changes->rows[i];
			continue;
		}
		for (int side = 0; side < RC_SIDES; side++)
			rc_counts_add(&changes->rows[kept - 1].counts[side],
				      &changes->rows[i].counts[side]);
	}
	changes->count = kept;
}

static uint64_t distance(const struct rc_change *change, enum rc_event event)
{
	uint64_t before = change->counts[RC_BEFORE].events[event];
	uint64_t after = change->counts[RC_AFTER].events[event];

	return after > before ? after - before : before - after;
}

struct rc_counts rc_old_counts(const struct rc_diff *diff, const struct rc_counts *recorded)
{
	struct rc_counts counts = { 0 };

	for (int event = 0; event < RC_EVENT_KINDS; event++)
		counts.events[event] = rc_at_equal_work(diff->limit, recorded->events[event]);
	return counts;
}

static void keep_if_changed(const struct rc_diff *diff, struct rc_changes *result,
			    const struct rc_change *before, const struct rc_change *after)
{
	struct rc_change change = after ? *after : *before;
	bool changed = false;

	if (before)
		change.counts[RC_BEFORE] = rc_old_counts(diff, &before->counts[RC_BEFORE]);
	for (int event = 0; event < RC_EVENT_KINDS; event++)
		changed |= distance(&change, event) >= (diff->limit->min_delta ?: 1);
	if (changed)
		RC_PUSH(result->rows, result->count, change);
}

/* Takes the rows of one function off the front. */
static struct rc_changes take_function(struct rc_changes *rest, const struct rc_change *function)
{
	struct rc_changes taken = { rest->rows, 0 };

	while (taken.count < rest->count && !compare_functions(&rest->rows[taken.count], function))
		taken.count++;
	if (taken.count)
		*rest = (struct rc_changes){ rest->rows + taken.count, rest->count - taken.count };
	return taken;
}

/* An edit moves all the lines below it. If a function has as many sites as before, they pair up. */
static void pair_lines(const struct rc_diff *diff, struct rc_changes *result,
		       struct rc_changes before, struct rc_changes after)
{
	for (size_t old = 0, new = 0; old < before.count || new < after.count;) {
		int order = old == before.count	 ? 1
			    : new == after.count ? -1
			    : before.count == after.count
				    ? 0
				    : compare_lines(&before.rows[old], &after.rows[new]);

		keep_if_changed(diff, result, order <= 0 ? &before.rows[old++] : NULL,
				order >= 0 ? &after.rows[new ++] : NULL);
	}
}

uint64_t rc_change_size(const struct rc_diff *diff, const struct rc_change *change)
{
	enum rc_sort sort = diff->views[RC_AFTER].options->sort;
	uint64_t size = 0;

	for (int event = 0; event < RC_EVENT_KINDS; event++)
		size += sort >= RC_SORT_TOTAL || (int)sort == event ? distance(change, event) : 0;
	return size;
}

static int compare_sizes(const void *left, const void *right, void *context)
{
	const struct rc_diff *diff = context;
	bool by_name = diff->views[RC_AFTER].options->sort == RC_SORT_NAME;
	uint64_t left_size = by_name ? 0 : rc_change_size(diff, left);
	uint64_t right_size = by_name ? 0 : rc_change_size(diff, right);

	return RC_DESCENDING(left_size, right_size) ?: compare_lines(left, right);
}

static struct rc_changes compare(struct rc_diff *diff, bool sites)
{
	struct rc_changes all[RC_SIDES] = { 0 };
	struct rc_changes result = { 0 };

	for (int side = 0; side < RC_SIDES; side++) {
		list_rows(&all[side], &diff->views[side], side, sites);
		settle(&all[side]);
	}
	for (struct rc_changes old = all[RC_BEFORE], new = all[RC_AFTER]; old.count || new.count;) {
		const struct rc_change *function =
			!new.count || (old.count && compare_functions(old.rows, new.rows) < 0)
				? old.rows
				: new.rows;

		pair_lines(diff, &result, take_function(&old, function),
			   take_function(&new, function));
	}
	free(all[RC_BEFORE].rows);
	free(all[RC_AFTER].rows);
	if (result.count)
		qsort_r(result.rows, result.count, sizeof(*result.rows), compare_sizes, diff);
	return result;
}

void rc_diff_build(struct rc_diff *diff, const struct rc_profile *const profiles[static RC_SIDES],
		   const struct rc_view_options *options, const struct rc_growth_limit *limit)
{
	*diff = (struct rc_diff){ .limit = limit,
				  .has_sites =
					  profiles[RC_BEFORE]->depth && profiles[RC_AFTER]->depth };
	for (int side = 0; side < RC_SIDES; side++)
		rc_view_build(&diff->views[side], profiles[side], options, RC_WHOLE_RUN);
	diff->types = compare(diff, false);
	if (diff->has_sites)
		diff->sites = compare(diff, true);
}

void rc_diff_destroy(struct rc_diff *diff)
{
	for (int side = 0; side < RC_SIDES; side++)
		rc_view_destroy(&diff->views[side]);
	free(diff->types.rows);
	free(diff->sites.rows);
}
