#pragma once

#include "cli/options.h"
#include "cli/transcript.h"

/* What shows a run while it lasts. */
struct rc_display {
	/* Called many times a second once counting is live. False ends the run. */
	bool (*step)(struct rc_display *display, struct rc_session *session,
		     const struct rc_profile *profile);
	/* May be null. Called when counting has ended, before the report. */
	void (*end)(struct rc_display *display);
	/* If not null, a command writes there and keeps off the terminal. */
	struct rc_transcript *transcript;
};

/* The first that can run the hooks of the analysis, if it has any. */
const struct rc_engine_ops *rc_default_engine(const struct rc_engine_options *options);

/* The `check` and `run` of commands that count. One that has its own engine sets it beforehand. */
RC_MUST_CHECK struct rc_error *rc_count_check(struct rc_options *options);
int rc_count_run(const struct rc_options *options);

/* Runs, and writes the outputs. Returns the exit status. */
int rc_count_with(const struct rc_options *options, struct rc_display *display);
