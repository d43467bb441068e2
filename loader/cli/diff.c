/* `rcprobe diff`. */
#include <math.h>

#include "analysis/allocs/allocs.h"
#include "cli/flags.h"
#include "cli/heap_flags.h"
#include "cli/load.h"
#include "cli/outputs.h"
#include "cli/values.h"
#include "output/page.h"

#define SMALLEST_BLOCK 16

struct comparison {
	const struct rc_options *options;
	struct rc_report reports[RC_SIDES];
	struct rc_heap_query query;
	struct rc_growth_limit limit;
	struct rc_outputs outputs;
	const char **globs;
	size_t glob_count;
};

/* Under a cap, --type takes in subclasses, as any budget does. */
static void list_globs(struct comparison *comparison)
{
	const struct rc_options *options = comparison->options;

	for (size_t i = 0; i < options->view.type_glob_count; i++) {
		const char *glob = options->view.type_globs[i];

		RC_PUSH(comparison->globs, comparison->glob_count, glob);
		for (int side = 0; options->growth.given && side < RC_SIDES; side++)
			rc_report_add_subclasses(&comparison->reports[side], glob,
						 &comparison->globs, &comparison->glob_count);
	}
}

/* Under a cap, each glob must name a type on one side, so that a typo cannot pass. */
static struct rc_error *check_globs(const struct comparison *comparison)
{
	const struct rc_options *options = comparison->options;
	const struct rc_report *reports = comparison->reports;

	for (size_t i = 0; options->growth.given && i < options->view.type_glob_count; i++) {
		struct rc_budget budget = { (char *)options->view.type_globs[i],
					    .live = reports->parts == RC_PART_HEAP };
		uint64_t spent;
		struct rc_error *error = rc_report_spent(&reports[RC_BEFORE], &budget, &spent);

		if (error) {
			rc_error_free(error);
			RC_TRY(rc_report_spent(&reports[RC_AFTER], &budget, &spent));
		}
	}
	return NULL;
}

static struct rc_error *check_comparable(const struct rc_options *options,
					 const struct rc_profile *const profiles[static RC_SIDES])
{
	if (profiles[RC_BEFORE]->frequency != profiles[RC_AFTER]->frequency)
		return rc_error_new(0, "record both with the same command and -F",
				    "cannot compare %s with %s: they were not sampled alike",
				    options->files[RC_BEFORE], options->files[RC_AFTER]);
	if (rc_profile_measures(profiles[RC_AFTER])->sampled && options->growth.given)
		return rc_error_new(0, "record with `rcprobe count`",
				    "a budget needs counts, and the recordings have samples");
	return NULL;
}

/* Takes a diff of counts or one of heaps. False if an output has failed. */
static bool write_outputs(struct rc_outputs *outputs, const struct rc_diff *diff,
			  const struct rc_growth *growth)
{
	for (size_t id = 0; id < RC_MAX_FORMATS; id++) {
		const struct rc_sink *sink = rc_outputs_sink(outputs, id);

		for (struct rc_page page = { .final = sink }; sink && rc_page_next(&page);)
			if (diff)
				rc_formats[id].diff(&page.sink, diff);
			else
				rc_formats[id].growth(&page.sink, growth);
	}
	rc_outputs_commit(outputs);
	return !outputs->failed;
}

/* Whether two estimates of allocations differ by no more than their margins allow. */
static bool may_be_chance(const struct rc_diff *diff, const struct rc_change *change, size_t slot)
{
	const uint64_t *work = diff->limit->work;
	double scale = work[0] ? (double)work[1] / (double)work[0] : 1;
	double before = (double)change->counts[RC_BEFORE].events[slot | RC_ALLOCATED_BYTES];
	uint64_t after = change->counts[RC_AFTER].events[slot | RC_ALLOCATED_BYTES];
	double margin = hypot(scale * (double)rc_allocs_margin(diff->views[RC_BEFORE].profile,
							       (uint64_t)(before / scale)),
			      (double)rc_allocs_margin(diff->views[RC_AFTER].profile, after));

	if (fabs((double)after - before) < margin)
		return true;
	if (slot & RC_ALLOCATED_BYTES)
		return false;

	/* One sample stands for many small blocks, whatever the large ones do to the bytes. */
	uint64_t old_count = change->counts[RC_BEFORE].events[slot];
	uint64_t new_count = change->counts[RC_AFTER].events[slot];

	return fabs((double)new_count - (double)old_count) * SMALLEST_BLOCK <
	       (double)rc_allocs_margin(diff->views[RC_AFTER].profile, SMALLEST_BLOCK * new_count);
}

