/* What the objects of one type have in common, from their metadata. */
#include <string.h>

#include "runtime/swift/heap/state.h"

#define CLASS_SUPERCLASS 8
#define CLASS_INSTANCE_SIZE 24
#define DESCRIPTOR_FIELD_COUNT 36
#define DESCRIPTOR_FIELD_OFFSETS 40
#define DESCRIPTOR_IS_ACTOR (1U << 23)
#define ERROR_TYPE 16
#define ERROR_VALUE 32

static const struct {
	const char *name;
	enum rc_object_kind kind;
	size_t arguments;
} storages[] = {
	{ "Swift._ContiguousArrayStorage", RC_OBJECT_ARRAY, 1 },
	{ "Swift._DictionaryStorage", RC_OBJECT_DICTIONARY, 2 },
	{ "Swift._SetStorage", RC_OBJECT_SET, 1 },
	{ "Swift.__StringStorage", RC_OBJECT_STRING, 0 },
};

static bool is_class(const struct swift_heap *heap, uint64_t metadata)
{
	uint64_t descriptor = swift_word(heap, metadata + SWIFT_CLASS_DESCRIPTOR);
	uint32_t size = swift_u32(heap, metadata + CLASS_INSTANCE_SIZE);

	return size >= SWIFT_OBJECT_HEADER && size <= SWIFT_MAX_VALUE_SIZE &&
	       rc_space_module_at(heap->space, descriptor, 0) &&
	       SWIFT_CONTEXT_KIND(swift_u32(heap, descriptor)) == SWIFT_CONTEXT_CLASS;
}

/* Most candidates are not metadata, so the cheapest tests come first. */
static bool is_object_metadata(const struct swift_heap *heap, uint64_t metadata)
{
	if (metadata % SWIFT_WORD ||
	    (metadata - heap->modules.start >= heap->modules.end - heap->modules.start &&
	     !rc_space_at(heap->space, metadata, SWIFT_WORD)))
		return false;

	uint64_t kind = swift_word(heap, metadata);

	return (kind == SWIFT_CLASS || kind == SWIFT_CLOSURE_CONTEXT ||
		(kind >= SWIFT_GENERIC_BOX && kind <= SWIFT_TASK)) &&
	       swift_is_code(heap, swift_word(heap, metadata + SWIFT_METADATA_DESTROY)) &&
	       (kind != SWIFT_CLASS || is_class(heap, metadata));
}

/* A field whose type is unknown or does not fit becomes opaque, up to the next field. */
static void place_field(struct swift_heap *heap, struct swift_layout *body,
			struct swift_member field, uint64_t start, uint64_t end)
{
	const struct swift_layout *type = field.layout;

	if (start < SWIFT_OBJECT_HEADER || start >= end || end > body->size)
		return;
	if (type->form <= FORM_UNKNOWN || type->size > end - start || start % type->alignment) {
		start = rc_lesser(rc_round_up(start, SWIFT_WORD), end);
		field.layout =
			swift_sized(heap, FORM_OPAQUE, end - start, 1, (struct swift_invalid){ 0 });
	}
	field.offset = start;
	swift_add_member(body, field);
}

/* The fields that one class of the chain declares. */
static void add_fields(struct swift_heap *heap, struct swift_shape *shape,
		       const struct swift_layout *class, uint64_t metadata)
{
	uint64_t descriptor = class->descriptor;
	struct swift_fields fields = swift_fields_of(heap, descriptor);
	uint32_t count = swift_u32(heap, descriptor + DESCRIPTOR_FIELD_COUNT);
	uint64_t offsets =
		metadata +
		SWIFT_WORD * (uint64_t)swift_u32(heap, descriptor + DESCRIPTOR_FIELD_OFFSETS);
	RC_AUTO_FREE struct swift_scope *scope = rc_calloc(1, sizeof(*scope));
	uint64_t next = 0;

	if (swift_u32(heap, descriptor) & SWIFT_CLASS_RESILIENT_SUPERCLASS)
		offsets += swift_class_members(heap, descriptor);
	shape->undescribed |= count != fields.count;
	swift_scope_of(heap, class, scope);
	for (uint32_t i = 0; i < fields.count && !shape->undescribed; i++) {
		struct swift_member field = swift_field(heap, fields, i, scope);
		uint64_t start = swift_word(heap, offsets + SWIFT_WORD * i);

		/* A field of no size may say that it is at 0, or where the next one is. */
		for (next = rc_greater(next, i + 1);
		     next < count &&
		     swift_word(heap, offsets + SWIFT_WORD * next) < SWIFT_OBJECT_HEADER;)
			next++;
		place_field(heap, shape->body, field, start,
			    next < count ? swift_word(heap, offsets + SWIFT_WORD * next)
					 : shape->body->size);
	}
}

