#pragma once

#include "cli/options.h"

/* What shows a run while it lasts. */
struct rc_display {
	/* Called many times a second once counting is live. False ends the run. */
	bool (*step)(struct rc_display *display, struct rc_session *session,
		     const struct rc_profile *profile);
	/* May be null. Called before anything more is printed. */
	void (*end)(struct rc_display *display);
};

/* Runs, and writes the outputs. Returns the exit status. */
int rc_count_with(const struct rc_options *options, struct rc_display *display);
