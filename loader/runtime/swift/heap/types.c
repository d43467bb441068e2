/* Making types, and those that the runtime has metadata for. */
#include <string.h>

#include "runtime/swift/heap/state.h"

/* In a value witness table. */
#define WITNESS_SIZE 64
#define WITNESS_FLAGS 80
#define WITNESS_INVALID_COUNT 84
#define WITNESS_ALIGNMENT_MASK 0xff
#define WITNESS_NOT_PLAIN (1U << 16)
#define WITNESS_NOT_INLINE (1U << 17)

#define EXISTENTIAL_SPECIAL(flags) ((flags) >> 24 & 0x3f)

struct swift_layout *swift_new_layout(struct swift_heap *heap, enum swift_form form,
				      size_t argument_count)
{
	if (heap->layout_count >= SWIFT_MAX_LAYOUTS)
		return NULL;

	struct swift_layout *type = rc_calloc(1, sizeof(*type) + argument_count * sizeof(void *));

	type->form = form;
	type->alignment = 1;
	type->argument_count = argument_count;
	type->next = heap->layouts;
	heap->layouts = type;
	heap->layout_count++;
	return type;
}

struct swift_layout *swift_sized(struct swift_heap *heap, enum swift_form form, uint32_t size,
				 uint32_t alignment, struct swift_invalid invalid)
{
	struct swift_layout *type = swift_new_layout(heap, form, 0);

	if (!type)
		return heap->unknown;
	type->size = size;
	type->alignment = alignment;
	type->invalid = invalid;
	type->refers = form != FORM_PLAIN && size >= SWIFT_WORD;
	type->has_values = form == FORM_EXISTENTIAL;
	return type;
}

void swift_types_init(struct swift_heap *heap)
{
	heap->unknown = swift_new_layout(heap, FORM_UNKNOWN, 0);
	heap->reference = swift_sized(heap, FORM_REFERENCE, SWIFT_WORD, SWIFT_WORD,
				      swift_invalid_pointers(0));
	heap->box = swift_sized(heap, FORM_REFERENCE, SWIFT_WORD, SWIFT_WORD,
				swift_invalid_pointers(0));
}

void swift_types_destroy(struct swift_heap *heap)
{
	HASH_CLEAR(hh, heap->instances);
	for (struct swift_layout *type; (type = heap->layouts);) {
		heap->layouts = type->next;
		free(type->members);
		free(type->tag);
		free(type);
	}
}

struct swift_layout *swift_instance(struct swift_heap *heap, uint64_t descriptor,
				    struct swift_layout *const *arguments, size_t count)
{
	uint64_t key[1 + SWIFT_MAX_BINDINGS] = { descriptor };
	size_t size = (1 + count) * sizeof(*key);
	struct swift_layout *type;

	for (size_t i = 0; i < count; i++)
		key[1 + i] = (uint64_t)arguments[i];
	HASH_FIND(hh, heap->instances, key, size, type);
	if (type)
		return type;
	type = swift_new_layout(heap, FORM_NOMINAL, count);
	if (!type)
		return heap->unknown;
	type->descriptor = descriptor;
	for (size_t i = 0; i < count; i++)
		type->arguments[i] = arguments[i];
	HASH_ADD_KEYPTR(hh, heap->instances,
			(char *)type + offsetof(struct swift_layout, descriptor), size, type);
	return type;
}

bool swift_read_witnesses(const struct swift_heap *heap, uint64_t metadata,
			  struct swift_witnesses *witnesses)
{
	uint64_t table = swift_word(heap, metadata + SWIFT_WITNESSES);
	uint32_t flags = swift_u32(heap, table + WITNESS_FLAGS);

	*witnesses = (struct swift_witnesses){
		.size = swift_word(heap, table + WITNESS_SIZE),
		.alignment = (flags & WITNESS_ALIGNMENT_MASK) + 1,
		.invalid_count = swift_u32(heap, table + WITNESS_INVALID_COUNT),
		.refers = flags & WITNESS_NOT_PLAIN,
		.boxed = flags & WITNESS_NOT_INLINE,
	};
	return witnesses->size <= SWIFT_MAX_VALUE_SIZE &&
	       __builtin_popcount(witnesses->alignment) == 1 &&
	       swift_is_code(heap, swift_word(heap, table));
}

