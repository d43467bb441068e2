#include "output/graph/hprof_classes.h"

#include "base/alloc.h"

/* Each instance stores every field of its class, so both have a limit, far above real use. */
#define MAX_FIELDS 2048
#define DEEPEST 32

enum hprof_type hprof_type_of(enum rc_value_kind kind)
{
	static const enum hprof_type by_width[] = {
		[1] = HPROF_BYTE, [2] = HPROF_SHORT, [4] = HPROF_INT, [8] = HPROF_LONG
	};

	if (kind == RC_VALUE_FLOAT || kind == RC_VALUE_DOUBLE)
		return kind == RC_VALUE_FLOAT ? HPROF_FLOAT : HPROF_DOUBLE;
	return kind == RC_VALUE_BOOL ? HPROF_BOOLEAN : by_width[rc_value_width(kind)];
}

uint32_t hprof_width(enum hprof_type type)
{
	static const uint8_t widths[] = {
		[HPROF_OBJECT] = HPROF_ID, [HPROF_BOOLEAN] = 1, [HPROF_CHAR] = 2,
		[HPROF_FLOAT] = 4,	   [HPROF_DOUBLE] = 8,	[HPROF_BYTE] = 1,
		[HPROF_SHORT] = 2,	   [HPROF_INT] = 4,	[HPROF_LONG] = 8,
	};

	return widths[type];
}

static struct hprof_field *field_at(const struct hprof_classes *classes, uint32_t number)
{
	return rc_index_at(&classes->fields, number);
}

static uint32_t add_field(struct hprof_classes *classes, const struct hprof_field_key *key)
{
	struct hprof_class *class = &classes->by_row[key->row];
	uint32_t number = rc_index_add(&classes->fields, key, NULL);

	field_at(classes, number)->next = RC_NONE;
	if (class->field_count++)
		field_at(classes, class->last_field)->next = number;
	else
		class->first_field = number;
	class->last_field = number;
	return number;
}

static struct hprof_field *take(struct hprof_classes *classes, uint32_t node,
				struct hprof_field_key key)
{
	key.row = rc_row_of(classes->census, node);

	uint32_t number = rc_index_find(&classes->fields, &key);
	bool has_space = classes->by_row[key.row].field_count < MAX_FIELDS;

	if (number == RC_NOT_FOUND && !classes->complete &&
	    (has_space || key.role == HPROF_ELEMENTS))
		number = add_field(classes, &key);
	if (number == RC_NOT_FOUND || field_at(classes, number)->last_user == node + 1)
		return NULL;
	field_at(classes, number)->last_user = node + 1;
	return field_at(classes, number);
}

struct hprof_field *hprof_field_for_edge(struct hprof_classes *classes, const struct rc_edge *edge)
{
	struct hprof_field_key key = { .name = edge->name, .type = HPROF_OBJECT };

	if (edge->kind == RC_EDGE_CAPTURE)
		key.capture = edge->key + 1;
	else if (edge->kind != RC_EDGE_FIELD)
		return NULL;
	return take(classes, edge->from, key);
}

struct hprof_field *hprof_field_for_value(struct hprof_classes *classes, uint32_t node,
					  const struct rc_value *value)
{
	/* Java has no such field, and a reference that is not set is null already. */
	if (rc_value_is_case(value))
		return NULL;
	return take(classes, node,
		    (struct hprof_field_key){
			    .name = value->name,
			    .type = value->array ? HPROF_OBJECT : hprof_type_of(value->kind),
			    .role = HPROF_VALUE,
		    });
}

struct hprof_field *hprof_field_for_elements(struct hprof_classes *classes, uint32_t node)
{
	return take(classes, node,
		    (struct hprof_field_key){ .type = HPROF_OBJECT, .role = HPROF_ELEMENTS });
}

static void collect_fields(struct hprof_classes *classes, uint32_t node)
{
	const struct rc_graph *graph = classes->census->graph;
	uint32_t cursor = rc_first_value(graph, node);
	struct rc_value value;
	bool has_elements = false;

	while (rc_graph_next_value(graph, &cursor, &value))
		hprof_field_for_value(classes, node, &value);
	for (uint32_t i = graph->nodes[node].first_edge; i < rc_edges_end(graph, node); i++)
		has_elements |= !hprof_field_for_edge(classes, &graph->edges[i]);
	if (has_elements)
		hprof_field_for_elements(classes, node);
}

/* How far the same field of an ancestor is from the end of an instance; 0 if none has it. */
static uint32_t inherited_distance(const struct hprof_classes *classes, struct hprof_field_key key)
{
	while ((key.row = classes->by_row[key.row].super) != RC_NONE) {
		uint32_t number = rc_index_find(&classes->fields, &key);

		if (number != RC_NOT_FOUND)
			return classes->by_row[key.row].size - field_at(classes, number)->offset;
	}
	return 0;
}

/* An instance has its class's own fields first, then its superclass's. */
static void lay_out(struct hprof_classes *classes, struct hprof_class *class, uint32_t super)
{
	uint32_t first = class->field_count ? class->first_field : RC_NONE;

	class->first_field = first;
	class->super = super != RC_NONE && classes->by_row[super].depth < DEEPEST ? super : RC_NONE;
	for (uint32_t i = first; i != RC_NONE; i = field_at(classes, i)->next) {
		struct hprof_field *field = field_at(classes, i);

		field->inherited = inherited_distance(classes, field->key);
		field->offset = class->size;
		field->last_user = 0;
		class->field_count -= field->inherited;
		class->size += field->inherited ? 0 : hprof_width(field->key.type);
	}
	if (class->super == RC_NONE)
		return;
	class->depth = classes->by_row[super].depth + 1;
	class->size += classes->by_row[super].size;
	for (uint32_t i = first; i != RC_NONE; i = field_at(classes, i)->next) {
		struct hprof_field *field = field_at(classes, i);

		if (field->inherited)
			field->offset = class->size - inherited_distance(classes, field->key);
	}
}

void hprof_classes_build(struct hprof_classes *classes, const struct rc_census *census)
{
	const struct rc_graph *graph = census->graph;

	*classes = (struct hprof_classes){
		.census = census,
		.by_row = rc_calloc(census->row_count, sizeof(*classes->by_row)),
		.fields = RC_INDEX_OF(struct hprof_field),
	};
	for (uint32_t node = 0; node < graph->node_count; node++)
		collect_fields(classes, node);
	classes->complete = true;
	/* In the order of the types, a superclass comes first. */
	for (uint32_t i = 0; i < graph->type_count; i++) {
		uint32_t row = census->row_of_type[i];
		uint32_t super = graph->types[i].superclass;

		if (census->rows[row].type == &graph->types[i])
			lay_out(classes, &classes->by_row[row],
				super == RC_NONE ? RC_NONE : census->row_of_type[super]);
	}
}

void hprof_classes_destroy(struct hprof_classes *classes)
{
	rc_index_clear(&classes->fields);
	free(classes->by_row);
}
