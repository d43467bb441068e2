/*
 * HPROF wants a fixed list of fields for each class. A graph has only the references and values
 * that its objects hold, so a class gets the fields that any of its objects was seen to have.
 */
#pragma once

#include "base/index.h"
#include "model/graph/analysis.h"

/* The bytes in an id. */
#define HPROF_ID 8

enum hprof_type {
	HPROF_OBJECT = 2,
	HPROF_BOOLEAN = 4,
	HPROF_CHAR,
	HPROF_FLOAT,
	HPROF_DOUBLE,
	HPROF_BYTE,
	HPROF_SHORT,
	HPROF_INT,
	HPROF_LONG,
};

enum hprof_role {
	HPROF_REFERENCE,
	HPROF_VALUE,
	HPROF_ELEMENTS, /* an array of the references that have no field of their own */
};

struct hprof_field {
	struct hprof_field_key {
		uint32_t row;
		rc_text_id name;
		uint32_t capture; /* its position plus 1, or 0 */
		uint16_t type;
		uint16_t role;
	} key;
	uint32_t next; /* in its class */
	uint32_t offset;
	uint32_t last_user; /* the node that has it taken, plus 1 */
	bool inherited;
};

struct hprof_class {
	uint32_t super; /* a row, or RC_NONE */
	uint32_t depth;
	uint32_t first_field;
	uint32_t last_field;
	uint32_t field_count;
	uint32_t size; /* of the fields, with the inherited ones */
};

struct hprof_classes {
	const struct rc_census *census;
	struct hprof_class *by_row;
	struct rc_index fields;
	bool complete;
};

void hprof_classes_build(struct hprof_classes *classes, const struct rc_census *census);
void hprof_classes_destroy(struct hprof_classes *classes);

/*
 * Each takes a field for one object. Null if there is none, or the object has taken it already.
 * The result is valid until the next call.
 */
struct hprof_field *hprof_field_for_edge(struct hprof_classes *classes, const struct rc_edge *edge);
struct hprof_field *hprof_field_for_value(struct hprof_classes *classes, uint32_t node,
					  const struct rc_value *value);
struct hprof_field *hprof_field_for_elements(struct hprof_classes *classes, uint32_t node);

enum hprof_type hprof_type_of(enum rc_value_kind kind);
uint32_t hprof_width(enum hprof_type type);
