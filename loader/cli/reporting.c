#include "cli/reporting.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/heap_flags.h"
#include "cli/work.h"
#include "output/page.h"
#include "record/graph.h"

/* Events pile up in memory, unlike counts, so a reader may fall only this far behind. */
#define MAX_BYTES_UNSENT (256U << 20)

/* `heap` is null if there is none to show. */
static void write_output(struct rc_reporting *reporting, enum rc_format_id id,
			 enum rc_period period, const struct rc_heap_analysis *heap)
{
	const struct rc_format *format = &rc_formats[id];
	struct rc_sink *sink = rc_outputs_sink(&reporting->outputs, id);
	struct rc_view_options options = reporting->view;
	bool provenance = reporting->options->provenance && format->provenance;
	struct rc_page page = { .final = sink };
	struct rc_view view;

	if (!sink || (period == RC_LAST_INTERVAL && (provenance || !format->shows_intervals)))
		return;
	if (!format->profile || !(reporting->report.parts & RC_PROFILE_PARTS)) {
		while (heap && format->heap && rc_page_next(&page))
			format->heap(&page.sink, heap);
		return;
	}
	options.causes = format->shows_stacks && options.grouping == RC_BY_OWN &&
			 reporting->report.profile.frequency;
	if ((id != RC_FORMAT_TABLE && options.grouping != RC_BY_OWN) || provenance)
		options.grouping = RC_BY_TYPE;
	rc_view_build(&view, &reporting->report.profile, &options, period);
	while (rc_page_next(&page))
		if (heap && format->both)
			format->both(&page.sink, &view, heap);
		else
			(provenance ? format->provenance : format->profile)(&page.sink, &view);
	rc_view_destroy(&view);
	sink->intervals += period == RC_LAST_INTERVAL;
}

/* False if there is no recording. */
static bool begin_recording(struct rc_reporting *reporting)
{
	const struct rc_sink *sink = rc_outputs_sink(&reporting->outputs, RC_FORMAT_RECORDING);

	if (sink && !reporting->recorder.writer.stream)
		rc_recorder_start(&reporting->recorder, sink->stream, &reporting->report.profile);
	if (sink && reporting->report.profile.history)
		rc_history_recorder_write(&reporting->events, &reporting->recorder,
					  &reporting->report.history);
	return sink;
}

/* A live recording grows in place, so that a crash leaves what there was. */
static void record(struct rc_reporting *reporting)
{
	if (!begin_recording(reporting))
		return;
	rc_recorder_interval(&reporting->recorder, &reporting->report.profile);
	if (!reporting->published && !reporting->options->file_count)
		rc_outputs_publish(&reporting->outputs, RC_FORMAT_RECORDING);
	reporting->published = true;
}

static void record_event(void *context, const struct rc_object_event *event)
{
	struct rc_reporting *reporting = context;
	struct rc_output *output = &reporting->outputs.items[RC_FORMAT_RECORDING];

	if (output->failed || !rc_history_recorder_add(&reporting->events, event))
		return;
	begin_recording(reporting);
	if (rc_outputs_flush(&reporting->outputs) || output->destination.length < MAX_BYTES_UNSENT)
		return;
	rc_error_report(rc_error_new(0, "record to a file", "the reader of %s is too far behind",
				     output->destination.label));
	output->failed = reporting->outputs.failed = true;
}

static void start_report(struct rc_reporting *reporting)
{
	struct rc_report *report = &reporting->report;

	reporting->view = reporting->options->view;
	rc_report_init(report);
	report->profile.stacks.own_globs = reporting->options->own_globs;
	report->profile.stacks.own_glob_count = reporting->options->own_glob_count;
}

void rc_reporting_next(struct rc_reporting *reporting)
{
	struct rc_sink *table = rc_outputs_sink(&reporting->outputs, RC_FORMAT_TABLE);

	if (table) {
		table->intervals = 0;
		putc('\n', table->stream);
	}
	rc_report_destroy(&reporting->report);
	start_report(reporting);
}

