/* Text that is both OpenMetrics 1.0 and Prometheus's format 0.0.4, which node_exporter reads. */
#pragma once

#include <stdio.h>

#include "model/graph/analysis.h"
#include "model/series.h"

/* `service` labels every series, so that several files can be served as one. It may be empty. */
void rc_write_openmetrics(FILE *stream, const char *service, const struct rc_profile *profile,
			  const struct rc_series_set *set);
/* The types beyond the `most_types` biggest are summed. */
void rc_write_heap_openmetrics(FILE *stream, const char *service,
			       const struct rc_heap_analysis *analysis, size_t most_types);
void rc_end_openmetrics(FILE *stream);
