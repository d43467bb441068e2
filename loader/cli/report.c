/* `rcprobe report`: what a live run gave, again, from one recording or from several together. */
#include "cli/flags.h"
#include "cli/heap_flags.h"
#include "cli/load.h"
#include "cli/reporting.h"
#include "cli/sections.h"
#include "model/causes.h"

struct replay {
	struct rc_reporting reporting;
	bool showed_intervals;
};

/* What the flags may ask depends on what was recorded. */
static struct rc_error *choose_view(struct rc_reporting *reporting)
{
	const struct rc_options *options = reporting->options;
	const struct rc_report *report = &reporting->report;
	const struct rc_profile *profile = &report->profile;
	const struct rc_measures *measures = rc_profile_measures(profile);
	enum rc_depth wanted = rc_options_depth(options);
	const char *name = wanted == RC_SITES ? "sites" : "stacks";

	if (wanted > profile->depth) {
		RC_AUTO_FREE char *remedy = rc_format("record with --%s", name);

		return rc_error_new(0, remedy, "the recording has no %s", name);
	}
	for (size_t i = 0; measures->sampled && i < options->budget_count; i++)
		if (!options->budgets[i].live)
			return rc_error_new(0, "record with `rcprobe count`",
					    "a budget needs counts, and the recording has samples");

	if (measures->sampled && options->view.grouping == RC_BY_OWN && profile->samples &&
	    !rc_profile_has_causes(profile))
		return rc_error_new(0, "record anew with `rcprobe sample --by own`",
				    "the recording has only the samples in reference counting");

	struct rc_error *error = rc_options_view(options, measures, &reporting->view);

	if (profile->history && !options->view.type_glob_count) {
		reporting->view.type_globs = profile->history->globs;
		reporting->view.type_glob_count = profile->history->glob_count;
	}
	if (!(report->parts & RC_PART_HEAP) || rc_heap_order(options->sort) < 0)
		return error;
	rc_error_free(error); /* the key is for the heap */
	return NULL;
}

static void replay_interval(void *context)
{
	struct replay *replay = context;
	struct rc_reporting *reporting = &replay->reporting;
	struct rc_error *error = choose_view(reporting);

	if (!error && reporting->report.profile.interval) {
		rc_reporting_interval(reporting);
		replay->showed_intervals = true;
	}
	rc_error_free(error);
}

static struct rc_error *check_parts(const struct rc_options *options, unsigned parts)
{
	static const char *const names[] = {
		[RC_PART_COUNTS] = "a report of counts",
		[RC_PART_HISTORY] = "a report of a history",
		[RC_PART_HEAP] = "a report of a heap",
		[RC_PART_COUNTS | RC_PART_HEAP] = "a report of counts and a heap",
		[RC_PART_HISTORY | RC_PART_HEAP] = "a report of a history and a heap",
		[RC_PART_BYTES] = "a report of allocations or copies",
		[RC_PART_BYTES | RC_PART_HEAP] = "a report of allocations or copies and a heap",
	};

	RC_TRY(rc_command_check_flags(options, parts, names[parts]));
	if ((parts & RC_PART_HISTORY) && options->exports[RC_FORMAT_RECORDING])
		return rc_error_new(0, "copy the file", "%s does not take --output", names[parts]);
	if (!rc_parts_are_mixed(parts))
		return NULL;
	if (options->provenance)
		return rc_error_new(0, "leave out the heap", "%s does not take --provenance",
				    names[parts]);
	for (size_t id = 0; id < RC_MAX_FORMATS; id++)
		if (options->exports[id] && rc_parts_are_mixed(rc_formats[id].parts) &&
		    !rc_formats[id].both && id != RC_FORMAT_OPENMETRICS)
			return rc_error_new(0, "export them one at a time, or use --json",
					    "--%s cannot hold %s", rc_formats[id].flag,
					    names[parts]);
	return NULL;
}

