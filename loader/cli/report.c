/* `rcprobe report`: what a live run gave, again, from one recording or from several merged. */
#include <assert.h>

#include "cli/reporting.h"

struct replay {
	struct rc_reporting reporting;
	bool shown; /* some intervals were */
};

/* What the flags may ask depends on what was recorded. */
static struct rc_error *choose_view(struct rc_reporting *reporting)
{
	const struct rc_options *options = reporting->options;
	const struct rc_profile *profile = &reporting->profile;
	enum rc_depth wanted =
		options->engine_options.depth ?: options->view.grouping == RC_BY_SITE;
	const char *name = wanted == RC_SITES ? "sites" : "stacks";

	if (wanted > profile->depth) {
		RC_AUTO_FREE char *remedy = rc_format("record with --%s", name);

		return rc_error_new(0, remedy, "the recording has no %s", name);
	}
	if (options->budget_count && profile->frequency)
		return rc_error_new(0, "record with `rcprobe count`",
				    "a budget needs counts, and the recording has samples");
	return rc_options_view(options, profile->frequency, &reporting->view);
}

/* The intervals of different runs do not line up, so only a lone recording shows its own. */
static void replay_interval(void *context)
{
	struct replay *replay = context;
	struct rc_reporting *reporting = &replay->reporting;
	struct rc_error *error = choose_view(reporting);

	if (!error && reporting->profile.interval) {
		rc_reporting_interval(reporting);
		replay->shown = true;
	}
	rc_error_free(error);
}

static struct rc_error *load_all(struct replay *replay, struct rc_chunk_reader *reader)
{
	const struct rc_options *options = replay->reporting.options;
	struct rc_profile *profile = &replay->reporting.profile;

	if (options->file_count == 1)
		return rc_recording_load(reader, profile, replay_interval, replay);
	for (size_t i = 0; i < options->file_count; i++) {
		if (i) {
			rc_chunks_close(reader);
			RC_TRY(rc_recording_open(reader, options->files[i], RC_CONTENT_COUNTS));
		}
		RC_TRY(rc_recording_load(reader, profile, NULL, NULL));
	}
	profile->interval = 0;
	return NULL;
}

static int replay_all(struct replay *replay, struct rc_chunk_reader *reader)
{
	struct rc_reporting *reporting = &replay->reporting;
	int status = rc_status_of(load_all(replay, reader), RC_FAILURE)
			     ?: rc_status_of(choose_view(reporting), RC_USAGE);

	if (status)
		return status;
	if (!replay->shown)
		rc_reporting_interval(reporting);
	return rc_reporting_finish(reporting);
}

static int report_counts(const struct rc_options *options, struct rc_chunk_reader *reader)
{
	struct replay replay = { 0 };
	int status = rc_reporting_open(&replay.reporting, options) ?: replay_all(&replay, reader);

	rc_reporting_close(&replay.reporting);
	return status;
}

static int report_history(const struct rc_options *options, struct rc_chunk_reader *reader)
{
	struct rc_reporting reporting;
	int status =
		rc_reporting_open(&reporting, options) ?: rc_history_replay(&reporting, reader);

	rc_reporting_close(&reporting);
	return status;
}

static int report(const struct rc_options *options, struct rc_chunk_reader *reader)
{
	static const struct {
		unsigned use;
		const char *name;
		int (*run)(const struct rc_options *options, struct rc_chunk_reader *reader);
	} kinds[RC_CONTENT_LIMIT] = {
		[RC_CONTENT_COUNTS] = { RC_FOR_COUNTS_REPORT, "a report of counts", report_counts },
		[RC_CONTENT_HEAP] = { RC_FOR_HEAP_REPORT, "a report of a heap", rc_report_heap },
		[RC_CONTENT_HISTORY] = { RC_FOR_HISTORY_REPORT, "a report of a history",
					 report_history },
	};
	uint32_t kind = reader->header.content;
	struct rc_error *error;

	/* Opening it has refused any other. */
	assert(kind < RC_CONTENT_LIMIT && kinds[kind].run);
	if (options->file_count > 1 && kind != RC_CONTENT_COUNTS)
		error = rc_error_new(0, "report them one at a time, or compare two with diff",
				     "only recordings of counts can be merged");
	else
		error = rc_options_check_use(options, kinds[kind].use, kinds[kind].name);
	return rc_status_of(error, RC_USAGE) ?: kinds[kind].run(options, reader);
}

int rc_run_report(const struct rc_options *options)
{
	struct rc_chunk_reader reader;

	if (!options->file_count)
		return rc_status_of(rc_error_new(0,
						 "write: rcprobe report FILE...; -o FILE makes one",
						 "no recording to report"),
				    RC_USAGE);

	int status = rc_status_of(rc_recording_open(&reader, options->files[0], 0), RC_FAILURE)
			     ?: report(options, &reader);

	rc_chunks_close(&reader);
	return status;
}
