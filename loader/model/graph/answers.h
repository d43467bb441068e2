/* All that is said about one graph. Live commands and `report` build it alike; outputs read it. */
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

struct rc_questions {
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

struct rc_answers {
	const struct rc_graph *graph;
	const struct rc_questions *questions;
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
	uint32_t why_node; /* if the question was an address; else RC_NONE */
};

void rc_answers_build(struct rc_answers *answers, const struct rc_graph *graph,
		      const struct rc_questions *questions);
void rc_answers_destroy(struct rc_answers *answers);

/* Fills `why`. Fails if the question names neither an object nor a type of the program. */
RC_MUST_CHECK struct rc_error *rc_answers_explain(struct rc_answers *answers);

/* Counts those types' objects, and their subclasses'. Fails if the program has no such type. */
RC_MUST_CHECK struct rc_error *rc_answers_count(const struct rc_answers *answers, const char *glob,
						uint64_t *count);

struct rc_leak_totals {
	uint64_t cycles;
	uint64_t objects;
	uint64_t bytes;
	uint32_t shapes;
};

struct rc_leak_totals rc_leak_totals(const struct rc_answers *answers, bool suppressed);