uint64_t swift_class_members(struct swift_heap *heap, uint64_t descriptor)
{
	SWIFT_AUTO_READER struct swift_reader reader;

	swift_heap_reader(heap, &reader);
	return swift_arguments_address(&reader, 0, descriptor);
}

struct swift_layout *swift_integer(struct swift_heap *heap, uint64_t number)
{
	struct swift_layout *type = swift_new_layout(heap, FORM_UNKNOWN, 0);

	if (type)
		type->number = number;
	return type ?: heap->unknown;
}

/* Packs are left unknown, and with them the arguments whose places depend on theirs. */
static struct swift_layout *with_arguments(struct swift_heap *heap, uint64_t descriptor,
					   uint64_t slot)
{
	SWIFT_AUTO_READER struct swift_reader reader;
	struct swift_layout *arguments[SWIFT_MAX_BINDINGS];

	swift_heap_reader(heap, &reader);

	uint64_t generics = swift_context_generics(&reader, descriptor);
	size_t count = swift_parameter_count(&reader, descriptor);

	if (count > SWIFT_MAX_BINDINGS ||
	    (count &&
	     (swift_read(&reader, generics + SWIFT_GENERICS_FLAGS, 2) & SWIFT_GENERICS_HAVE_PACKS)))
		count = 0;
	for (size_t i = 0; i < count; i++) {
		uint64_t parameter =
			swift_read(&reader, generics + SWIFT_GENERICS_PARAMETERS + i, 1);

		arguments[i] = heap->unknown;
		if (!(parameter & SWIFT_PARAMETER_HAS_ARGUMENT))
			continue;
		arguments[i] = SWIFT_PARAMETER_KIND(parameter) == SWIFT_PARAMETER_INTEGER
				       ? swift_integer(heap, swift_word(heap, slot))
				       : swift_type_of_metadata(heap, swift_word(heap, slot));
		slot += SWIFT_WORD;
	}
	return swift_instance(heap, descriptor, arguments, count);
}

struct swift_layout *swift_class_in(struct swift_heap *heap, uint64_t metadata, uint64_t descriptor)
{
	return with_arguments(heap, descriptor, metadata + swift_class_members(heap, descriptor));
}

/* Makes a separate layout, since types with unknown arguments can share a key. */
static struct swift_layout *value_type(struct swift_heap *heap, uint64_t metadata)
{
	const struct swift_layout *named =
		with_arguments(heap, swift_word(heap, metadata + SWIFT_VALUE_DESCRIPTOR),
			       metadata + SWIFT_VALUE_ARGUMENTS);
	struct swift_layout *type = swift_new_layout(heap, FORM_NOMINAL, named->argument_count);

	if (!type)
		return heap->unknown;
	type->metadata = metadata;
	type->descriptor = named->descriptor;
	memcpy(type->arguments, named->arguments, named->argument_count * sizeof(void *));
	return type;
}

static struct swift_layout *tuple_type(struct swift_heap *heap, uint64_t metadata)
{
	uint64_t count = swift_word(heap, metadata + SWIFT_TUPLE_COUNT);
	struct swift_layout *type =
		count <= SWIFT_MAX_MEMBERS ? swift_new_layout(heap, FORM_TUPLE, 0) : NULL;
	SWIFT_AUTO_READER struct swift_reader reader;

	swift_heap_reader(heap, &reader);
	if (!type)
		return heap->unknown;

	/* Each label, empty or not, ends in a space. */
	char *labels = (char *)swift_read_text(
		&reader, swift_word(heap, metadata + SWIFT_TUPLE_LABELS), SWIFT_MAX_NAME);

	type->metadata = metadata;
	for (uint64_t i = 0; i < count; i++) {
		uint64_t element = swift_word(heap, metadata + SWIFT_TUPLE_ELEMENTS + 16 * i);
		struct swift_member member = {
			.layout = swift_type_of_metadata(heap, element),
			.name = rc_graph_intern(heap->graph, strsep(&labels, " ")),
		};

		RC_PUSH(type->members, type->member_count, member);
	}
	return type;
}

