/* The flags of `heap` and `leaks`, and of `report` and `diff` on their recordings. */
#pragma once

#include "model/budget.h"
#include "record/chunks.h"

struct rc_options;

struct rc_heap_options {
	const char *core;
	const char *why;
	bool leaks;
	bool values; /* keys too */
	bool no_values;
	bool all_objects;
	const char **suppressions;
	size_t suppression_count;
	struct rc_live_budget *budgets;
	size_t budget_count;
};

void rc_heap_options_destroy(struct rc_heap_options *options);

/* Each returns the exit status. The readers have read only their headers. */
int rc_run_heap(const struct rc_options *options); /* and `leaks`, by options->command->uses */
int rc_report_heap(const struct rc_options *options, struct rc_chunk_reader *reader);
int rc_diff_heaps(const struct rc_options *options, struct rc_chunk_reader *before,
		  struct rc_chunk_reader *after);
