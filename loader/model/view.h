/* A profile, or its latest interval, filtered, grouped and sorted: what every output renders. */
#pragma once

#include "model/profile.h"

/* The first keys are the measures. */
enum rc_sort {
	RC_SORT_TOTAL = RC_MAX_MEASURES,
	RC_SORT_NAME,
};

enum rc_grouping {
	RC_BY_TYPE,
	RC_BY_MODULE,
	RC_BY_SITE, /* the rows stay those of types; see sites.h */
	RC_BY_OWN,  /* the same, by the innermost frame that is the user's */
};

struct rc_view_options {
	const char **type_globs; /* none selects every type */
	size_t type_glob_count;
	enum rc_sort sort;
	enum rc_grouping grouping;
	bool causes; /* the rows are the causes of CPU time, not types; see causes.h */
};

enum rc_period {
	RC_WHOLE_RUN,
	RC_LAST_INTERVAL,
};

struct rc_row {
	const char *runtime;
	const char *name;
	const struct rc_type *type; /* null for a sum */
	struct rc_counts counts;
};

struct rc_call_row {
	const char *name;
	struct rc_calls calls;
};

struct rc_view {
	const struct rc_profile *profile;
	const struct rc_measures *measures;
	const struct rc_view_options *options;
	enum rc_period period;
	double start; /* in seconds from the start of the run */
	double end;
	bool *selected;	     /* by the number of a type */
	struct rc_row *rows; /* only those with events */
	size_t row_count;
	struct rc_row *globals;	     /* for each of the profile's runtimes, the sum of its rows */
	struct rc_counts unfiltered; /* the sum over all types, for shares */
	struct rc_call_row *calls;   /* the busiest first; never filtered */
	size_t call_count;
	uint64_t ignored;
	uint64_t samples;
};

void rc_view_build(struct rc_view *view, const struct rc_profile *profile,
		   const struct rc_view_options *options, enum rc_period period);
void rc_view_destroy(struct rc_view *view);

/* The number that rows are ranked by, and that shares, rates and bars show. */
uint64_t rc_view_measure(const struct rc_view *view, const struct rc_counts *counts);

/* For sorting: the larger first, or 0 if the view is sorted by name. */
int rc_view_rank(const struct rc_view *view, const struct rc_counts *left,
		 const struct rc_counts *right);

/*
 * Where stacks were sampled: the events by which a site's or stack's count may be wrong, with 99%
 * confidence. For one type, or for a sum over the selected ones if `type` is null. 0 if exact.
 */
uint64_t rc_view_margin(const struct rc_view *view, const struct rc_type *type);
/* The sentence that says so, to be freed; null if all is exact. */
char *rc_view_describe_margin(const struct rc_view *view);

/* As rc_type_name_matches(), but the module that is left out may have a dot in its name. */
bool rc_name_matches(const char *name, const char *module, const char *glob);
/* With no globs, every type is selected. */
bool rc_globs_select(const char *const *globs, size_t count, const struct rc_type *type);

static inline bool rc_counts_all_immortal(const struct rc_counts *counts)
{
	return counts->immortal && counts->immortal >= rc_counts_traffic(counts);
}
