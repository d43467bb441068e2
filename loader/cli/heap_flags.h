/* The flags that apply to a heap, whether it is live or recorded, and what they ask for. */
#pragma once

#include "cli/flags.h"
#include "cli/work.h"

extern const struct rc_flag rc_why_flag, rc_suppress_flag, rc_max_live_flag, rc_max_lost_flag,
	rc_values_flag, rc_no_values_flag, rc_objects_flag, rc_tree_flag, rc_snapshot_flag;

#define RC_HEAP_FLAGS                                                                              \
	&rc_suppress_flag, &rc_max_live_flag, &rc_per_flag, &rc_max_lost_flag, &rc_values_flag,    \
		&rc_no_values_flag, &rc_objects_flag, &rc_metric_types_flag

/* The rc_census_order that a key of --sort names, or -1. */
int rc_heap_order(const char *key);
/* If `parts` has counts too, then --sort and --by may have values that only those can take. */
RC_MUST_CHECK struct rc_error *rc_heap_query_from_options(const struct rc_options *options,
							  unsigned parts,
							  struct rc_heap_query *query);

/* Whether that output would list each object with its fields. */
bool rc_lists_objects(const struct rc_options *options, enum rc_format_id id);
/* How much of the target's data the outputs can show. */
enum rc_graph_contents rc_contents_wanted(const struct rc_options *options);
