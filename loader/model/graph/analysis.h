/* Everything that is reported of one graph. Live commands and `report` both build it. */
#pragma once

#include "base/error.h"
#include "model/graph/holders.h"
#include "model/graph/leaks.h"
#include "model/graph/routes.h"

enum rc_census_order {
	RC_MOST_BYTES,
	RC_MOST_RETAINED,
	RC_MOST_OBJECTS,
	RC_IN_NAME_ORDER,
};

struct rc_heap_query {
	bool leaks;	  /* rather than the census */
	bool all_objects; /* in the exports that would leave them out */
	bool by_module;
	enum rc_census_order order;
	const char *why; /* a glob, an address, or null */
	const char *const *types;
	size_t type_count;
	const char *const *suppressions;
	size_t suppression_count;
};

struct rc_heap_analysis {
	const struct rc_graph *graph;
	const struct rc_heap_query *query;
	struct rc_reach reach;
	struct rc_dominators dominators;
	struct rc_census census; /* of every type */
	struct rc_leaks leaks;
	struct rc_holders holders;
	uint64_t bytes;

	/* The types that were asked for, and of those the ones with objects, in order. */
	struct rc_census selection;
	struct rc_census_row *rows;
	size_t row_count;

	struct rc_routes why;
	uint32_t why_node; /* if --why gave an address; else RC_NONE */
};

void rc_heap_analyze(struct rc_heap_analysis *analysis, const struct rc_graph *graph,
		     const struct rc_heap_query *query);
void rc_heap_analysis_destroy(struct rc_heap_analysis *analysis);

/* Fills `why`. Fails if --why names neither an object nor a type of the program. */
RC_MUST_CHECK struct rc_error *rc_heap_explain(struct rc_heap_analysis *analysis);

/* Counts those types' objects, and their subclasses'. Fails if the program has no such type. */
RC_MUST_CHECK struct rc_error *rc_heap_count_objects(const struct rc_heap_analysis *analysis,
						     const char *glob, uint64_t *count);

struct rc_leak_totals {
	uint64_t cycles;
	uint64_t objects;
	uint64_t bytes;
	uint32_t shapes;
};

struct rc_leak_totals rc_leak_totals(const struct rc_heap_analysis *analysis, bool suppressed);
