/* --openmetrics: a file that always holds the whole run so far. */
#pragma once

#include "cli/outputs.h"
#include "model/series.h"

struct rc_metrics {
	struct rc_series_set series;
	double refreshed; /* by rc_now; 0 if never */
};

void rc_metrics_init(struct rc_metrics *metrics, const struct rc_options *options);
void rc_metrics_destroy(struct rc_metrics *metrics);

/* Replaces the file now. A pipe is left alone, as its reader expects one set of metrics. */
void rc_metrics_refresh(struct rc_metrics *metrics, struct rc_outputs *outputs,
			const struct rc_profile *profile, const struct rc_view_options *options);
/* Writes the last set, for rc_outputs_commit. */
void rc_metrics_finish(struct rc_metrics *metrics, struct rc_outputs *outputs,
		       const struct rc_report *report, const struct rc_view_options *options);
