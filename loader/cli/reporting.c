#include "cli/reporting.h"

#include "base/log.h"
#include "base/text.h"
#include "output/history/format.h"

/* Events cannot wait as counts can, so a reader may fall only this far behind. */
#define MOST_BYTES_UNSENT (256U << 20)

static rc_format_writer *const writers[RC_EXPORT_KINDS] = {
	[RC_EXPORT_CSV] = rc_write_csv,	      [RC_EXPORT_JSON] = rc_write_json,
	[RC_EXPORT_FOLDED] = rc_write_folded, [RC_EXPORT_FLAMEGRAPH] = rc_write_flamegraph,
	[RC_EXPORT_PPROF] = rc_write_pprof,   [RC_EXPORT_TABLE] = rc_write_table,
};

static rc_format_writer *const provenance_writers[RC_EXPORT_KINDS] = {
	[RC_EXPORT_CSV] = rc_write_provenance_csv,
	[RC_EXPORT_JSON] = rc_write_provenance_json,
	[RC_EXPORT_TABLE] = rc_write_provenance_table,
};

static void write_outputs(struct rc_reporting *reporting, enum rc_span span)
{
	rc_progress_clear();
	for (size_t kind = 0; kind < RC_EXPORT_KINDS; kind++) {
		struct rc_sink *sink = rc_outputs_sink(&reporting->outputs, kind);
		struct rc_view_options options = reporting->view;
		bool provenance = reporting->options->provenance && provenance_writers[kind];
		rc_format_writer *write = provenance ? provenance_writers[kind] : writers[kind];
		bool shows_intervals =
			!provenance && (kind == RC_EXPORT_TABLE || kind == RC_EXPORT_CSV ||
					kind == RC_EXPORT_JSON);
		struct rc_view view;

		if (kind == RC_EXPORT_TABLE && reporting->profile.history)
			write = rc_write_history_table;
		if (!sink || !write || (span == RC_LAST_INTERVAL && !shows_intervals))
			continue;
		if (kind != RC_EXPORT_TABLE || provenance)
			options.grouping = RC_BY_TYPE;
		rc_view_build(&view, &reporting->profile, &options, span);
		write(sink, &view);
		rc_view_destroy(&view);
		sink->intervals += span == RC_LAST_INTERVAL;
	}
}

/* False if there is no recording. */
static bool begin_recording(struct rc_reporting *reporting)
{
	const struct rc_sink *sink = rc_outputs_sink(&reporting->outputs, RC_EXPORT_RECORDING);

	if (sink && !reporting->recorder.writer.stream)
		rc_recorder_start(&reporting->recorder, sink->stream, &reporting->profile);
	if (sink && reporting->profile.history)
		rc_history_recorder_write(&reporting->events, &reporting->recorder,
					  &reporting->history);
	return sink;
}

/* A live recording grows in place, so that a crash leaves what there was. */
static void record(struct rc_reporting *reporting)
{
	if (!begin_recording(reporting))
		return;
	rc_recorder_interval(&reporting->recorder, &reporting->profile);
	if (!reporting->published && !reporting->options->file_count)
		rc_outputs_publish(&reporting->outputs, RC_EXPORT_RECORDING);
	reporting->published = true;
}

static void record_event(void *context, const struct rc_object_event *event)
{
	struct rc_reporting *reporting = context;
	struct rc_output *output = &reporting->outputs.items[RC_EXPORT_RECORDING];

	if (output->failed || !rc_history_recorder_add(&reporting->events, event))
		return;
	begin_recording(reporting);
	if (rc_outputs_flush(&reporting->outputs) || output->destination.length < MOST_BYTES_UNSENT)
		return;
	rc_error_report(rc_error_new(0, "record to a file", "the reader of %s is too far behind",
				     output->destination.label));
	output->failed = reporting->outputs.failed = true;
}

int rc_reporting_open(struct rc_reporting *reporting, const struct rc_options *options)
{
	*reporting = (struct rc_reporting){ .options = options, .view = options->view };
	rc_profile_init(&reporting->profile);
	rc_metrics_init(&reporting->metrics, options);
	if (options->command->uses == RC_FOR_HISTORY) {
		rc_history_open(reporting);
		reporting->history.tap =
			options->exports[RC_EXPORT_RECORDING] ? record_event : NULL;
		reporting->history.tap_context = reporting;
	}
	return rc_outputs_open(&reporting->outputs, options);
}

void rc_reporting_interval(struct rc_reporting *reporting)
{
	record(reporting);
	if (reporting->profile.interval)
		write_outputs(reporting, RC_LAST_INTERVAL);
	rc_outputs_flush(&reporting->outputs);
	rc_profile_mark(&reporting->profile);
}

static void warn_of_idle_globs(struct rc_profile *profile, const struct rc_view_options *view)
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

static int check_budgets(const struct rc_options *options, const struct rc_profile *profile)
{
	int status = RC_SUCCESS;

	for (size_t i = 0; i < options->budget_count; i++) {
		const struct rc_budget *budget = &options->budgets[i];
		uint64_t spent;

		if (rc_status_of(rc_budget_spent(budget, profile, &spent), RC_USAGE))
			return RC_USAGE;
		if (spent <= budget->most)
			continue;
		rc_log("rcprobe: over budget: %s has %s %s, and may have %s", budget->glob,
		       rc_grouped(spent).text, rc_event_names[budget->event],
		       rc_grouped(budget->most).text);
		status = RC_FINDING;
	}
	return status;
}

int rc_reporting_finish(struct rc_reporting *reporting)
{
	struct rc_history *history = reporting->profile.history;

	if (rc_outputs_sink(&reporting->outputs, RC_EXPORT_RECORDING))
		rc_recorder_finish(&reporting->recorder, &reporting->profile);
	if (history)
		rc_history_end(history);
	warn_of_idle_globs(&reporting->profile, &reporting->view);
	write_outputs(reporting, RC_WHOLE_RUN);
	rc_metrics_finish(&reporting->metrics, &reporting->outputs, &reporting->profile,
			  &reporting->view);
	rc_outputs_commit(&reporting->outputs);

	int verdict = history ? rc_status_of(rc_history_check_object(history), RC_FAILURE)
			      : check_budgets(reporting->options, &reporting->profile);

	if (reporting->outputs.failed)
		return RC_FAILURE;
	return rc_status_of_answer(reporting->options, verdict, reporting->profile.gap_count);
}

void rc_reporting_close(struct rc_reporting *reporting)
{
	rc_chunk_writer_destroy(&reporting->recorder.writer);
	rc_metrics_destroy(&reporting->metrics);
	rc_outputs_close(&reporting->outputs);
	rc_history_recorder_destroy(&reporting->events);
	rc_history_destroy(&reporting->history);
	rc_profile_destroy(&reporting->profile);
}