static bool exceeds(const struct rc_diff *diff, const struct rc_change *change)
{
	const struct rc_measures *measures = diff->views[RC_AFTER].measures;

	for (size_t slot = 0; slot < measures->count; slot++)
		if (!may_be_chance(diff, change, slot) &&
		    rc_growth_exceeds(diff->limit, measures->items[slot].name, change->type->name,
				      change->counts[RC_BEFORE].events[slot],
				      change->counts[RC_AFTER].events[slot]))
			return true;
	return false;
}

static int compare_counts(struct comparison *comparison)
{
	const struct rc_options *options = comparison->options;
	const struct rc_profile *profiles[] = { &comparison->reports[RC_BEFORE].profile,
						&comparison->reports[RC_AFTER].profile };
	struct rc_error *error = check_comparable(options, profiles) ?: check_globs(comparison) ?: rc_work_of_both(options, comparison->reports, comparison->limit.work);
	struct rc_view_options view;
	struct rc_diff diff;

	if (rc_status_of(error ?: rc_options_view(options, rc_profile_measures(*profiles), &view),
			 RC_USAGE))
		return RC_USAGE;
	view.type_globs = comparison->globs;
	view.type_glob_count = comparison->glob_count;
	rc_diff_build(&diff, profiles, &view, &comparison->limit);

	bool written = write_outputs(&comparison->outputs, &diff, NULL);
	int status = written ? RC_SUCCESS : RC_FAILURE;

	for (size_t i = 0; written && i < diff.types.count; i++)
		if (exceeds(&diff, &diff.types.rows[i]))
			status = RC_FINDING;
	rc_diff_destroy(&diff);
	return status;
}

static int compare_heaps(struct comparison *comparison)
{
	const struct rc_growth_limit *limit = &comparison->limit;
	struct rc_report *reports = comparison->reports;
	struct rc_growth growth;

	comparison->query.types = comparison->globs;
	comparison->query.type_count = comparison->glob_count;
	for (int side = 0; side < RC_SIDES; side++)
		rc_heap_analyze(&reports[side].heap, &reports[side].graph, &comparison->query);
	if (rc_status_of(check_globs(comparison)
				 ?: rc_work_of_both(comparison->options, reports,
						    comparison->limit.work),
			 RC_USAGE))
		return RC_USAGE;
	rc_growth_find(&growth, &reports[RC_BEFORE].heap, &reports[RC_AFTER].heap,
		       limit->min_delta);

	bool written = write_outputs(&comparison->outputs, NULL, &growth);
	int status = written ? RC_SUCCESS : RC_FAILURE;

	for (size_t i = 0; written && i < growth.type_count; i++)
		if (rc_growth_exceeds(limit, "objects", growth.types[i].name,
				      rc_at_equal_work(limit, growth.types[i].before.count),
				      growth.types[i].after.count))
			status = RC_FINDING;
	/* Blocks come and go with the system's libraries, so only those that are named count. */
	for (size_t i = 0; written && comparison->glob_count && i < growth.block_count; i++)
		if (rc_growth_exceeds(limit, "blocks", growth.blocks[i].name,
				      growth.blocks[i].before.count, growth.blocks[i].after.count))
			status = RC_FINDING;
	rc_growth_destroy(&growth);
	return status;
}

static struct rc_error *check_part(struct comparison *comparison, enum rc_part part)
{
	const struct rc_options *options = comparison->options;

