/* Types from the mangled names that reflection metadata has for fields and captures. */
#include <string.h>

#include "runtime/swift/heap/state.h"

#define SHAPE_REQUIRED_ARGUMENTS 12
#define SHAPE_GIVEN_ARGUMENTS 20
#define ACCESSOR_REFERENCE 9
#define ACCESSOR_SYMBOL "get_type_metadata "
#define ACTOR_STORAGE 96
#define MAX_ALIGNMENT 16

static const struct swift_invalid none_invalid;

static struct swift_layout *resolve(struct swift_heap *heap, const struct swift_node *node,
				    const struct swift_scope *scope);

static struct swift_layout *words(struct swift_heap *heap, enum swift_form form, size_t count)
{
	return swift_sized(
		heap, form, count * SWIFT_WORD, SWIFT_WORD,
		swift_invalid_pointers(form == FORM_EXISTENTIAL ? SWIFT_EXISTENTIAL_BUFFER : 0));
}

static struct swift_layout *resolve_nominal(struct swift_heap *heap, const struct swift_node *node,
					    const struct swift_scope *scope)
{
	bool bound = node->kind == SWIFT_NODE_BOUND_GENERIC;
	uint64_t descriptor = swift_catalog_descriptor(heap, node);
	struct swift_layout *arguments[SWIFT_MAX_BINDINGS];
	size_t count = bound ? node->children[1]->count : 0;

	if (!descriptor) {
		const struct swift_record *record = swift_catalog_named_record(heap, node);

		if ((bound ? node->children[0] : node)->letter == 'C')
			return heap->reference;
		return record ? swift_sized(
					heap, FORM_PLAIN, record->size, record->alignment,
					(struct swift_invalid){ .count = record->invalid_count })
			      : heap->unknown;
	}
	if (count > SWIFT_MAX_BINDINGS)
		count = 0;
	for (size_t i = 0; i < count; i++)
		arguments[i] = resolve(heap, node->children[1]->children[i], scope);
	return swift_instance(heap, descriptor, arguments, count);
}

static struct swift_layout *resolve_parameter(struct swift_heap *heap,
					      const struct swift_node *node,
					      const struct swift_scope *scope)
{
	for (size_t i = 0; i < scope->count; i++)
		if (scope->bindings[i].depth == node->depth &&
		    scope->bindings[i].index == node->number)
			return scope->bindings[i].type;
	return heap->unknown;
}

struct swift_layout *swift_associated_type(struct swift_heap *heap, const struct swift_layout *base,
					   const char *name)
{
	uint64_t mangled = base->descriptor && name
				   ? swift_catalog_associated(heap, base->descriptor, name)
				   : 0;
	RC_AUTO_FREE struct swift_scope *scope = rc_calloc(1, sizeof(*scope));

	swift_scope_of(heap, base, scope);
	return swift_resolve(heap, mangled, scope);
}

static struct swift_layout *resolve_tuple(struct swift_heap *heap, const struct swift_node *node,
					  const struct swift_scope *scope)
{
	struct swift_layout *type = swift_new_layout(heap, FORM_TUPLE, 0);

	for (size_t i = 0; type && i < node->count; i++) {
		struct swift_member member = {
			.layout = resolve(heap, node->children[i]->children[0], scope),
			.name = rc_graph_intern(heap->graph, node->children[i]->text),
		};

		RC_PUSH(type->members, type->member_count, member);
	}
	return type ?: heap->unknown;
}

struct protocols {
	size_t tables;
	bool class_bound;
	bool only_error;
	bool known;
};

/* Marker protocols exist only at compile time, and have no descriptor or witness table. */
static bool is_marker(const struct swift_node *protocol)
{
	static const char *const markers[] = { "Sendable", "SendableMetatype", "Copyable",
					       "Escapable", "BitwiseCopyable" };

	for (size_t i = 0; protocol->text && i < RC_LENGTH(markers); i++)
		if (!strcmp(protocol->text, markers[i]))
			return true;
	return false;
}

static struct protocols read_protocols(struct swift_heap *heap, const struct swift_node *node)
{
	struct protocols found = { 0 };

	while (node->kind == SWIFT_NODE_CONSTRAINED_EXISTENTIAL ||
	       node->kind == SWIFT_NODE_METATYPE || node->kind == SWIFT_NODE_EXISTENTIAL_METATYPE)
		node = node->children[0];
	if (node->kind != SWIFT_NODE_EXISTENTIAL)
		return found;
	found.known = true;
	found.class_bound = node->letter == 'l' || (node->count > 1 && node->children[1]);
	for (size_t i = 0; i < node->children[0]->count; i++) {
		const struct swift_node *protocol = node->children[0]->children[i];
		uint64_t descriptor = swift_catalog_descriptor(heap, protocol);

		if (!descriptor) {
			found.known &= is_marker(protocol);
			continue;
		}
		found.class_bound |=
			!(swift_u32(heap, descriptor) & SWIFT_PROTOCOL_NOT_CLASS_BOUND);
		found.only_error = !found.tables++ && !found.class_bound &&
				   !strcmp(swift_catalog_name(heap, descriptor), "Swift.Error");
	}
	return found;
}

