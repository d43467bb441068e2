/* `rcprobe count`, and the live run that `sample`, `top` and `history` share with it. */
#include "cli/count.h"

#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/flags.h"
#include "cli/reporting.h"
#include "cli/work.h"

/* Without -i, a recording is brought up to date this often, in at most a tenth of our time. */
#define CHECKPOINT_SECONDS 1.0
#define CHECKPOINT_DUTY 10
#define PROGRESS_SECONDS 0.2
#define COST_WINDOW_SECONDS 0.25
/* The cost is high when probes take this much of the target's CPU time, and of one CPU. */
#define HIGH_COST_SHARE 0.2
#define HIGH_COST_LOAD 0.05

struct progress {
	struct rc_display base;
	const struct rc_options *options;
	double next_progress;
};

struct cost_watch {
	const char *engine; /* in use when the window began */
	double window_start;
	struct rc_cost before_window;
	bool noticed;
};

static void show_progress(struct progress *progress, const struct rc_profile *profile)
{
	double elapsed = profile->duration;
	double duration = progress->options->duration;

	if (elapsed < progress->next_progress)
		return;
	progress->next_progress = elapsed + PROGRESS_SECONDS;

	RC_AUTO_FREE char *time =
		duration ? rc_format("%.1f s of %s (%.0f%%)", elapsed, rc_seconds(duration).text,
				     100 * elapsed / duration)
			 : rc_format("%.1f s", elapsed);
	const struct rc_measures *measures = rc_profile_measures(profile);
	uint64_t seen = measures->sampled ? profile->samples : rc_profile_cost(profile).hits;

	for (size_t i = 0; profile->tally && i < profile->type_count; i++)
		seen += profile->type_list[i]->counts.events[0];
	rc_progress("%s, %s %ss; Ctrl-C to stop", time, rc_grouped(seen).text,
		    measures->observation);
}

static void notice_high_cost(struct cost_watch *watch, const struct rc_options *options,
			     const struct rc_profile *profile)
{
	double window = profile->duration - watch->window_start;
	bool handed_over = watch->engine != profile->engine;

	if (watch->noticed || (window < COST_WINDOW_SECONDS && !handed_over))
		return;

	struct rc_cost total = rc_profile_cost(profile);
	struct rc_cost cost = rc_cost_since(total, watch->before_window);

	watch->window_start = profile->duration;
	watch->before_window = total;
	watch->engine = profile->engine;
	if (handed_over || rc_cost_share(cost) < HIGH_COST_SHARE ||
	    cost.seconds < HIGH_COST_LOAD * window)
		return;

	RC_AUTO_FREE char *effect = rc_describe_cost(cost);
	const struct rc_analysis_ops *analysis = options->engine_options.analysis;
	const char *advice = analysis ? analysis->cheaper : NULL;

	for (size_t i = 0; !advice && i < rc_engine_count; i++)
		if (rc_engines[i]->name == profile->engine)
			advice = rc_engines[i]->cheaper;
	watch->noticed = true;
	rc_log("rcprobe: notice: at %s calls a second, the probes cost %s. %s",
	       rc_scaled((double)cost.hits / window).text, effect,
	       advice ?: options->engine->cheaper);
}

static bool step_progress(struct rc_display *display, struct rc_session *session RC_UNUSED,
			  const struct rc_profile *profile)
{
	show_progress((struct progress *)display, profile);
	return true;
}

static void refresh_metrics(struct rc_reporting *reporting)
{
	if (reporting->options->interval)
		rc_metrics_refresh(&reporting->metrics, &reporting->outputs,
				   &reporting->report.profile, &reporting->view);
}

/* Returns when the next one is due. */
static double end_interval(struct rc_reporting *reporting, struct rc_session *session)
{
	const struct rc_profile *profile = &reporting->report.profile;
	double start = rc_now();

	rc_session_collect(session);
	rc_reporting_interval(reporting);
	refresh_metrics(reporting);
	/* At a multiple of the interval, however long a reader has kept us waiting. */
	if (profile->interval)
		return (floor(profile->duration / profile->interval) + 1) * profile->interval;
	return profile->duration + fmax(CHECKPOINT_SECONDS, CHECKPOINT_DUTY * (rc_now() - start));
}

/*
 * Ending the run would end a command too. Without one, a run that has no end of its own must not
 * leave its probes in for ever, as after `rcprobe -p PID -i 1 | head`.
 */
static bool ends_for_failed_output(struct rc_reporting *reporting)
{
	const struct rc_options *options = reporting->options;

	return reporting->outputs.failed && !options->target.command &&
	       !(options->duration && rc_outputs_remain(&reporting->outputs));
}

static void count_until_done(struct rc_reporting *reporting, struct rc_session *session,
			     struct rc_display *display)
{
	const struct rc_options *options = reporting->options;
	const struct rc_profile *profile = &reporting->report.profile;
	double end = options->duration ?: INFINITY;
	double next_report = options->interval
				     ?: options->exports[RC_FORMAT_RECORDING] ? CHECKPOINT_SECONDS
									      : INFINITY;
	struct cost_watch watch = { .engine = profile->engine };
	bool keeping_up = true;

