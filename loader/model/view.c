#include "model/view.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "base/order.h"
#include "base/text.h"
#include "model/type_names.h"

bool rc_name_matches(const char *name, const char *module, const char *glob)
{
	size_t length = strlen(module);

	if (!strncmp(name, module, length) && name[length] == '.' &&
	    !fnmatch(glob, name + length + 1, 0))
		return true;
	/* Wildcards match only full names, or `*Storage` would match every array's storage too. */
	if (strpbrk(glob, "*?["))
		return !fnmatch(glob, name, 0) || rc_generic_name_matches(name, glob);
	return rc_type_name_matches(name, glob);
}

bool rc_globs_select(const char *const *globs, size_t count, const struct rc_type *type)
{
	for (size_t i = 0; i < count; i++)
		if (rc_name_matches(type->name, type->module, globs[i]))
			return true;
	return !count;
}

uint64_t rc_view_measure(const struct rc_view *view, const struct rc_counts *counts)
{
	enum rc_sort sort = view->options->sort;

	return sort < RC_SORT_TOTAL ? counts->events[sort]
				    : rc_measures_total(view->measures, counts);
}

static int compare_names(const void *left_row, const void *right_row)
{
	const struct rc_row *left = left_row;
	const struct rc_row *right = right_row;

	return strcmp(left->name, right->name) ?: strcmp(left->runtime, right->runtime);
}

int rc_view_rank(const struct rc_view *view, const struct rc_counts *left,
		 const struct rc_counts *right)
{
	if (view->options->sort == RC_SORT_NAME)
		return 0;
	return RC_DESCENDING(rc_view_measure(view, left), rc_view_measure(view, right))
		       ?: RC_DESCENDING(rc_counts_all(left), rc_counts_all(right));
}

static int compare_rows(const void *left_row, const void *right_row, void *view)
{
	const struct rc_row *left = left_row;
	const struct rc_row *right = right_row;

	return rc_view_rank(view, &left->counts, &right->counts) ?: compare_names(left, right);
}

static int compare_calls(const void *left_row, const void *right_row)
{
	const struct rc_call_row *left = left_row;
	const struct rc_call_row *right = right_row;

	return RC_DESCENDING(left->calls.with_object, right->calls.with_object)
		       ?: strcmp(left->name, right->name);
}

static void select_types(struct rc_view *view)
{
	const struct rc_profile *profile = view->profile;

	view->rows = rc_calloc(profile->type_count, sizeof(*view->rows));
	view->selected = rc_calloc(profile->type_count, sizeof(*view->selected));
	for (const struct rc_type *type = profile->types; type; type = type->hh.next) {
		struct rc_row row = { type->runtime, type->name, type, type->counts };

		if (view->options->causes == !!strcmp(type->runtime, RC_CPU_RUNTIME))
			continue;
		if (view->period == RC_LAST_INTERVAL)
			row.counts = rc_counts_since(&type->counts, &type->at_mark);
		rc_counts_add(&view->unfiltered, &row.counts);
		view->selected[type->number] = rc_globs_select(
			view->options->type_globs, view->options->type_glob_count, type);
		if (rc_counts_all(&row.counts) && view->selected[type->number])
			view->rows[view->row_count++] = row;
	}
}

static void group_by_module(struct rc_view *view)
{
	struct rc_row *rows = view->rows;
	size_t groups = 0;

	for (size_t i = 0; i < view->row_count; i++)
		if (strcmp(rows[i].name, RC_UNKNOWN_TYPE) != 0)
			rows[i].name = *rows[i].type->module ? rows[i].type->module : RC_NO_MODULE;
	qsort(rows, view->row_count, sizeof(*rows), compare_names);
	for (size_t i = 0; i < view->row_count; i++) {
		if (groups && !compare_names(&rows[groups - 1], &rows[i]))
			rc_counts_add(&rows[groups - 1].counts, &rows[i].counts);
		else
			rows[groups++] = rows[i];
	}
	view->row_count = groups;
}

static void sum_globals(struct rc_view *view)
{
	view->globals = rc_calloc(view->profile->runtime_count, sizeof(*view->globals));
	for (size_t i = 0; i < view->profile->runtime_count; i++) {
		struct rc_row *global = &view->globals[i];

		*global = (struct rc_row){ view->profile->runtimes[i], "", NULL, { { 0 }, 0, 0 } };
		for (size_t row = 0; row < view->row_count; row++)
			if (!strcmp(view->rows[row].runtime, global->runtime))
				rc_counts_add(&global->counts, &view->rows[row].counts);
	}
}

static void list_calls(struct rc_view *view)
{
	view->calls = rc_calloc(view->profile->entry_point_count, sizeof(*view->calls));
	for (size_t i = 0; i < view->profile->entry_point_count; i++) {
		const struct rc_entry_point *point = &view->profile->entry_points[i];
		struct rc_call_row row = { point->name, point->calls };

		if (point->helper)
			continue;
		if (view->period == RC_LAST_INTERVAL) {
			row.calls.with_object -= point->at_mark.with_object;
			row.calls.ignored -= point->at_mark.ignored;
		}
		view->ignored += row.calls.ignored;
		view->calls[view->call_count++] = row;
	}
	qsort(view->calls, view->call_count, sizeof(*view->calls), compare_calls);
}

void rc_view_build(struct rc_view *view, const struct rc_profile *profile,
		   const struct rc_view_options *options, enum rc_period period)
{
	*view = (struct rc_view){
		.profile = profile,
		.measures = options->causes ? &rc_cpu_measures : rc_profile_measures(profile),
		.options = options,
		.period = period,
		.start = period == RC_LAST_INTERVAL ? profile->mark : 0,
		.end = profile->duration,
		.samples = profile->samples -
			   (period == RC_LAST_INTERVAL ? profile->samples_at_mark : 0),
	};
	select_types(view);
	if (options->grouping == RC_BY_MODULE)
		group_by_module(view);
	qsort_r(view->rows, view->row_count, sizeof(*view->rows), compare_rows, view);
	sum_globals(view);
	list_calls(view);
}

void rc_view_destroy(struct rc_view *view)
{
	free(view->selected);
	free(view->rows);
	free(view->globals);
	free(view->calls);
}

/*
 * The samples share out an exact total, so a share f has at most 2f(1-f)^2 of the total's variance,
 * or 0.3. This is the square root of that, times the 2.58 standard deviations of 99%.
 */
#define MARGIN_FACTOR 1.42

uint64_t rc_view_margin(const struct rc_view *view, const struct rc_type *type)
{
	double variance = 0;

	for (size_t i = type ? type->number : 0;
	     i < (type ? type->number + 1 : view->profile->type_count); i++) {
		const struct rc_type *each = view->profile->type_list[i];

		if (view->selected[i])
			variance += each->variance -
				    (view->period == RC_LAST_INTERVAL ? each->variance_at_mark : 0);
	}
	return (uint64_t)fmin(ceil(MARGIN_FACTOR * sqrt(variance)), 0x1p63);
}

char *rc_view_describe_margin(const struct rc_view *view)
{
	uint64_t margin = rc_view_margin(view, NULL);

	if (!margin)
		return NULL;
	return rc_format(
		"Counts by type are exact. Those by site and stack are estimated from a sample, "
		"with a margin of +/- %s events (%.2g%% of all) at 99%% confidence.",
		rc_grouped(margin).text,
		100 * (double)margin /
			fmax((double)rc_counts_all(&view->unfiltered), (double)margin));
}
