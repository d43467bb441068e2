/* Laying types out as the compiler does, and checking the result wherever the runtime knows it. */
#include <string.h>

#include "runtime/swift/heap/state.h"

/* A type's descriptor leads to a field descriptor, whose records have flags, a type and a name. */
#define DESCRIPTOR_FIELDS 16
#define FIELD_COUNT 12
#define FIELD_RECORDS 16
#define RECORD_BYTES 12
#define RECORD_TYPE 4
#define RECORD_NAME 8
#define RECORD_INDIRECT 1
#define MAX_FIELDS (1U << SWIFT_MAX_CASE_BITS)

#define LAZY_PREFIX "$__lazy_storage_$_"
#define STANDARD "Swift."
#define STRING_SIZE 16

static const struct {
	const char *name;
	enum rc_value_kind kind;
} primitives[] = {
	{ "Bool", RC_VALUE_BOOL },
	{ "Int", RC_VALUE_INT64 },
	{ "Int8", RC_VALUE_INT8 },
	{ "Int16", RC_VALUE_INT16 },
	{ "Int32", RC_VALUE_INT32 },
	{ "Int64", RC_VALUE_INT64 },
	{ "UInt", RC_VALUE_UINT64 },
	{ "UInt8", RC_VALUE_UINT8 },
	{ "UInt16", RC_VALUE_UINT16 },
	{ "UInt32", RC_VALUE_UINT32 },
	{ "UInt64", RC_VALUE_UINT64 },
	{ "Float", RC_VALUE_FLOAT },
	{ "Double", RC_VALUE_DOUBLE },
	{ "ObjectIdentifier", RC_VALUE_POINTER },
	{ "OpaquePointer", RC_VALUE_POINTER },
	{ "UnsafePointer", RC_VALUE_POINTER },
	{ "UnsafeMutablePointer", RC_VALUE_POINTER },
	{ "UnsafeRawPointer", RC_VALUE_POINTER },
	{ "UnsafeMutableRawPointer", RC_VALUE_POINTER },
};

struct swift_fields swift_fields_of(const struct swift_heap *heap, uint64_t descriptor)
{
	uint64_t fields = swift_relative(heap, descriptor + DESCRIPTOR_FIELDS);
	uint32_t count = swift_u32(heap, fields + FIELD_COUNT);

	if (!fields || count > MAX_FIELDS)
		return (struct swift_fields){ 0 };
	return (struct swift_fields){ fields + FIELD_RECORDS, count };
}

uint64_t swift_field_record(struct swift_fields fields, uint32_t index)
{
	return fields.first + (uint64_t)RECORD_BYTES * index;
}

rc_text_id swift_field_name(struct swift_heap *heap, uint64_t record)
{
	SWIFT_AUTO_READER struct swift_reader reader;

	swift_heap_reader(heap, &reader);

	const char *name = swift_read_text(&reader, swift_relative(heap, record + RECORD_NAME),
					   SWIFT_MAX_IDENTIFIER);

	if (name && !strncmp(name, LAZY_PREFIX, strlen(LAZY_PREFIX)))
		name += strlen(LAZY_PREFIX);
	return rc_graph_intern(heap->graph, name);
}

struct swift_member swift_field(struct swift_heap *heap, struct swift_fields fields, uint32_t index,
				const struct swift_scope *scope)
{
	uint64_t record = swift_field_record(fields, index);
	struct swift_layout *type =
		swift_u32(heap, record) & RECORD_INDIRECT
			? heap->box
			: swift_resolve(heap, swift_relative(heap, record + RECORD_TYPE), scope);

	return (struct swift_member){
		.layout = swift_lay_out(heap, type),
		.name = swift_field_name(heap, record),
		.position = index,
	};
}

void swift_add_member(struct swift_layout *whole, struct swift_member member)
{
	if (!member.layout->refers && !member.layout->has_values)
		return;
	whole->refers |= member.layout->refers;
	whole->borrows |= swift_borrows(member.layout);
	whole->has_values |= member.layout->has_values;
	whole->height = rc_greater(whole->height, member.layout->height + 1);
	RC_PUSH(whole->members, whole->member_count, member);
}

/* A member may start in the padding at the end of the one before. */
static bool append(struct swift_layout *whole, struct swift_member member)
{
	const struct swift_layout *part = member.layout;

	if (part->form <= FORM_UNKNOWN)
		return false;
	member.offset = part->size ? rc_round_up(whole->size, part->alignment) : whole->size;
	whole->size = member.offset + part->size;
	whole->alignment = rc_greater(whole->alignment, part->alignment);
	if (part->invalid.count > whole->invalid.count) {
		whole->invalid = part->invalid;
		whole->invalid.offset += member.offset;
	}
	swift_add_member(whole, member);
	return whole->size <= SWIFT_MAX_VALUE_SIZE;
}