	if (part == RC_PART_HISTORY)
		return rc_error_new(0, "report them one at a time, or record with `rcprobe count`",
				    "histories cannot be compared");
	if (part == RC_PART_BYTES)
		return rc_command_check_flags(options, part, "a diff of allocations or copies");
	if (part == RC_PART_COUNTS)
		return rc_command_check_flags(options, part, "a diff of counts");
	return rc_command_check_flags(options, part, "a diff of heaps")
		       ?: rc_heap_query_from_options(options, part, &comparison->query);
}

static int compare(struct comparison *comparison, struct rc_chunk_reader readers[static RC_SIDES])
{
	const struct rc_options *options = comparison->options;
	struct rc_report *reports = comparison->reports;
	enum rc_part part = rc_recording_part(readers);
	int status = rc_status_of(check_part(comparison, part), RC_USAGE)
			     ?: rc_outputs_open(&comparison->outputs, options, part);

	for (int side = 0; !status && side < RC_SIDES; side++)
		status = rc_status_of(rc_load(options, &readers[side], &reports[side], NULL, NULL),
				      RC_FAILURE);
	if (status)
		return status;
	list_globs(comparison);
	status = part == RC_PART_HEAP ? compare_heaps(comparison) : compare_counts(comparison);
	return rc_status_of_report(options, status,
				   rc_report_is_incomplete(&reports[RC_BEFORE]) ||
					   rc_report_is_incomplete(&reports[RC_AFTER]));
}

static int run(const struct rc_options *options)
{
	struct rc_chunk_reader readers[RC_SIDES] = { 0 };
	struct comparison comparison = { .options = options, .limit = options->growth };
	struct rc_error *error = NULL;

	for (int side = 0; side < RC_SIDES; side++) {
		rc_report_init(&comparison.reports[side]);
		error = error ?: rc_recording_open(&readers[side], options->files[side]);
	}
	error = error ?: rc_recording_expect(&readers[RC_AFTER], readers->header.content);

	int status = rc_status_of(error, RC_FAILURE) ?: compare(&comparison, readers);

	for (int side = 0; side < RC_SIDES; side++) {
		rc_chunks_close(&readers[side]);
		rc_report_destroy(&comparison.reports[side]);
	}
	rc_outputs_close(&comparison.outputs);
	free(comparison.globs);
	return status;
}

static struct rc_error *check(struct rc_options *options)
{
	if (options->file_count == RC_SIDES)
		return NULL;
	return rc_error_new(0, "write: rcprobe diff OLD NEW; to merge first, use report -o",
			    "diff takes two recordings, not %zu", options->file_count);
}

static const char *parse_max_growth(struct rc_options *options, const char *value)
{
	options->growth.given = true;
	return rc_parse_percentage(value, &options->growth.percent);
}

static const struct rc_flag max_growth_flag =
	RC_FLAG("max-growth", 0, "PERCENT", RC_GROUP_BUDGET, parse_max_growth, .once = true,
		.help = "A cap on the growth of any type's count, such as 5%");
static const struct rc_flag min_delta_flag =
	RC_FLAG("min-delta", 0, "N", RC_GROUP_BUDGET, RC_STORE(growth.min_delta), .once = true,
		.help = "Leave out changes of less than N");

const struct rc_command rc_diff_command = {
	.name = "diff",
	.summary = "compare two recordings",
	.usage = "OLD NEW",
	.description =
		"Rank what changed between two recordings of counts, of samples or of heaps. It "
		"compares totals, so record the same work in both, or give each one's with `--per`.",
	.examples = {
		{ "rcprobe diff old.rcp new.rcp", "See which types and lines changed." },
		{ "rcprobe diff old.rcp new.rcp --max-growth 5% --min-delta 100",
		  "Fail if a type's count grew by more than 5%, and by 100 or more." },
		{ "rcprobe diff old.rcp new.rcp --max-growth 5% --per App.Request",
		  "The same on live traffic: compare the counts for each request." },
	},
	.flags = RC_FLAG_LIST(RC_RESULT_FLAGS, &rc_sort_flag, &rc_type_flag, &rc_values_flag,
			      &rc_no_values_flag, &max_growth_flag, &min_delta_flag, &rc_per_flag),
	.parts = RC_PART_DIFF,
	.operands = RC_RECORDINGS,
	.check = check,
	.run = run,
};