static enum swift_form existential_form(const struct swift_heap *heap, uint64_t metadata,
					uint64_t kind)
{
	if (kind == SWIFT_EXISTENTIAL) {
		uint32_t flags = swift_u32(heap, metadata + SWIFT_EXISTENTIAL_FLAGS);

		/* The only special one is Error, which is a reference to a box. */
		return (flags & SWIFT_EXISTENTIAL_ANY_TYPE) && !EXISTENTIAL_SPECIAL(flags)
			       ? FORM_EXISTENTIAL
			       : FORM_REFERENCE;
	}

	uint32_t shape = SWIFT_SHAPE_KIND(
		swift_u32(heap, swift_word(heap, metadata + SWIFT_EXTENDED_SHAPE)));

	return !shape			    ? FORM_EXISTENTIAL
	       : shape == SWIFT_SHAPE_CLASS ? FORM_REFERENCE
					    : FORM_OPAQUE;
}

/* The types that have no fields. */
static struct swift_layout *primitive_type(struct swift_heap *heap, uint64_t metadata,
					   uint64_t kind, const struct swift_witnesses *witnesses)
{
	enum swift_form form = witnesses->refers ? FORM_OPAQUE : FORM_PLAIN;
	struct swift_invalid invalid = { .count = witnesses->invalid_count };
	uint64_t least = SWIFT_WORD;

	if (form == FORM_OPAQUE &&
	    (kind == SWIFT_EXISTENTIAL || kind == SWIFT_EXTENDED_EXISTENTIAL))
		form = existential_form(heap, metadata, kind);
	else if (form == FORM_OPAQUE && witnesses->size == SWIFT_WORD)
		form = FORM_REFERENCE;
	else if (form == FORM_OPAQUE && kind == SWIFT_FUNCTION)
		form = FORM_CLOSURE;
	if (form == FORM_EXISTENTIAL)
		invalid.offset = SWIFT_EXISTENTIAL_BUFFER;
	least += form == FORM_CLOSURE ? SWIFT_WORD : invalid.offset;
	if (witnesses->size < least)
		return swift_sized(heap, FORM_PLAIN, witnesses->size, witnesses->alignment,
				   (struct swift_invalid){ .count = invalid.count });
	if (form != FORM_OPAQUE)
		invalid.width = SWIFT_WORD;
	return swift_sized(heap, form, witnesses->size, witnesses->alignment, invalid);
}

static struct swift_layout *read_type(struct swift_heap *heap, uint64_t metadata,
				      const struct swift_witnesses *witnesses)
{
	uint64_t kind = swift_word(heap, metadata);

	switch (kind) {
	case SWIFT_CLASS:
		return swift_class_in(heap, metadata,
				      swift_word(heap, metadata + SWIFT_CLASS_DESCRIPTOR));
	case SWIFT_STRUCT:
	case SWIFT_ENUM:
	case SWIFT_OPTIONAL:
		return value_type(heap, metadata);
	case SWIFT_TUPLE:
		return tuple_type(heap, metadata);
	case SWIFT_FIXED_ARRAY:
		return swift_sized(heap, witnesses->refers ? FORM_OPAQUE : FORM_PLAIN,
				   witnesses->size, witnesses->alignment,
				   (struct swift_invalid){ .count = witnesses->invalid_count });
	default:
		return primitive_type(heap, metadata, kind, witnesses);
	}
}

struct swift_layout *swift_type_of_metadata(struct swift_heap *heap, uint64_t metadata)
{
	struct swift_witnesses witnesses;
	uint64_t known;

	if (rc_words_get(&heap->layouts_by_metadata, metadata, &known))
		return (struct swift_layout *)known;
	if (metadata % SWIFT_WORD || heap->depth >= SWIFT_MAX_NESTING ||
	    heap->layouts_by_metadata.count >= SWIFT_MAX_LAYOUTS ||
	    !swift_read_witnesses(heap, metadata, &witnesses))
		return heap->unknown;
	/* Ends the recursion if corrupt data makes a type its own argument. */
	rc_words_put(&heap->layouts_by_metadata, metadata, (uint64_t)heap->unknown);
	heap->depth++;

	struct swift_layout *type = read_type(heap, metadata, &witnesses);

	heap->depth--;
	rc_words_put(&heap->layouts_by_metadata, metadata, (uint64_t)type);
	return type;
}