static enum swift_form lay_out_tuple(struct swift_heap *heap, struct swift_layout *type)
{
	RC_AUTO_FREE struct swift_member *elements = type->members;
	size_t count = type->member_count;

	type->members = NULL;
	type->member_count = 0;
	for (size_t i = 0; i < count; i++) {
		RC_AUTO_FREE char *position = rc_format("%zu", i);

		elements[i].layout = swift_lay_out(heap, elements[i].layout);
		if (!elements[i].name && count > 1)
			elements[i].name = rc_graph_intern(heap->graph, position);
		if (!append(type, elements[i]))
			return FORM_UNKNOWN;
	}
	return FORM_RECORD;
}

static const char *const data_types[] = { "Foundation*.Data", "Foundation*.Data.*", NULL };

static bool is_standard(const char *name)
{
	return !strncmp(name, STANDARD, strlen(STANDARD)) || strstr(name, "(extension in Swift)") ||
	       strstr(name, "Synchronization.") == name;
}

static enum swift_form standard_form(struct swift_layout *type, const char *name)
{
	if (strncmp(name, STANDARD, strlen(STANDARD)) != 0)
		return FORM_RECORD;
	name += strlen(STANDARD);
	if (!strcmp(name, "String") && type->size == STRING_SIZE) {
		type->has_values = true;
		return FORM_STRING;
	}
	if (!strcmp(name, "Unmanaged") && type->size == SWIFT_WORD)
		return FORM_UNMANAGED;
	for (size_t i = 0; i < RC_LENGTH(primitives); i++) {
		if (!strcmp(name, primitives[i].name) &&
		    type->size == rc_value_width(primitives[i].kind)) {
			type->value = primitives[i].kind;
			type->has_values = true;
			type->refers = strstr(name, "Pointer");
			return type->refers ? FORM_POINTER : FORM_PLAIN;
		}
	}
	return FORM_RECORD;
}

/* An atomic reference or pointer is stored as an integer, which would lead nowhere. */
static struct swift_layout *atomic_storage(struct swift_heap *heap, struct swift_layout *value)
{
	if (swift_lay_out(heap, value)->refers && value->size == SWIFT_WORD)
		return value;
	return swift_associated_type(heap, value, "AtomicRepresentation");
}

/* The same goes for swift-atomics, in such types as AtomicReferenceStorage. */
static bool hides_reference(const char *name)
{
	return strstr(name, "Atomic") &&
	       (strstr(name, "Reference") || strstr(name, "Unmanaged") || strstr(name, "Pointer"));
}

/* Raw-layout types have no fields, but the size and alignment of another type. */
static enum swift_form lay_out_raw(struct swift_heap *heap, struct swift_layout *type,
				   const char *name)
{
	struct swift_layout *like = heap->unknown;

	if (type->argument_count == 1 && !strcmp(name, "Synchronization._Cell"))
		like = type->arguments[0];
	if (type->argument_count == 1 && !strcmp(name, "Synchronization.Atomic"))
		like = atomic_storage(heap, type->arguments[0]);
	if (!append(type, (struct swift_member){ .layout = swift_lay_out(heap, like) }))
		return FORM_UNKNOWN;
	type->invalid = (struct swift_invalid){ 0 };
	return FORM_RECORD;
}

static enum swift_form lay_out_struct(struct swift_heap *heap, struct swift_layout *type,
				      const struct swift_scope *scope)
{
	struct swift_fields fields = swift_fields_of(heap, type->descriptor);
	const char *name = swift_catalog_name(heap, type->descriptor);

	if (!fields.first || swift_catalog_is_foreign(heap, type->descriptor))
		return FORM_UNKNOWN;
	if (!fields.count && strstr(name, "Synchronization.") == name)
		return lay_out_raw(heap, type, name);
	for (uint32_t i = 0; i < fields.count; i++) {
		struct swift_member member = swift_field(heap, fields, i, scope);

		/* An array is `items`, not `items._buffer._storage`. */
		if ((is_standard(name) || rc_matches_any(name, data_types)) &&
		    (fields.count == 1 || member.layout->refers))
			member.name = 0;
		if (!append(type, member))
			return FORM_UNKNOWN;
	}
	if (type->size == SWIFT_WORD && !strcmp(name, "Synchronization.AtomicLazyReference")) {
		type->refers = true;
		return FORM_REFERENCE;
	}
	if (!type->refers && type->size >= SWIFT_WORD && hides_reference(name)) {
		type->refers = true;
		return FORM_OPAQUE;
	}
	return standard_form(type, name);
}

