/* From a report to every output, and to the exit status. All commands with one report share it. */
#pragma once

#include "cli/metrics.h"
#include "record/history.h"

struct rc_reporting {
	const struct rc_options *options;
	struct rc_report report;
	struct rc_view_options view; /* of the profile */
	struct rc_heap_query query;  /* about the heap */
	struct rc_outputs outputs;
	struct rc_metrics metrics;
	struct rc_recorder recorder;
	struct rc_history_recorder events;
	bool published; /* the recording is at its path */
	bool has_next;	/* another report follows in the same outputs */
};

/* `parts` are those that a live run will fill. */
void rc_reporting_init(struct rc_reporting *reporting, const struct rc_options *options,
		       unsigned parts);
/* Opens the outputs, once the report's parts are known. Returns an exit status. */
int rc_reporting_open(struct rc_reporting *reporting);
/* Records what was counted since the last call, and shows it if the profile has an interval. */
void rc_reporting_interval(struct rc_reporting *reporting);
/* After the last interval, or once the graph is filled. Returns an exit status. */
int rc_reporting_finish(struct rc_reporting *reporting);
/* After a finish with `has_next`: empties the report, and keeps the outputs. */
void rc_reporting_next(struct rc_reporting *reporting);
void rc_reporting_close(struct rc_reporting *reporting);
