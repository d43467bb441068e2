/* `rcprobe diff`. */
#include "output/diff.h"
#include "cli/reporting.h"

static struct rc_error *check_comparable(const struct rc_options *options,
					 const struct rc_profile profiles[static RC_SIDES])
{
	if (profiles[RC_BEFORE].frequency != profiles[RC_AFTER].frequency)
		return rc_error_new(0, "record both with the same command and -F",
				    "cannot compare %s with %s: they were not sampled alike",
				    options->files[RC_BEFORE], options->files[RC_AFTER]);
	if (profiles[RC_AFTER].frequency && options->growth.given)
		return rc_error_new(0, "record with `rcprobe count`",
				    "a budget needs counts, and the recordings have samples");
	return NULL;
}

/* With a cap, --type says what is capped, and a typo must not pass. */
static struct rc_error *check_globs(const struct rc_options *options,
				    const struct rc_profile profiles[static RC_SIDES])
{
	for (size_t i = 0; options->growth.given && i < options->view.type_glob_count; i++) {
		struct rc_budget budget = { .glob = (char *)options->view.type_globs[i] };
		uint64_t spent;
		struct rc_error *error = rc_budget_spent(&budget, &profiles[RC_BEFORE], &spent);

		if (error) {
			rc_error_free(error);
			RC_TRY(rc_budget_spent(&budget, &profiles[RC_AFTER], &spent));
		}
	}
	return NULL;
}

/* What is capped takes in its subclasses, as in any budget. */
static const char **with_subclasses(const struct rc_options *options,
				    const struct rc_profile profiles[static RC_SIDES],
				    size_t *count)
{
	const char **globs = NULL;

	*count = 0;
	for (size_t i = 0; i < options->view.type_glob_count; i++) {
		const char *glob = options->view.type_globs[i];

		RC_PUSH(globs, *count, glob);
		for (int side = 0; options->growth.given && side < RC_SIDES; side++) {
			RC_AUTO_FREE bool *covered = rc_budget_covers(&profiles[side], glob);

			for (const struct rc_type *type = profiles[side].types; type;
			     type = type->hh.next)
				if (covered[type->number] && !rc_globs_select(globs, *count, type))
					RC_PUSH(globs, *count, type->name);
		}
	}
	return globs;
}

static int check_growth(const struct rc_diff *diff)
{
	int status = RC_SUCCESS;

	for (size_t i = 0; i < diff->types.count; i++) {
		const struct rc_change *change = &diff->types.rows[i];

		for (int event = 0; event < RC_EVENT_KINDS; event++) {
			uint64_t before = change->counts[RC_BEFORE].events[event];
			uint64_t after = change->counts[RC_AFTER].events[event];

			if (rc_growth_exceeds(diff->limit, rc_event_names[event],
					      change->type->name, before, after)) {
				status = RC_FINDING;
				break;
			}
		}
	}
	return status;
}

static int write_diff(const struct rc_options *options, const struct rc_diff *diff)
{
	static rc_diff_writer *const writers[RC_EXPORT_KINDS] = {
		[RC_EXPORT_CSV] = rc_write_diff_csv,
		[RC_EXPORT_JSON] = rc_write_diff_json,
		[RC_EXPORT_TABLE] = rc_write_diff_table,
	};
	bool incomplete = diff->views[RC_BEFORE].profile->gap_count ||
			  diff->views[RC_AFTER].profile->gap_count;
	struct rc_outputs outputs;
	int status = rc_outputs_open(&outputs, options);

	if (!status) {
		RC_OUTPUTS_WRITE(&outputs, writers, diff);
		rc_outputs_commit(&outputs);
		status = outputs.failed
				 ? RC_FAILURE
				 : rc_status_of_answer(options, check_growth(diff), incomplete);
	}
	rc_outputs_close(&outputs);
	return status;
}

static int compare(const struct rc_options *options,
		   const struct rc_profile profiles[static RC_SIDES])
{
	struct rc_view_options view;
	struct rc_error *error =
		check_comparable(options, profiles) ?: check_globs(options, profiles);
	struct rc_diff diff;

	if (rc_status_of(error ?: rc_options_view(options, profiles->frequency, &view), RC_USAGE))
		return RC_USAGE;
	view.type_globs = with_subclasses(options, profiles, &view.type_glob_count);
	rc_diff_build(&diff, profiles, &view, &options->growth);

	int status = write_diff(options, &diff);

	rc_diff_destroy(&diff);
	free(view.type_globs);
	return status;
}

static int diff_counts(const struct rc_options *options,
		       struct rc_chunk_reader readers[static RC_SIDES])
{
	struct rc_profile profiles[RC_SIDES];
	struct rc_error *error = NULL;

	for (int side = 0; side < RC_SIDES; side++) {
		rc_profile_init(&profiles[side]);
		error = error ?: rc_recording_load(&readers[side], &profiles[side], NULL, NULL);
	}

	int status = rc_status_of(error, RC_FAILURE) ?: compare(options, profiles);

	for (int side = 0; side < RC_SIDES; side++)
		rc_profile_destroy(&profiles[side]);
	return status;
}

static int diff_either(const struct rc_options *options,
		       struct rc_chunk_reader readers[static RC_SIDES])
{
	bool counts = readers->header.content == RC_CONTENT_COUNTS;

	if (readers->header.content == RC_CONTENT_HISTORY)
		return rc_status_of(
			rc_error_new(0, "report them one at a time, or record with `rcprobe count`",
				     "histories cannot be compared"),
			RC_USAGE);
	if (rc_status_of(
		    counts ? rc_options_check_use(options, RC_FOR_COUNTS_DIFF, "a diff of counts")
			   : rc_options_check_use(options, RC_FOR_HEAP_DIFF, "a diff of heaps"),
		    RC_USAGE))
		return RC_USAGE;
	return counts ? diff_counts(options, readers)
		      : rc_diff_heaps(options, &readers[RC_BEFORE], &readers[RC_AFTER]);
}

int rc_run_diff(const struct rc_options *options)
{
	struct rc_chunk_reader readers[RC_SIDES] = { 0 };

	if (options->file_count != RC_SIDES)
		return rc_status_of(
			rc_error_new(0,
				     "write: rcprobe diff OLD NEW; to merge first, use report -o",
				     "diff takes two recordings, not %zu", options->file_count),
			RC_USAGE);

	struct rc_error *error =
		rc_recording_open(&readers[RC_BEFORE], options->files[RC_BEFORE], 0)
			?: rc_recording_open(&readers[RC_AFTER], options->files[RC_AFTER],
					     readers->header.content);
	int status = rc_status_of(error, RC_FAILURE) ?: diff_either(options, readers);

	for (int side = 0; side < RC_SIDES; side++)
		rc_chunks_close(&readers[side]);
	return status;
}