static void find_tail(struct swift_heap *heap, struct swift_shape *shape,
		      const struct swift_layout *class)
{
	const char *name = swift_catalog_name(heap, class->descriptor);

	/* Only its own code knows which of a managed buffer's elements are in use. */
	if (!strcmp(name, "Swift.ManagedBuffer") && class->argument_count == 2) {
		shape->element = swift_lay_out(heap, class->arguments[1]);
		shape->opaque_tail = shape->element->refers || shape->element->form <= FORM_UNKNOWN;
	}
	/* A key path ends with its components, and these with the arguments of subscripts. */
	shape->opaque_tail |= !strcmp(name, "Swift.AnyKeyPath");
	for (size_t i = 0; i < RC_LENGTH(storages); i++) {
		if (strcmp(name, storages[i].name) != 0 ||
		    class->argument_count != storages[i].arguments)
			continue;
		shape->kind = storages[i].kind;
		if (class->argument_count > 0)
			shape->element = swift_lay_out(heap, class->arguments[0]);
		if (class->argument_count > 1)
			shape->value = swift_lay_out(heap, class->arguments[1]);
	}
}

static enum swift_family family_of(const char *name)
{
	static const char *const core_foundation[] = { "Foundation._NSCF*", "Foundation.__NSCF*",
						       NULL };

	if (rc_matches_any(name, core_foundation))
		return FAMILY_CORE_FOUNDATION;
	if (!strcmp(name, "Foundation.Timer"))
		return FAMILY_TIMER;
	return strcmp(name, "XCTest.XCTestRun") ? FAMILY_NONE : FAMILY_TEST_RUN;
}

/* CoreFoundation gives its C structures classes whose declared fields are not there. */
static void make_opaque(struct swift_shape *shape)
{
	shape->body->member_count = 0;
	shape->body->size = SWIFT_OBJECT_HEADER;
	shape->undescribed = false;
	shape->opaque_tail = true;
}

/* Copies the superclass's fields and adds its own. Returns the superclass's type in the graph. */
static uint32_t shape_class(struct swift_heap *heap, struct swift_shape *shape, uint64_t metadata)
{
	uint64_t descriptor = swift_word(heap, metadata + SWIFT_CLASS_DESCRIPTOR);
	uint64_t above = swift_word(heap, metadata + CLASS_SUPERCLASS);
	const struct swift_layout *class = swift_class_in(heap, metadata, descriptor);
	const struct swift_shape *superclass =
		above && !swift_word(heap, above) ? swift_shape_of(heap, above, 0) : NULL;

	shape->kind = swift_u32(heap, descriptor) & DESCRIPTOR_IS_ACTOR ? RC_OBJECT_ACTOR
									: RC_OBJECT_INSTANCE;
	shape->body->size = swift_u32(heap, metadata + CLASS_INSTANCE_SIZE);
	if (superclass && superclass->body->size <= shape->body->size) {
		shape->undescribed = superclass->undescribed;
		shape->family = superclass->family;
		shape->element = superclass->element;
		shape->opaque_tail = superclass->opaque_tail;
		for (size_t i = 0; i < superclass->body->member_count; i++)
			swift_add_member(shape->body, superclass->body->members[i]);
	}
	shape->family = shape->family ?: family_of(swift_catalog_name(heap, descriptor));
	find_tail(heap, shape, class);
	add_fields(heap, shape, class, metadata);
	if (shape->family == FAMILY_CORE_FOUNDATION)
		make_opaque(shape);
	return superclass ? superclass->type : RC_NONE;
}

static void shape_box(struct swift_heap *heap, struct swift_shape *shape, uint64_t type_metadata,
		      uint64_t header)
{
	struct swift_layout *type =
		swift_lay_out(heap, swift_type_of_metadata(heap, type_metadata));
	uint64_t offset = rc_round_up(header, type->alignment);

	shape->body->size = offset;
	if (type->form <= FORM_UNKNOWN)
		return;
	shape->body->size += type->size;
	swift_add_member(
		shape->body,
		(struct swift_member){ type, offset, rc_graph_intern(heap->graph, "value"), 0 });
}

static void add_type(struct swift_heap *heap, struct swift_shape *shape,
		     const struct rc_type_key *key, uint32_t superclass)
{
	struct rc_graph *graph = heap->graph;
	struct rc_type_name name = { 0 };

	heap->naming.effort += RC_NAMING_EFFORT(1) - RC_NAMING_EFFORT(0);
	rc_swift_name_type(&heap->memory, key, &heap->naming, &name);

	struct rc_graph_type type = {
		.runtime = rc_graph_intern(graph, rc_swift_ops.name),
		.name = rc_graph_intern(graph, name.name ?: "<unknown>"),
		.module = rc_graph_intern(graph, name.module),
		.superclass = superclass,
		.kind = shape->kind,
	};

	if (shape->kind == RC_OBJECT_INSTANCE || shape->kind == RC_OBJECT_ACTOR)
		type.instance_size = shape->body->size;
	swift_locate_type(heap, key, &type);
	shape->type = rc_graph_add_type(graph, type);
	free(name.name);
	free(name.module);
}