	while (!ends_for_failed_output(reporting) &&
	       rc_session_step(session, keeping_up ? fmin(end, next_report) : end) &&
	       profile->duration < end) {
		if (!profile->process_count) {
			/* No interval has begun, but a collector should see that we are waiting. */
			if (rc_now() >= reporting->metrics.refreshed + options->interval)
				refresh_metrics(reporting);
			continue;
		}
		/* While a reader is behind, the interval grows; no count is lost. */
		keeping_up = rc_outputs_flush(&reporting->outputs);
		if (keeping_up && profile->duration >= next_report)
			next_report = end_interval(reporting, session);
		notice_high_cost(&watch, options, profile);
		if (!display->step(display, session, profile))
			break;
	}
}

static enum rc_tally tally_of(const struct rc_options *options)
{
	const struct rc_analysis_ops *analysis = options->engine_options.analysis;

	return analysis ? analysis->tally : RC_TALLY_REFERENCES;
}

static int trace(struct rc_reporting *reporting, struct rc_display *display)
{
	const struct rc_options *options = reporting->options;
	struct rc_target_options target = options->target;
	struct rc_session *session;

	target.stdout_taken = reporting->outputs.stdout_taken;
	reporting->report.profile.interval = options->interval;
	reporting->report.profile.tally = tally_of(options);
	rc_profile_deepen(&reporting->report.profile, options->engine_options.depth);
	if (display->transcript)
		rc_transcript_divert(display->transcript);

	struct rc_error *error = rc_session_open(&target, options->engine, &options->engine_options,
						 &reporting->report.profile, &session);

	if (display->transcript)
		rc_transcript_restore(display->transcript);
	if (rc_status_of(error, RC_FAILURE))
		return RC_FAILURE;
	count_until_done(reporting, session, display);
	/* The probes come out first, as giving back a terminal can wait for it. */
	error = rc_session_stop(session);
	if (display->end)
		display->end(display);

	int status = rc_status_of(error, RC_FAILURE);

	if (!status) {
		rc_reporting_interval(reporting);
		status = rc_reporting_finish(reporting);
	}
	return rc_session_close(session) ?: status;
}

int rc_count_with(const struct rc_options *options, struct rc_display *display)
{
	struct rc_reporting reporting;

	rc_reporting_init(&reporting, options, options->command->parts);

	int status = rc_reporting_open(&reporting) ?: trace(&reporting, display);

	rc_reporting_close(&reporting);
	return status;
}

int rc_count_run(const struct rc_options *options)
{
	struct progress progress = { .base.step = step_progress, .options = options };

	return rc_count_with(options, &progress.base);
}

static const struct rc_measures *measures_of(const struct rc_options *options)
{
	if (tally_of(options))
		return rc_profile_measures(&(struct rc_profile){ .tally = tally_of(options) });
	return options->engine->samples ? &rc_activity_measures : &rc_event_measures;
}

const struct rc_engine_ops *rc_default_engine(const struct rc_engine_options *options)
{
	size_t i = 0;

	while (rc_engine_hooks(options) && !rc_engines[i]->runs_hooks && i + 1 < rc_engine_count)
		i++;
	return rc_engines[i];
}

struct rc_error *rc_count_check(struct rc_options *options)
{
	struct rc_engine_options *engine = &options->engine_options;

	RC_TRY(rc_options_check_target(options));
	options->engine = options->engine ?: rc_default_engine(engine);
	/* The run collects whatever its outputs and budgets need. */
	for (size_t id = 0; id < RC_MAX_FORMATS; id++) {
		if (!options->exports[id])
			continue;
		if (rc_formats[id].shows_stacks)
			engine->depth = engine->depth ?: options->engine->deepest;
		engine->provenance |= id == RC_FORMAT_RECORDING || rc_formats[id].provenance;
	}
	engine->inventory = options->exports[RC_FORMAT_RECORDING] || options->budget_count;
	engine->depth = rc_options_depth(options);
	RC_TRY(rc_engine_check(options->engine, engine));
	return rc_options_view(options, measures_of(options), &options->view);
}

const struct rc_command rc_count_command = {
	.name = "count",
	.summary = "count retains, releases, allocs and frees, by type and by line",
	.usage = RC_TARGET_USAGE,
	.description =
		"Count every retain, release, alloc and free, by type and by line, until Ctrl-C or "
		"the target's exit. This is the default command, so its name may be left out.\n"
		"A uprobe costs the target a microsecond or two for each call, which can slow a "
		"busy program 50-fold. For a running process, and without `--stacks`, rcprobe then "
		"changes to the inline engine, which is cheap.",
	.examples = {
		{ "sudo rcprobe count -p 1234 -d 10 --sites",
		  "See which lines retain each type, over ten seconds." },
		{ "sudo rcprobe count --exe server --wait -i 1 --type 'App.*'",
		  "Show your own types every second, through restarts." },
		{ "sudo rcprobe count --stacks --flamegraph arc.svg -o run.rcp -- ./app",
		  "Record a program from its first instruction, and draw its stacks." },
	},
	.flags = RC_FLAG_LIST(RC_RUN_FLAGS, &rc_interval_flag, &rc_engine_flag, &rc_sort_flag,
			      &rc_type_flag, &rc_by_flag, &rc_metric_types_flag, &rc_max_flag, &rc_per_flag),
	.parts = RC_PART_COUNTS,
	.operands = RC_PROGRAM,
	.check = rc_count_check,
	.run = rc_count_run,
};
