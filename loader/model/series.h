/*
 * The types' counts as a bounded set of time series. No series ever goes down or goes away, and
 * together they add up to the run.
 */
#pragma once

#include "model/view.h"

#define RC_OTHER_TYPES "<other>"
#define RC_DEFAULT_METRIC_TYPES 400

struct rc_series {
	struct {
		const char *runtime;
		const char *name;
	} key; /* printable; types whose names print alike share a series */
	struct rc_counts counts;
};

struct rc_series_set {
	size_t most_types; /* with series of their own */
	size_t own_count;
	size_t other_count; /* of the types that have none */
	struct rc_index series;
	struct rc_index members;
	struct rc_pool texts;
};

void rc_series_init(struct rc_series_set *set, size_t most_types);
void rc_series_destroy(struct rc_series_set *set);

/* Adds the view's new events. Unless it is the `only` update, some series stay in reserve. */
void rc_series_update(struct rc_series_set *set, const struct rc_view *view, bool only);