static enum swift_form lay_out_nominal(struct swift_heap *heap, struct swift_layout *type)
{
	RC_AUTO_FREE struct swift_scope *scope = rc_calloc(1, sizeof(*scope));

	switch (SWIFT_CONTEXT_KIND(swift_u32(heap, type->descriptor))) {
	case SWIFT_CONTEXT_CLASS:
		type->size = type->alignment = SWIFT_WORD;
		type->invalid = swift_invalid_pointers(0);
		type->refers = true;
		return FORM_REFERENCE;
	case SWIFT_CONTEXT_STRUCT:
		swift_scope_of(heap, type, scope);
		return lay_out_struct(heap, type, scope);
	case SWIFT_CONTEXT_ENUM:
		swift_scope_of(heap, type, scope);
		return swift_lay_out_enum(heap, type, scope);
	default:
		return FORM_UNKNOWN;
	}
}

/* A weak or unowned reference has a strong one's size, witness tables included. */
static enum swift_form lay_out_non_owning(struct swift_heap *heap, struct swift_layout *type)
{
	const struct swift_layout *strong = swift_lay_out(heap, type->arguments[0]);

	type->size =
		strong->form > FORM_UNKNOWN ? rc_greater(strong->size, SWIFT_WORD) : SWIFT_WORD;
	type->alignment = SWIFT_WORD;
	type->refers = true;
	if (type->strength != RC_EDGE_WEAK) {
		type->invalid = swift_invalid_pointers(0);
		type->invalid.first += type->optional;
		type->invalid.count -= type->optional;
	} else if (type->size > SWIFT_WORD) {
		type->invalid = (struct swift_invalid){ .count = SWIFT_MAX_INVALID_COUNT,
							.width = 4,
							.marked = true };
	}
	return FORM_REFERENCE;
}

static enum swift_form lay_out_fixed_array(struct swift_heap *heap, struct swift_layout *type)
{
	struct swift_layout *element = swift_lay_out(heap, type->arguments[1]);

	type->number = type->arguments[0]->number;
	if (!type->number || type->number > SWIFT_MAX_VALUE_SIZE / swift_stride(element) ||
	    !append(type, (struct swift_member){ .layout = element }))
		return FORM_UNKNOWN;
	type->size = type->number * swift_stride(element);
	type->has_values = false;
	return FORM_REPEATED;
}

static enum swift_form compute(struct swift_heap *heap, struct swift_layout *type,
			       enum swift_form origin)
{
	switch (origin) {
	case FORM_NOMINAL:
		return lay_out_nominal(heap, type);
	case FORM_TUPLE:
		return lay_out_tuple(heap, type);
	case FORM_NON_OWNING:
		return lay_out_non_owning(heap, type);
	default:
		return lay_out_fixed_array(heap, type);
	}
}

/* What the runtime or the compiler says of the type, without its fields. */
static bool find_reported_layout(struct swift_heap *heap, const struct swift_layout *type,
				 struct swift_witnesses *reported)
{
	if (type->metadata)
		return swift_read_witnesses(heap, type->metadata, reported);

	const struct swift_record *record =
		type->descriptor ? swift_catalog_record(heap, type->descriptor) : NULL;

	if (record)
		*reported = (struct swift_witnesses){
			.size = record->size,
			.alignment = record->alignment,
			.invalid_count = record->invalid_count,
			.refers = !swift_catalog_is_foreign(heap, type->descriptor),
		};
	return record;
}

static void check(struct swift_heap *heap, struct swift_layout *type)
{
	struct swift_witnesses reported;

	if (!find_reported_layout(heap, type, &reported))
		return;
	type->alignment = reported.alignment;
	if (type->form != FORM_UNKNOWN && type->size == reported.size &&
	    type->invalid.count == reported.invalid_count)
		return;
	type->size = reported.size;
	type->refers = reported.refers && reported.size >= SWIFT_WORD;
	type->form = type->refers ? FORM_OPAQUE : FORM_PLAIN;
	type->has_values = false;
	type->value = 0;
	type->cases = (struct swift_fields){ 0 };
	type->invalid = (struct swift_invalid){ .count = reported.invalid_count };
}

struct swift_layout *swift_lay_out(struct swift_heap *heap, struct swift_layout *type)
{
	enum swift_form origin = type->form;

	if (origin > FORM_BUSY)
		return type;
	if (origin == FORM_BUSY || heap->depth >= SWIFT_MAX_NESTING)
		return heap->unknown;
	type->form = FORM_BUSY;
	heap->depth++;
	type->form = compute(heap, type, origin);
	heap->depth--;
	if (type->height > SWIFT_MAX_NESTING)
		type->form = FORM_UNKNOWN;
	check(heap, type);
	return type;
}