/* Returns an exit status. A report holds one heap, and either one history or a sum of counts. */
static int check_merge(unsigned parts, const struct rc_chunk_reader *reader)
{
	enum rc_part part = rc_recording_part(reader);
	unsigned same_slot = parts & (part == RC_PART_HEAP ? RC_PART_HEAP : RC_PROFILE_PARTS);

	if (!same_slot)
		return RC_SUCCESS;
	if (same_slot == RC_PART_COUNTS && (part == RC_PART_COUNTS || parts == RC_PART_COUNTS))
		return rc_status_of(rc_recording_expect(reader, RC_CONTENT_COUNTS), RC_FAILURE);
	return rc_status_of(
		rc_error_new(
			0,
			"report them one at a time, compare two with diff, or ask only for --html",
			"only recordings of counts can be merged"),
		RC_USAGE);
}

/* Which flags and outputs apply is known once the last recording is open. */
static int add_recording(struct replay *replay, struct rc_chunk_reader *reader, bool last)
{
	struct rc_reporting *reporting = &replay->reporting;
	const struct rc_options *options = reporting->options;
	struct rc_report *report = &reporting->report;
	int status = check_merge(report->parts, reader);
	/* The intervals of different runs do not line up, so they are shown only for one. */
	rc_interval_hook *hook = options->file_count == 1 ? replay_interval : NULL;

	report->parts |= rc_recording_part(reader);
	if (!status && last)
		status = rc_status_of(check_parts(options, report->parts), RC_USAGE)
				 ?: rc_reporting_open(reporting);
	return status ?: rc_status_of(rc_load(options, reader, report, hook, replay), RC_FAILURE);
}

static int end_loading(struct replay *replay)
{
	struct rc_reporting *reporting = &replay->reporting;
	unsigned parts = reporting->report.parts;

	if ((parts & RC_PROFILE_PARTS) && rc_status_of(choose_view(reporting), RC_USAGE))
		return RC_USAGE;
	if ((parts & (RC_PART_COUNTS | RC_PART_BYTES)) && !replay->showed_intervals)
		rc_reporting_interval(reporting);
	return RC_SUCCESS;
}

static int replay_all(struct replay *replay)
{
	struct rc_reporting *reporting = &replay->reporting;
	const struct rc_options *options = reporting->options;
	struct rc_report *report = &reporting->report;
	int status = RC_SUCCESS;

	for (size_t i = 0; !status && i < options->file_count; i++) {
		struct rc_chunk_reader reader;

		status = rc_status_of(rc_recording_open(&reader, options->files[i]), RC_FAILURE)
				 ?: add_recording(replay, &reader, i + 1 == options->file_count);
		rc_chunks_close(&reader);
	}
	if (options->file_count > 1)
		report->profile.interval = 0;
	return status ?: end_loading(replay) ?: rc_reporting_finish(reporting);
}

static int load_section(struct replay *replay, const char *path)
{
	struct rc_reporting *reporting = &replay->reporting;
	struct rc_chunk_reader reader;
	struct rc_error *error = rc_recording_open(&reader, path)
					 ?: rc_load(reporting->options, &reader, &reporting->report,
						    replay_interval, replay);

	rc_chunks_close(&reader);
	return rc_status_of(error, RC_FAILURE) ?: end_loading(replay);
}

static struct rc_error *check_sections(const struct rc_options *options, unsigned parts)
{
	if (options->file_count > RC_MOST_SECTIONS)
		return rc_error_new(0, "write several pages", "a page holds %d recordings, not %zu",
				    RC_MOST_SECTIONS, options->file_count);
	return rc_command_check_flags(options, parts, "a page of these recordings");
}

