/* From a profile to every output, and to the budgets' verdict. Live runs and `report` share it. */
#pragma once

#include "cli/metrics.h"
#include "record/history.h"

struct rc_reporting {
	const struct rc_options *options;
	struct rc_view_options view;
	struct rc_profile profile;
	struct rc_outputs outputs;
	struct rc_recorder recorder;
	struct rc_metrics metrics;
	bool published;
	struct rc_history history; /* only if the profile points to it */
	struct rc_history_recorder events;
};

/* Returns an exit status. Close it either way. */
int rc_reporting_open(struct rc_reporting *reporting, const struct rc_options *options);
/* Records what was counted since the last call, and shows it if the profile has an interval. */
void rc_reporting_interval(struct rc_reporting *reporting);
/* After the last interval. Returns an exit status. */
int rc_reporting_finish(struct rc_reporting *reporting);
void rc_reporting_close(struct rc_reporting *reporting);
