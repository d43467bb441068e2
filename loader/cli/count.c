/* `rcprobe count` and `rcprobe sample`, which differ only in their engine. */
#include <math.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/outputs.h"

#define PROGRESS_SECONDS 0.2
#define COST_WINDOW_SECONDS 0.25
/* The cost is high when probes take this much of the target's CPU time, and of one CPU. */
#define HIGH_COST_SHARE 0.2
#define HIGH_COST_LOAD 0.05

struct run {
	const struct rc_options *options;
	struct rc_session *session;
	struct rc_outputs outputs;
	struct rc_profile profile;
	double next_progress;
	double window_start;
	struct rc_cost cost_before_window;
	bool cost_noticed;
};

static void show_progress(struct run *run)
{
	double elapsed = run->profile.duration;
	double duration = run->options->duration;

	if (elapsed < run->next_progress)
		return;
	run->next_progress = elapsed + PROGRESS_SECONDS;

	RC_AUTO_FREE char *time =
		duration ? rc_format("%.1f s of %s (%.0f%%)", elapsed, rc_seconds(duration).text,
				     100 * elapsed / duration)
			 : rc_format("%.1f s", elapsed);
	bool sampled = run->profile.frequency;
	uint64_t seen = sampled ? run->profile.samples : rc_profile_cost(&run->profile).hits;
	RC_AUTO_FREE char *line = rc_format("%s, %s %s; Ctrl-C to stop", time,
					    rc_grouped(seen).text, sampled ? "samples" : "calls");

	rc_progress(line);
}

static void notice_high_cost(struct run *run)
{
	double window = run->profile.duration - run->window_start;

	if (run->cost_noticed || window < COST_WINDOW_SECONDS)
		return;

	struct rc_cost total = rc_profile_cost(&run->profile);
	struct rc_cost before = run->cost_before_window;
	struct rc_cost cost = { total.hits - before.hits, total.seconds - before.seconds,
				total.cpu_seconds - before.cpu_seconds };

	run->window_start = run->profile.duration;
	run->cost_before_window = total;
	if (rc_cost_share(cost) < HIGH_COST_SHARE || cost.seconds < HIGH_COST_LOAD * window)
		return;

	RC_AUTO_FREE char *effect = rc_describe_cost(cost);

	run->cost_noticed = true;
	rc_log("rcprobe: notice: at %s calls a second, the probes cost %s. %s",
	       rc_scaled((double)cost.hits / window).text, effect, run->options->engine->cheaper);
}

static void write_interval(struct run *run)
{
	rc_outputs_write(&run->outputs, &run->profile, RC_LAST_INTERVAL);
	rc_profile_mark(&run->profile);
}

static void count_until_done(struct run *run)
{
	const struct rc_profile *profile = &run->profile;
	double end = run->options->duration ?: INFINITY;
	double interval = run->options->interval ?: INFINITY;
	double next_report = interval;

	bool keeping_up = true;

	while (!run->outputs.failed &&
	       rc_session_step(run->session, keeping_up ? fmin(end, next_report) : end) &&
	       profile->duration < end) {
		if (!profile->process_count)
			continue;
		notice_high_cost(run);
		/* While a reader is behind, the interval grows; no count is lost. */
		keeping_up = rc_outputs_flush(&run->outputs);
		if (!keeping_up)
			continue;
		if (profile->duration >= next_report) {
			rc_session_collect(run->session);
			write_interval(run);
			/* On the original beat, however long a reader has kept us waiting. */
			next_report = (floor(profile->duration / interval) + 1) * interval;
		}
		show_progress(run);
	}
}

static void warn_of_idle_globs(struct run *run)
{
	const struct rc_view_options *view = &run->options->view;

	for (size_t i = 0; i < view->type_glob_count; i++) {
		const struct rc_type *type = run->profile.types;

		while (type && !rc_type_matches(type, view->type_globs[i]))
			type = type->hh.next;
		if (!type)
			rc_profile_warn(
				&run->profile,
				"--type '%s' matches none of the %u types seen; it must match "
				"a whole name, in its letter case, so try a * at each end",
				view->type_globs[i], HASH_COUNT(run->profile.types));
	}
}

static int trace(struct run *run)
{
	const struct rc_options *options = run->options;
	struct rc_target_options target = options->target;

	target.stdout_taken = run->outputs.stdout_taken;

	struct rc_error *error = rc_session_open(&target, options->engine, &options->engine_options,
						 &run->profile, &run->session);

	if (error) {
		rc_error_report(error);
		return RC_FAILURE;
	}
	count_until_done(run);
	error = rc_session_stop(run->session);
	if (error) {
		rc_error_report(error);
		return rc_session_close(run->session) ?: RC_FAILURE;
	}
	warn_of_idle_globs(run);
	if (options->interval)
		write_interval(run);
	rc_outputs_write(&run->outputs, &run->profile, RC_WHOLE_RUN);
	return rc_session_close(run->session) ?: run->outputs.failed ? RC_FAILURE : RC_SUCCESS;
}

int rc_run_count(const struct rc_options *options)
{
	struct run run = { .options = options };
	int status = rc_outputs_open(&run.outputs, options) ?: trace(&run);

	rc_outputs_close(&run.outputs);
	rc_profile_destroy(&run.profile);
	return status;
}
