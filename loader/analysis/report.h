/* All that a command found or loaded: a profile, a history, a heap, or a profile and a heap. */
#pragma once

#include "analysis/history/objects.h"
#include "model/budget.h"
#include "model/graph/analysis.h"

enum rc_part {
	RC_PART_COUNTS = 1 << 0,  /* or samples */
	RC_PART_HISTORY = 1 << 1, /* with the profile that names its types and stacks */
	RC_PART_HEAP = 1 << 2,
	RC_PART_DIFF = 1 << 3,	/* in no report: it marks the formats that can compare two */
	RC_PART_BYTES = 1 << 4, /* a profile of allocations or of copies */

	RC_PROFILE_PARTS = RC_PART_COUNTS | RC_PART_HISTORY | RC_PART_BYTES,
	RC_REPORT_PARTS = RC_PROFILE_PARTS | RC_PART_HEAP,
};

/* A part that it lacks is empty. Its members point to each other, so do not copy it. */
struct rc_report {
	unsigned parts;
	struct rc_profile profile;
	struct rc_history history;
	struct rc_graph graph;	      /* whoever fills it initialises it */
	struct rc_heap_analysis heap; /* the analysis of the graph */
};

void rc_report_init(struct rc_report *report);
void rc_report_destroy(struct rc_report *report);

/* Whether a warning of any part says that something is missing. */
bool rc_report_is_incomplete(const struct rc_report *report);

/* Fails if the glob names no type of the program, so that a typo cannot pass. */
RC_MUST_CHECK struct rc_error *rc_report_spent(const struct rc_report *report,
					       const struct rc_budget *budget, uint64_t *spent);
/* Adds the names of the glob's subclasses to `globs`, unless those match them already. */
void rc_report_add_subclasses(const struct rc_report *report, const char *glob, const char ***globs,
			      size_t *count);

static inline bool rc_parts_are_mixed(unsigned parts)
{
	return (parts & RC_PROFILE_PARTS) && (parts & RC_PART_HEAP);
}