void rc_reporting_init(struct rc_reporting *reporting, const struct rc_options *options,
		       unsigned parts)
{
	struct rc_report *report = &reporting->report;

	*reporting = (struct rc_reporting){ .options = options };
	start_report(reporting);
	report->parts = parts;
	rc_metrics_init(&reporting->metrics, options);
	if (!(parts & RC_PART_HISTORY))
		return;
	rc_options_add_history(options, report);
	for (size_t i = 0; i < options->view.type_glob_count; i++)
		rc_history_add_glob(&report->history, options->view.type_globs[i]);
	report->history.tap = options->exports[RC_FORMAT_RECORDING] ? record_event : NULL;
	report->history.tap_context = reporting;
}

int rc_reporting_open(struct rc_reporting *reporting)
{
	const struct rc_options *options = reporting->options;
	unsigned parts = reporting->report.parts;

	if (rc_status_of(rc_work_check(options), RC_USAGE))
		return RC_USAGE;
	if ((parts & RC_PART_HEAP) &&
	    rc_status_of(rc_heap_query_from_options(options, parts, &reporting->query), RC_USAGE))
		return RC_USAGE;
	return rc_outputs_open(&reporting->outputs, options, parts);
}

void rc_reporting_interval(struct rc_reporting *reporting)
{
	record(reporting);
	for (size_t id = 0; reporting->report.profile.interval && id < RC_MAX_FORMATS; id++) {
		rc_progress_clear();
		write_output(reporting, id, RC_LAST_INTERVAL, NULL);
	}
	rc_outputs_flush(&reporting->outputs);
	rc_profile_mark(&reporting->report.profile);
}

static void warn_of_unmatched_globs(struct rc_profile *profile, const struct rc_view_options *view)
{
	for (size_t i = 0; i < view->type_glob_count; i++) {
		const struct rc_type *type = profile->types;

		while (type && !rc_name_matches(type->name, type->module, view->type_globs[i]))
			type = type->hh.next;
		if (!type)
			rc_profile_warn(
				profile,
				"--type '%s' matches none of the %zu types seen; it must match "
				"a whole name, in its letter case, so try a * at each end",
				view->type_globs[i], profile->type_count);
	}
}

static void warn_of_unmatched_modules(struct rc_profile *profile)
{
	const struct rc_stacks *stacks = &profile->stacks;

	for (size_t i = 0; i < stacks->own_glob_count; i++) {
		bool seen = false;

		for (uint32_t frame = 0; !seen && frame < stacks->frames.count; frame++)
			seen = rc_frame_is_in(rc_frame_at(stacks, frame), stacks->own_globs[i]);
		if (!seen)
			rc_profile_warn(
				profile,
				"--own '%s' matches no frame that was seen; it must match a "
				"Swift module, or the file name of a C program or library",
				stacks->own_globs[i]);
	}
}

static void finish_profile(struct rc_reporting *reporting)
{
	struct rc_profile *profile = &reporting->report.profile;

	if (rc_outputs_sink(&reporting->outputs, RC_FORMAT_RECORDING))
		rc_recorder_finish(&reporting->recorder, profile);
	if (profile->history)
		rc_history_end(profile->history);
	warn_of_unmatched_globs(profile, &reporting->view);
	warn_of_unmatched_modules(profile);
}

/* Returns an exit status, which is not 0 if --why names nothing in the heap. */
static int finish_heap(struct rc_reporting *reporting)
{
	struct rc_report *report = &reporting->report;
	const struct rc_sink *recording = rc_outputs_sink(&reporting->outputs, RC_FORMAT_RECORDING);

	if (recording)
		rc_graph_record(recording->stream, &report->graph);
	rc_tasks_choose_own(&report->graph, reporting->options->own_globs,
			    reporting->options->own_glob_count);
	rc_heap_analyze(&report->heap, &report->graph, &reporting->query);
	return rc_status_of(rc_heap_explain(&report->heap), RC_USAGE);
}

static struct rc_error *check_object(const struct rc_history *history)
{
	struct rc_object_choice choice = history->choice;

	if (!choice.address || rc_timeline_object(history))
		return NULL;
	if (history->timeline.objects)
		return rc_error_new(0, "leave out the @ and its number to see the last one there",
				    "object %" PRIu64 " was not at 0x%" PRIx64, choice.id,
				    choice.address);
	return rc_error_new(0,
			    "addresses change when a program restarts: record with -o FILE, take "
			    "one from that report, and give it to `rcprobe report FILE --object`",
			    "no object of the chosen types had an event at 0x%" PRIx64,
			    choice.address);
}

