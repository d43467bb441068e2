/* Names for the references that the scan found in an object's words. */
#include "base/alloc.h"
#include "runtime/gobject/gobject.h"
#include "runtime/gobject/heap/state.h"
#include "target/members.h"

struct field {
	struct {
		uint32_t type;
		int32_t offset; /* from the instance, so negative in its private data */
	} key;
	rc_text_id name;
};

static bool has_offset(const struct gobject_type *type, int64_t offset)
{
	return offset >= -(int64_t)type->private_size && offset < type->size - type->private_size;
}

/* The member's name, with debug information; else `+24`, `GstObject+32` or `AppViewPrivate+8`. */
static char *name_field(struct gobject_heap *heap, const struct gobject_type *type, int64_t offset)
{
	const struct gobject_type *owner = type;
	struct rc_binary *binary;

	while (owner->parent != RC_NONE && has_offset(&heap->types[owner->parent], offset))
		owner = &heap->types[owner->parent];

	const char *class = rc_graph_text(heap->graph, owner->name);
	const struct rc_symbol *symbol = rc_gtype_definition(&heap->program, class, &binary);
	RC_AUTO_FREE char *name = rc_format("%s%s", class, offset < 0 ? "Private" : "");
	unsigned within = offset < 0 ? offset + owner->private_size : offset;
	char *member = symbol ? rc_member_name(binary->lines, symbol->address, name, within) : NULL;

	if (member)
		return member;
	return rc_format("%s+%u", owner != type ? name : offset < 0 ? "private" : "", within);
}

void gobject_name_fields(struct gobject_heap *heap)
{
	struct rc_graph *graph = heap->graph;
	struct rc_index fields = RC_INDEX_OF(struct field);
	RC_AUTO_FREE const struct gobject_type **types =
		rc_calloc(graph->type_count, sizeof(void *));

	for (size_t i = 0; i < heap->type_count; i++)
		if (heap->types[i].in_graph != RC_NONE)
			types[heap->types[i].in_graph] = &heap->types[i];
	for (uint32_t i = 0; i < graph->edge_count; i++) {
		struct rc_edge *edge = &graph->edges[i];
		struct field wanted = { .key = { graph->nodes[edge->from].type,
						 (int32_t)edge->key } };
		const struct gobject_type *type = types[wanted.key.type];
		bool added;

		if (!type || edge->kind != RC_EDGE_UNKNOWN || !has_offset(type, wanted.key.offset))
			continue;

		struct field *field = rc_index_item(&fields, &wanted.key, &added);

		if (added) {
			RC_AUTO_FREE char *name = name_field(heap, type, wanted.key.offset);

			field->name = rc_graph_intern(graph, wanted.key.offset ? name : "g_class");
		}
		edge->kind = RC_EDGE_FIELD;
		edge->name = field->name;
		edge->key = 0;
	}
	rc_index_clear(&fields);
}