static struct swift_layout *resolve_existential(struct swift_heap *heap,
						const struct swift_node *node)
{
	struct protocols protocols = read_protocols(heap, node);

	if (!protocols.known)
		return heap->unknown;
	if (node->kind == SWIFT_NODE_EXISTENTIAL_METATYPE)
		return words(heap, FORM_PLAIN, 1 + protocols.tables);
	if (protocols.only_error)
		return heap->reference;
	return protocols.class_bound ? words(heap, FORM_REFERENCE, 1 + protocols.tables)
				     : words(heap, FORM_EXISTENTIAL, 4 + protocols.tables);
}

/* As in `any Collection<Int>`. It holds the type and the tables that its shape leaves open. */
static struct swift_layout *resolve_shaped(struct swift_heap *heap, uint64_t shape)
{
	uint32_t flags = swift_u32(heap, shape);
	uint64_t required = rc_space_number(heap->space, shape + SHAPE_REQUIRED_ARGUMENTS, 2);
	uint64_t given = flags & SWIFT_SHAPE_HAS_PARAMETERS
				 ? rc_space_number(heap->space, shape + SHAPE_GIVEN_ARGUMENTS, 2)
				 : 0;

	if (required <= given || SWIFT_SHAPE_KIND(flags) > SWIFT_SHAPE_CLASS)
		return heap->unknown;
	return SWIFT_SHAPE_KIND(flags) == SWIFT_SHAPE_CLASS
		       ? words(heap, FORM_REFERENCE, required - given)
		       : words(heap, FORM_EXISTENTIAL, 3 + required - given);
}

static struct swift_layout *with_parts(struct swift_heap *heap, enum swift_form form,
				       const struct swift_node *node,
				       const struct swift_scope *scope)
{
	struct swift_layout *type = swift_new_layout(heap, form, node->count);

	if (!type)
		return NULL;
	for (size_t i = 0; i < node->count; i++)
		type->arguments[i] = resolve(heap, node->children[i], scope);
	return type;
}

static struct swift_layout *resolve_non_owning(struct swift_heap *heap,
					       const struct swift_node *node,
					       const struct swift_scope *scope)
{
	struct swift_layout *type = with_parts(heap, FORM_NON_OWNING, node, scope);
	const struct swift_node *referent = node->children[0];

	if (!type)
		return heap->unknown;
	type->strength = node->kind == SWIFT_NODE_WEAK ? RC_EDGE_WEAK : RC_EDGE_UNOWNED;
	/* Look at the mangled name: an Optional of an unknown parameter has no layout. */
	type->optional = referent->kind == SWIFT_NODE_BOUND_GENERIC &&
			 !strcmp(swift_catalog_name(heap, swift_catalog_descriptor(heap, referent)),
				 "Swift.Optional");
	return type;
}

static struct swift_layout *bits(struct swift_heap *heap, uint64_t width)
{
	uint32_t size = 1;

	if (!width || width > 8ULL * RC_MIN_PAGE)
		return heap->unknown;
	while (8ULL * size < width)
		size *= 2;

	struct swift_invalid invalid = { 0 };

	if (width < 8ULL * size && size <= SWIFT_WORD) {
		invalid.first = 1ULL << width;
		invalid.count = rc_lesser((UINT64_MAX >> (64 - 8 * size)) - invalid.first + 1,
					  SWIFT_MAX_INVALID_COUNT);
		invalid.width = size;
	}
	return swift_sized(heap, FORM_PLAIN, size, rc_lesser(size, MAX_ALIGNMENT), invalid);
}

static struct swift_layout *resolve_builtin(struct swift_heap *heap, const struct swift_node *node,
					    const struct swift_scope *scope)
{
	const struct swift_invalid null = { .count = 1, .width = SWIFT_WORD };
	struct swift_layout *type;

	switch (node->letter) {
	case 'o': /* NativeObject */
	case 'O': /* UnknownObject */
	case 'b': /* BridgeObject */
		return heap->reference;
	case 'p': /* RawPointer */
		return swift_sized(heap, FORM_PLAIN, SWIFT_WORD, SWIFT_WORD, null);
	case 'c': /* RawUnsafeContinuation: a task */
	case 'j': /* Job */
		type = words(heap, FORM_REFERENCE, 1);
		if (type != heap->unknown)
			type->strength = RC_EDGE_UNOWNED;
		return type;
	case 'e': /* Executor */
		return words(heap, FORM_PLAIN, 2);
	case 'w':
		return bits(heap, 8ULL * SWIFT_WORD);
	case 'i':
	case 'f':
		return bits(heap, node->number);
	case 'D': /* an actor's queue */
	case 'd':
		return swift_sized(heap, FORM_PLAIN, ACTOR_STORAGE, MAX_ALIGNMENT, none_invalid);
	case 'V':
		type = node->count == 2 ? with_parts(heap, FORM_FIXED_ARRAY, node, scope) : NULL;
		return type ?: heap->unknown;
	default:
		return heap->unknown;
	}
}