static struct swift_shape *make_shape(struct swift_heap *heap, const struct rc_type_key *key)
{
	struct swift_layout *body = swift_new_layout(heap, FORM_RECORD, 0);
	uint32_t superclass = RC_NONE;

	if (!body)
		return NULL;

	struct swift_shape *shape = rc_calloc(1, sizeof(*shape));

	*shape = (struct swift_shape){ .body = body, .next = heap->shapes };
	heap->shapes = shape;
	body->size = SWIFT_OBJECT_HEADER;
	switch (swift_word(heap, key->type)) {
	case SWIFT_CLASS:
		superclass = shape_class(heap, shape, key->type);
		break;
	case SWIFT_CLOSURE_CONTEXT:
		shape->kind = RC_OBJECT_CLOSURE;
		shape->captures = swift_read_captures(heap, key->type);
		break;
	case SWIFT_GENERIC_BOX:
		shape->kind = RC_OBJECT_BOX;
		shape_box(heap, shape, swift_word(heap, key->type + SWIFT_BOX_TYPE),
			  SWIFT_OBJECT_HEADER);
		break;
	case SWIFT_ERROR:
		shape->kind = RC_OBJECT_ERROR;
		shape_box(heap, shape, key->detail, ERROR_VALUE);
		break;
	default:
		shape->kind = RC_OBJECT_TASK;
	}
	add_type(heap, shape, key, superclass);
	if (shape->kind == RC_OBJECT_DICTIONARY && !rc_graph_takes_keys(heap->graph))
		shape->value_plan = swift_make_plan(heap, shape->value);
	if (shape->kind >= RC_OBJECT_ARRAY && shape->kind <= RC_OBJECT_SET)
		shape->plan = swift_make_plan(heap, shape->element);
	else if (shape->kind <= RC_OBJECT_ACTOR && !shape->undescribed && !shape->opaque_tail &&
		 !shape->family)
		shape->plan = swift_make_plan(heap, body);
	return shape;
}

static size_t place_in_cache(uint64_t metadata)
{
	return metadata / SWIFT_WORD % SWIFT_CACHED_SHAPES;
}

static const struct swift_shape *cached_shape(struct swift_heap *heap, uint64_t handle,
					      struct rc_type_key key)
{
	uint64_t known;

	if (rc_words_get(&heap->shapes_by_metadata, handle, &known))
		return (const struct swift_shape *)known;
	if (heap->depth >= SWIFT_MAX_NESTING ||
	    heap->shapes_by_metadata.count >= SWIFT_MAX_SHAPES ||
	    !is_object_metadata(heap, key.type))
		return NULL;
	/* Ends the recursion if corrupt data makes a class its own superclass. */
	rc_words_put(&heap->shapes_by_metadata, handle, 0);
	heap->depth++;

	const struct swift_shape *shape = make_shape(heap, &key);

	heap->depth--;
	rc_words_put(&heap->shapes_by_metadata, handle, (uint64_t)shape);
	if (handle % SWIFT_WORD == 0)
		heap->shape_cache[place_in_cache(handle)] =
			(struct swift_cached_shape){ handle, shape };
	return shape;
}

const struct swift_shape *swift_known_shape(const struct swift_heap *heap, uint64_t metadata)
{
	const struct swift_cached_shape *cached = &heap->shape_cache[place_in_cache(metadata)];
	uint64_t known = 0;

	if (cached->metadata == metadata)
		return cached->shape;
	if (metadata % SWIFT_WORD == 0)
		rc_words_get(&heap->shapes_by_metadata, metadata, &known);
	return (const struct swift_shape *)known;
}

const struct swift_shape *swift_shape_of(struct swift_heap *heap, uint64_t metadata,
					 uint64_t object)
{
	const struct swift_shape *shape =
		metadata % SWIFT_WORD
			? NULL
			: cached_shape(heap, metadata, (struct rc_type_key){ .type = metadata });

	if (!shape || shape->kind != RC_OBJECT_ERROR)
		return shape;

	/* All errors share their metadata, so cache them by the payload type, with bit 0 set. */
	uint64_t payload = swift_word(heap, object + ERROR_TYPE);

	if (swift_type_of_metadata(heap, payload) == heap->unknown)
		return shape;
	return cached_shape(heap, payload | 1,
			    (struct rc_type_key){ .type = metadata, .detail = payload });
}

const struct swift_member *swift_field_named(const struct swift_heap *heap,
					     const struct swift_shape *shape, const char *name)
{
	for (size_t i = 0; i < shape->body->member_count; i++)
		if (!strcmp(rc_graph_text(heap->graph, shape->body->members[i].name), name))
			return &shape->body->members[i];
	return NULL;
}

void swift_shapes_destroy(struct swift_heap *heap)
{
	for (struct swift_shape *shape; (shape = heap->shapes);) {
		heap->shapes = shape->next;
		free(shape->captures);
		free(shape->plan.steps);
		free(shape->value_plan.steps);
		free(shape);
	}
}
