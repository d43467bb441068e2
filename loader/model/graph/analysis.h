/* Everything that is reported of one graph. Live commands and `report` both build it. */
#pragma once

#include "base/error.h"
#include "model/graph/holders.h"
#include "model/graph/leaks.h"
#include "model/graph/routes.h"
#include "model/tasks/summary.h"

enum rc_census_order {
	RC_MOST_BYTES,
	RC_MOST_RETAINED,
	RC_MOST_OBJECTS,
	RC_IN_NAME_ORDER,
};

struct rc_heap_query {
	bool leaks; /* rather than the census */
	bool tasks; /* likewise */
	bool task_tree;
	bool all_objects; /* in the exports that would leave them out */
	bool by_module;
	enum rc_census_order order;
	const char *why; /* a glob, an address, or null */
	const char *const *types;
	size_t type_count;
	const char *const *suppressions;
	size_t suppression_count;
};

struct rc_amount {
	uint64_t count;
	uint64_t bytes;
};

struct rc_heap_analysis {
	const struct rc_graph *graph;
	const struct rc_heap_query *query;
	struct rc_reach reach;
	struct rc_dominators dominators;
	struct rc_census census; /* of every type */
	struct rc_leaks leaks;
	struct rc_holders holders;
	struct rc_task_summary tasks;
	struct rc_amount objects;
	struct rc_amount blocks;
	uint64_t bytes; /* of both */

	/* The types that were asked for, and of those the ones with objects, in order. */
	struct rc_census selection;
	struct rc_census_row *rows;
	size_t row_count;
	struct rc_census_row *block_rows; /* likewise */
	size_t block_row_count;

	struct rc_routes why;
	uint32_t why_node; /* if --why gave an address; else RC_NONE */
};

void rc_heap_analyze(struct rc_heap_analysis *analysis, const struct rc_graph *graph,
		     const struct rc_heap_query *query);
void rc_heap_analysis_destroy(struct rc_heap_analysis *analysis);

/* Fills `why`. Fails if --why names neither an object nor a type of the program. */
RC_MUST_CHECK struct rc_error *rc_heap_explain(struct rc_heap_analysis *analysis);

/*
 * Counts those types' objects, and their subclasses'; or the blocks of that name, if it is no
 * type's. Fails if the program has neither.
 */
RC_MUST_CHECK struct rc_error *rc_heap_count_objects(const struct rc_heap_analysis *analysis,
						     const char *glob, uint64_t *count);

struct rc_leak_totals {
	uint64_t cycles;
	uint64_t objects;
	uint64_t bytes;
	uint32_t shapes;
};

struct rc_leak_totals rc_leak_totals(const struct rc_heap_analysis *analysis, bool suppressed);

struct rc_lost_totals {
	struct rc_amount objects; /* in both, the bytes include what only they hold */
	struct rc_amount blocks;
	uint64_t bytes;
	uint32_t groups;
};

struct rc_lost_totals rc_lost_totals(const struct rc_heap_analysis *analysis, bool suppressed);
uint64_t rc_abandoned_bytes(const struct rc_heap_analysis *analysis, bool suppressed);
/* Of cycles, lost nodes and abandoned tasks. */
uint64_t rc_leaked_bytes(const struct rc_heap_analysis *analysis, bool suppressed);

/* 0 if it is not known. */
static inline uint64_t rc_resident_bytes(const struct rc_graph *graph)
{
	return graph->memory.resident ?: graph->resident;
}

/* The parts of the resident size, by number. */
#define RC_MEMORY_ROWS 6
extern const char *const rc_memory_row_names[RC_MEMORY_ROWS];
uint64_t rc_memory_row(const struct rc_memory_rows *memory, int row);
