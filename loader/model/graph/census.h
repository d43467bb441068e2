/* Objects counted by the name of their type, or of its module; and blocks by their name. */
#pragma once

#include "model/graph/dominators.h"
#include "model/type_names.h"

struct rc_census_row {
	const char *name;
	const struct rc_graph_type *type; /* the first of that name */
	uint64_t count;
	uint64_t bytes;
	/* What its objects dominate, counted once where one of them dominates another. */
	uint64_t retained;
	uint64_t leaked; /* of `count` */
};

static inline bool rc_row_is_block(const struct rc_census_row *row)
{
	return row->type->kind == RC_OBJECT_BLOCK;
}

struct rc_census {
	const struct rc_graph *graph;
	struct rc_census_row *rows; /* by name, including types without objects */
	uint32_t row_count;
	uint32_t *row_of_type; /* RC_NONE for a type that is left out */
};

/* Makes the rows, with no numbers yet. With globs, only the types that match have one. */
void rc_census_init(struct rc_census *census, const struct rc_graph *graph, bool by_module,
		    const char *const *globs, size_t glob_count);
void rc_census_count(struct rc_census *census, const struct rc_reach *reach,
		     const struct rc_dominators *dominators);
void rc_census_destroy(struct rc_census *census);

static inline uint32_t rc_row_of(const struct rc_census *census, uint32_t node)
{
	return census->row_of_type[*rc_type_number(census->graph, node)];
}

/* By runtime and name. */
int rc_census_compare(const struct rc_census *left_census, const struct rc_census_row *left,
		      const struct rc_census *right_census, const struct rc_census_row *right);

/* What users call it: `Array<Int>` for the storage class of one, and no module before a class. */
char *rc_familiar_name(const struct rc_graph_type *type, const char *name);

/* A glob may also give the familiar name, so that whatever a report prints can be asked about. */
bool rc_type_matches_any(const struct rc_graph *graph, const struct rc_graph_type *type,
			 const char *const *globs, size_t glob_count);
/* By type: whether the glob matches it, or one of its superclasses. */
bool *rc_types_covered(const struct rc_graph *graph, const char *glob);
/* Whether a glob is the familiar name of a kind, as `task` and `Array` are. */
bool rc_glob_names_kind(const char *glob);

/* A class that is not of the standard library, Foundation and the like. */
bool rc_is_own_class(const struct rc_graph *graph, const struct rc_graph_type *type);

/* Whether users would call it an object, rather than the storage of a value. */
static inline bool rc_is_instance(const struct rc_graph *graph, uint32_t node)
{
	uint8_t kind = rc_node_type(graph, node)->kind;

	return kind == RC_OBJECT_INSTANCE || kind == RC_OBJECT_ACTOR;
}

static inline bool rc_is_collection(const struct rc_graph *graph, uint32_t node)
{
	uint8_t kind = rc_node_type(graph, node)->kind;

	return kind == RC_OBJECT_ARRAY || kind == RC_OBJECT_DICTIONARY || kind == RC_OBJECT_SET;
}
