#include "cli/metrics.h"

#include <string.h>

#include "base/clock.h"
#include "output/openmetrics.h"

void rc_metrics_init(struct rc_metrics *metrics, const struct rc_options *options)
{
	*metrics = (struct rc_metrics){ 0 };
	rc_series_init(&metrics->series, options->metric_types);
}

void rc_metrics_destroy(struct rc_metrics *metrics)
{
	rc_series_destroy(&metrics->series);
}

/* A collector serves a directory's files as one, and only their names are sure to differ. */
static char *service_name(const struct rc_destination *destination)
{
	char *name = rc_strdup(destination->path ? basename(destination->path) : "");
	char *extension = strrchr(name, '.');

	if (extension)
		*extension = '\0';
	return name;
}

static void write_set(struct rc_metrics *metrics, const struct rc_output *output,
		      const struct rc_profile *profile, struct rc_view_options options, bool only)
{
	RC_AUTO_FREE char *service = service_name(&output->destination);
	struct rc_view view;

	options.grouping = RC_BY_TYPE;
	if (options.sort == RC_SORT_NAME)
		options.sort = RC_SORT_TOTAL;
	rc_view_build(&view, profile, &options, RC_WHOLE_RUN);
	rc_series_update(&metrics->series, &view, only);
	rc_view_destroy(&view);
	rc_write_openmetrics(output->sink.stream, service, profile, &metrics->series);
}

void rc_metrics_refresh(struct rc_metrics *metrics, struct rc_outputs *outputs,
			const struct rc_profile *profile, const struct rc_view_options *options)
{
	const struct rc_output *output = &outputs->items[RC_FORMAT_OPENMETRICS];

	if (!rc_outputs_sink(outputs, RC_FORMAT_OPENMETRICS) || !output->destination.path)
		return;
	write_set(metrics, output, profile, *options, false);
	rc_end_openmetrics(output->sink.stream);
	rc_outputs_replace(outputs, RC_FORMAT_OPENMETRICS);
	metrics->refreshed = rc_now();
}

void rc_metrics_finish(struct rc_metrics *metrics, struct rc_outputs *outputs,
		       const struct rc_report *report, const struct rc_view_options *options)
{
	const struct rc_output *output = &outputs->items[RC_FORMAT_OPENMETRICS];

	if (!rc_outputs_sink(outputs, RC_FORMAT_OPENMETRICS))
		return;

	RC_AUTO_FREE char *service = service_name(&output->destination);

	if (report->parts & RC_PART_COUNTS)
		write_set(metrics, output, &report->profile, *options, !metrics->refreshed);
	if (report->parts & RC_PART_HEAP)
		rc_write_heap_openmetrics(output->sink.stream, service, &report->heap,
					  metrics->series.most_types);
	rc_end_openmetrics(output->sink.stream);
}