static int check_budgets(const struct rc_options *options, const struct rc_report *report)
{
	int status = RC_SUCCESS;

	for (size_t i = 0; i < options->budget_count; i++) {
		const struct rc_budget *budget = &options->budgets[i];
		uint64_t spent;
		uint64_t work = 1;

		if (rc_status_of(rc_report_spent(report, budget, &spent)
					 ?: rc_work_of(options, report, budget->live, &work),
				 RC_USAGE))
			return RC_USAGE;

		double each = (double)spent / (double)work;

		if (each <= budget->most)
			continue;
		if (options->per)
			rc_log("rcprobe: over budget: %s has %.6g %s for each of %s units of work, and may have %.6g",
			       budget->glob, each,
			       budget->live ? "alive" : rc_event_name(budget->event),
			       rc_grouped(work).text, budget->most);
		else if (budget->live)
			rc_log("rcprobe: over budget: %s of %s alive, and at most %s may be",
			       rc_grouped(spent).text, budget->glob,
			       rc_grouped((uint64_t)budget->most).text);
		else
			rc_log("rcprobe: over budget: %s has %s %s, and may have %s", budget->glob,
			       rc_grouped(spent).text, rc_event_name(budget->event),
			       rc_grouped((uint64_t)budget->most).text);
		status = RC_FINDING;
	}
	return status;
}

static int check_lost_blocks(const struct rc_options *options, const struct rc_report *report)
{
	uint64_t lost = rc_lost_totals(&report->heap, false).blocks.bytes;

	if (options->heap.caps_lost && !report->graph.allocator)
		return rc_status_of(
			rc_error_new(0, "take a new snapshot",
				     "--max-lost needs blocks, and the recording has none"),
			RC_USAGE);
	if (!options->heap.caps_lost || lost <= options->heap.most_lost)
		return RC_SUCCESS;
	rc_log("rcprobe: over budget: %s bytes of blocks are lost, and at most %s may be",
	       rc_grouped(lost).text, rc_grouped(options->heap.most_lost).text);
	return RC_FINDING;
}

static int check_leaks(const struct rc_options *options, const struct rc_report *report)
{
	if (!options->heap.leaks ||
	    !(rc_leak_totals(&report->heap, false).cycles || report->heap.tasks.abandoned ||
	      rc_lost_totals(&report->heap, false).objects.count))
		return RC_SUCCESS;
	if (options->view.type_glob_count)
		rc_log("rcprobe: notice: --type does not choose among leaks; --suppress accepts those of a type");
	return RC_FINDING;
}

int rc_reporting_finish(struct rc_reporting *reporting)
{
	const struct rc_options *options = reporting->options;
	struct rc_report *report = &reporting->report;
	const struct rc_heap_analysis *heap = report->parts & RC_PART_HEAP ? &report->heap : NULL;

	if (report->parts & RC_PROFILE_PARTS)
		finish_profile(reporting);

	int status = heap ? finish_heap(reporting) : RC_SUCCESS;

	rc_metrics_finish(&reporting->metrics, &reporting->outputs, report, &reporting->view);
	/* A snapshot cannot be taken again, so its exports are written even if --why was wrong. */
	for (size_t id = 0; id < RC_MAX_FORMATS; id++) {
		rc_progress_clear();
		write_output(reporting, id, RC_WHOLE_RUN,
			     status && id == RC_FORMAT_TABLE ? NULL : heap);
	}
	if (!reporting->has_next)
		rc_outputs_commit(&reporting->outputs);
	status = status ?: rc_status_of(check_object(&report->history), RC_FAILURE);
	status = status ?: check_budgets(options, report);
	status = status ?: check_lost_blocks(options, report);
	status = status ?: check_leaks(options, report);
	if (reporting->outputs.failed)
		return RC_FAILURE;
	return rc_status_of_report(options, status, rc_report_is_incomplete(report));
}

void rc_reporting_close(struct rc_reporting *reporting)
{
	rc_chunk_writer_destroy(&reporting->recorder.writer);
	rc_metrics_destroy(&reporting->metrics);
	rc_outputs_close(&reporting->outputs);
	rc_history_recorder_destroy(&reporting->events);
	rc_report_destroy(&reporting->report);
}