static struct swift_layout *resolve_kind(struct swift_heap *heap, const struct swift_node *node,
					 const struct swift_scope *scope)
{
	switch (node->kind) {
	case SWIFT_NODE_DESCRIPTOR:
	case SWIFT_NODE_NOMINAL:
	case SWIFT_NODE_BOUND_GENERIC:
		return resolve_nominal(heap, node, scope);
	case SWIFT_NODE_PARAMETER:
		return resolve_parameter(heap, node, scope);
	case SWIFT_NODE_MEMBER:
		return swift_associated_type(heap, resolve(heap, node->children[0], scope),
					     node->text);
	case SWIFT_NODE_TUPLE:
		return resolve_tuple(heap, node, scope);
	case SWIFT_NODE_FUNCTION:
	case SWIFT_NODE_LOWERED_FUNCTION:
		if (node->letter == 'c')
			return words(heap, FORM_CLOSURE, 2);
		return words(heap, node->letter == 'B' ? FORM_REFERENCE : FORM_PLAIN, 1);
	case SWIFT_NODE_EXISTENTIAL:
	case SWIFT_NODE_CONSTRAINED_EXISTENTIAL:
	case SWIFT_NODE_EXISTENTIAL_METATYPE:
		return resolve_existential(heap, node);
	case SWIFT_NODE_SHAPED_EXISTENTIAL:
		return resolve_shaped(heap, node->children[0]->number);
	case SWIFT_NODE_METATYPE:
		return node->letter == 't' ? swift_sized(heap, FORM_PLAIN, 0, 1, none_invalid)
					   : words(heap, FORM_PLAIN, 1);
	case SWIFT_NODE_WEAK:
	case SWIFT_NODE_UNOWNED:
	case SWIFT_NODE_UNMANAGED:
		return resolve_non_owning(heap, node, scope);
	case SWIFT_NODE_DYNAMIC_SELF:
		return heap->reference;
	case SWIFT_NODE_BOX:
		return heap->box;
	case SWIFT_NODE_BUILTIN:
		return resolve_builtin(heap, node, scope);
	case SWIFT_NODE_INTEGER:
		return swift_integer(heap, node->number);
	default:
		return heap->unknown;
	}
}

static struct swift_layout *resolve(struct swift_heap *heap, const struct swift_node *node,
				    const struct swift_scope *scope)
{
	if (!node || heap->depth >= SWIFT_MAX_NESTING || --heap->resolutions_left < 0)
		return heap->unknown;
	heap->depth++;

	struct swift_layout *type = resolve_kind(heap, node, scope);

	heap->depth--;
	return type;
}

/* As a field, the metatype of a struct or an enum has size 0: it has only one value. */
static bool is_thin_metatype(struct swift_heap *heap, const struct swift_node *node)
{
	if (node->kind != SWIFT_NODE_METATYPE || node->letter)
		return false;

	uint64_t descriptor = swift_catalog_descriptor(heap, node->children[0]);

	return descriptor && SWIFT_CONTEXT_KIND(swift_u32(heap, descriptor)) > SWIFT_CONTEXT_CLASS;
}

/*
 * Where an old runtime could not read a type's name, as for a Mutex, there is only a function that
 * returns the type. We never run it, but the symbol of the reference to it has the name.
 */
static const struct swift_node *parse_accessor(struct swift_heap *heap, struct swift_reader *reader,
					       uint64_t mangled)
{
	const struct rc_symbol *symbol = rc_program_symbol(&heap->context->program, mangled);

	if (!symbol || strncmp(symbol->name, ACCESSOR_SYMBOL, strlen(ACCESSOR_SYMBOL)) != 0)
		return NULL;

	const char *text = symbol->name + strlen(ACCESSOR_SYMBOL);

	return swift_parse_type(reader,
				swift_format(reader, "%.*s", (int)strcspn(text, " ."), text));
}

struct swift_layout *swift_resolve(struct swift_heap *heap, uint64_t mangled,
				   const struct swift_scope *scope)
{
	SWIFT_AUTO_READER struct swift_reader reader;
	const struct swift_node *node = NULL;

	swift_heap_reader(heap, &reader);
	if (mangled && heap->resolutions_left > 0)
		node = swift_read(&reader, mangled, 1) == ACCESSOR_REFERENCE
			       ? parse_accessor(heap, &reader, mangled)
			       : swift_parse_type_at(&reader, mangled);
	if (node && is_thin_metatype(heap, node))
		return swift_sized(heap, FORM_PLAIN, 0, 1, none_invalid);
	return resolve(heap, node, scope);
}
