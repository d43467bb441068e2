/* The allocations that a run has left alive, to give a heap's nodes their stacks. */
#pragma once

#include "analysis/analysis.h"
#include "model/graph.h"

struct rc_live_set {
	uint32_t pid;
	struct rc_live_allocation *allocations; /* by address */
	size_t count;
};

struct rc_live_sets {
	struct rc_profile profile; /* the run's. First, so that it leads here */
	struct rc_live_set *sets;
	size_t count;
};

/* Run it on the profile of a struct rc_live_sets, taking every allocation. */
extern const struct rc_analysis_ops rc_live_sets_ops;

void rc_live_sets_init(struct rc_live_sets *live);
void rc_live_sets_destroy(struct rc_live_sets *live);

/* The graph must have been taken while the run lasted. It gets the run's warnings too. */
void rc_live_sets_label(const struct rc_live_sets *live, struct rc_graph *graph);