/* Returns the highest of their statuses. */
static int replay_in_sections(struct replay *replay, unsigned parts)
{
	struct rc_reporting *reporting = &replay->reporting;
	const struct rc_options *options = reporting->options;
	int highest = RC_SUCCESS;

	reporting->report.parts = parts;

	int status = rc_status_of(check_sections(options, parts), RC_USAGE)
			     ?: rc_reporting_open(reporting);

	reporting->report.parts = 0;
	reporting->outputs.page.reports = options->file_count;
	for (size_t i = 0; !status && i < options->file_count; i++) {
		if (i)
			rc_reporting_next(reporting);
		replay->showed_intervals = false;
		reporting->has_next = i + 1 < options->file_count;
		status = load_section(replay, options->files[i]);

		int found = status ?: rc_reporting_finish(reporting);

		highest = found > highest ? found : highest;
	}
	return status ?: reporting->outputs.failed ? RC_FAILURE : highest;
}

static int run(const struct rc_options *options)
{
	struct replay replay = { 0 };

	rc_reporting_init(&replay.reporting, options, 0);

	unsigned parts = rc_parts_in_sections(options);
	int status = parts ? replay_in_sections(&replay, parts) : replay_all(&replay);

	rc_reporting_close(&replay.reporting);
	return status;
}

static struct rc_error *check(struct rc_options *options)
{
	if (options->file_count)
		return NULL;
	return rc_error_new(0, "write: rcprobe report FILE...; -o FILE makes one",
			    "no recording to report");
}

static const struct rc_flag sort_flag = RC_FLAG(
	RC_SORT_FLAG, .parts = RC_PART_COUNTS | RC_PART_BYTES | RC_PART_HEAP,
	.choices = "total retains releases allocs frees name retain release allocation weak bytes "
		   "retained count live live_bytes",
	.help = "By name; or counts by total (default), retains, releases, allocs or frees; samples "
		"by total, retain, release, allocation or weak; a heap by bytes (default), retained "
		"or count; allocations and copies as their commands do");
static const struct rc_flag provenance_flag = RC_FLAG(
	"provenance", 0, NULL, RC_GROUP_OUTPUT, RC_STORE(provenance), .parts = RC_PART_COUNTS,
	.help = "Where each type came from, in place of the counts");
static const struct rc_flag leaks_flag =
	RC_FLAG("leaks", 0, NULL, RC_GROUP_HEAP, RC_STORE(heap.leaks), .parts = RC_PART_HEAP,
		.help = "Show the leaks, with the status that `leaks` would have");
static const struct rc_flag tasks_flag =
	RC_FLAG("tasks", 0, NULL, RC_GROUP_HEAP, RC_STORE(heap.tasks), .parts = RC_PART_HEAP,
		.help = "Show the tasks, as `rcprobe tasks` does");

const struct rc_command rc_report_command = {
	.name = "report",
	.summary = "render and merge recordings",
	.usage = "FILE...",
	.description =
		"Show a recording as its run did, or export it. This needs neither root nor the "
		"program. A FILE of `-` is standard input.\n"
		"Recordings of counts are added up. One heap may be given with them, or with a "
		"history. With `--html` as the only export, any kinds go on one page. A flag applies to the recordings that have what it is about.",
	.examples = {
		{ "rcprobe report run.rcp --sort allocs --csv run.csv",
		  "Export a run, with the types that were made most often first." },
		{ "rcprobe report heap.rcp run.rcp --html report.html", "Make one page of both, to browse or to share." },
		{ "rcprobe report heap.rcp --why Session", "See what kept those objects alive." },
	},
	.flags = RC_FLAG_LIST(RC_RESULT_FLAGS, &rc_sites_flag, &rc_stacks_flag, &sort_flag,
			      &rc_type_flag, &rc_by_flag, &rc_own_flag, &provenance_flag,
			      &rc_max_flag, &rc_object_flag, &rc_why_flag, &leaks_flag, &tasks_flag, &rc_tree_flag,
			      RC_HEAP_FLAGS),
	.parts = RC_REPORT_PARTS,
	.operands = RC_RECORDINGS,
	.check = check,
	.run = run,
};
