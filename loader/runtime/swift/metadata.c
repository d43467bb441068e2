/* Names from type metadata. */
#include <inttypes.h>
#include <string.h>

#include "runtime/swift/types.h"
#include "swift_abi.h"
#include "target/space.h"

#define REQUIREMENT_BYTES 12

#define SHAPE_PARAMETER_COUNT 16

#define FUNCTION_TYPED_THROWS 0x1
#define FUNCTION_ISOLATION(extended) ((extended) >> 1 & 7)
#define FUNCTION_SENDING_RESULT 0x10
#define PARAMETER_OWNERSHIP 0x7f
#define PARAMETER_VARIADIC 0x80
#define PARAMETER_ISOLATED 0x400
#define PARAMETER_SENDING 0x800

static struct swift_type plain(const char *text)
{
	return (struct swift_type){ .text = text };
}

static const char *name_at(struct swift_reader *reader, uint64_t slot)
{
	return swift_metadata_type(reader, swift_read(reader, slot, 8)).text;
}

/* A count that no real type has gives one unreadable member. */
static struct swift_arguments names_at(struct swift_reader *reader, uint64_t slots, uint64_t count,
				       uint64_t stride)
{
	bool sane = count <= SWIFT_MAX_MEMBERS;
	struct swift_arguments list = { .count = sane ? count : 1 };

	list.names = swift_allocate(reader, list.count, sizeof(*list.names));
	for (size_t i = 0; i < list.count; i++)
		list.names[i] =
			sane ? name_at(reader, slots + i * stride) : swift_unreadable(reader);
	return list;
}

uint64_t swift_nominal_descriptor(struct swift_reader *reader, uint64_t metadata)
{
	uint64_t kind = swift_read(reader, metadata, 8);

	if (kind == SWIFT_CLASS)
		return swift_read(reader, metadata + SWIFT_CLASS_DESCRIPTOR, 8);
	return kind >= SWIFT_STRUCT && kind <= SWIFT_OPTIONAL
		       ? swift_read(reader, metadata + SWIFT_VALUE_DESCRIPTOR, 8)
		       : 0;
}

uint64_t swift_arguments_address(struct swift_reader *reader, uint64_t metadata,
				 uint64_t descriptor)
{
	uint64_t flags = swift_read(reader, descriptor, 4);

	if (SWIFT_CONTEXT_KIND(flags) != SWIFT_CONTEXT_CLASS)
		return metadata + SWIFT_VALUE_ARGUMENTS;
	if (flags & SWIFT_CLASS_RESILIENT_SUPERCLASS)
		return metadata +
		       swift_read(reader,
				  swift_read_relative(reader, descriptor + SWIFT_CLASS_BOUNDS), 8);
	return metadata + 8 * (swift_read(reader, descriptor + SWIFT_CLASS_POSITIVE_WORDS, 4) -
			       swift_read(reader, descriptor + SWIFT_CLASS_IMMEDIATE_WORDS, 4));
}

/* `shape` describes the pack: which of the length words, at the start of `words`, is its own. */
static const char *name_pack(struct swift_reader *reader, uint64_t words, uint64_t slot,
			     uint64_t shape)
{
	uint64_t length = swift_read(reader, words + 8 * swift_read(reader, shape + 4, 2), 8);
	struct swift_arguments list =
		names_at(reader, swift_read(reader, slot, 8) & ~1ULL, length, 8);

	return swift_format(reader, "Pack{%s}", swift_join(reader, list.names, list.count, ", "));
}

static const char *name_argument(struct swift_reader *reader, uint64_t metadata)
{
	const char *name = reader->state ? rc_recall_name(reader->state, metadata) : NULL;

	if (name)
		return swift_join(reader, &name, 1, "");
	name = swift_metadata_type(reader, metadata).text;
	if (reader->state && !reader->incomplete)
		rc_remember_name(reader->state, metadata, name);
	return name;
}

static struct swift_arguments read_arguments(struct swift_reader *reader, uint64_t metadata,
					     uint64_t descriptor)
{
	uint64_t generics = swift_context_generics(reader, descriptor);
	struct swift_arguments list = { .count = swift_parameter_count(reader, descriptor) };

	if (list.count > SWIFT_MAX_MEMBERS)
		swift_unreadable(reader);
	if (!list.count || list.count > SWIFT_MAX_MEMBERS)
		return (struct swift_arguments){ 0 };

	uint64_t words = swift_arguments_address(reader, metadata, descriptor);
	uint64_t slot = words;
	uint64_t packs = generics + SWIFT_GENERICS_PARAMETERS + rc_round_up(list.count, 4) +
			 REQUIREMENT_BYTES * swift_read(reader, generics + 2, 2);
	uint64_t shape = packs + 4;

	if (swift_read(reader, generics + SWIFT_GENERICS_FLAGS, 2) & SWIFT_GENERICS_HAVE_PACKS)
		slot += 8 * swift_read(reader, packs + 2, 2);
	list.names = swift_allocate(reader, list.count, sizeof(*list.names));
	for (size_t i = 0; i < list.count; i++) {
		uint64_t parameter =
			swift_read(reader, generics + SWIFT_GENERICS_PARAMETERS + i, 1);

		if (!(parameter & SWIFT_PARAMETER_HAS_ARGUMENT))
			continue;
		if (SWIFT_PARAMETER_KIND(parameter) == SWIFT_PARAMETER_PACK) {
			list.names[i] = name_pack(reader, words, slot, shape);
			shape += 8;
		} else if (SWIFT_PARAMETER_KIND(parameter) == SWIFT_PARAMETER_INTEGER) {
			list.names[i] = swift_format(reader, "%" PRId64,
						     (int64_t)swift_read(reader, slot, 8));
		} else {
			list.names[i] = name_argument(reader, swift_read(reader, slot, 8));
		}
		slot += 8;
	}
	return list;
}

static const char *name_nominal(struct swift_reader *reader, uint64_t metadata, bool is_class)
{
	uint64_t descriptor = swift_read(
		reader, metadata + (is_class ? SWIFT_CLASS_DESCRIPTOR : SWIFT_VALUE_DESCRIPTOR), 8);
	uint64_t kind = SWIFT_CONTEXT_KIND(swift_read(reader, descriptor, 4));

	if (is_class ? kind != SWIFT_CONTEXT_CLASS : kind < SWIFT_CONTEXT_CLASS)
		return swift_unreadable(reader);

	/* The arguments are named first, but the module is the type's own. */
	const char *outer_module = reader->module;
	struct swift_arguments arguments = read_arguments(reader, metadata, descriptor);

	reader->module = outer_module;
	return swift_context_name(reader, descriptor, arguments);
}

static const char *name_tuple(struct swift_reader *reader, uint64_t metadata)
{
	struct swift_arguments list =
		names_at(reader, metadata + SWIFT_TUPLE_ELEMENTS,
			 swift_read(reader, metadata + SWIFT_TUPLE_COUNT, 8), 16);
	uint64_t label_text = swift_read(reader, metadata + SWIFT_TUPLE_LABELS, 8);
	const char *labels =
		label_text ? swift_read_text(reader, label_text, SWIFT_MAX_NAME) : NULL;

	/* Each label, empty or not, ends in a space. */
	for (size_t i = 0; labels && *labels && i < list.count; i++) {
		int length = (int)strcspn(labels, " ");

		if (length)
			list.names[i] =
				swift_format(reader, "%.*s: %s", length, labels, list.names[i]);
		labels += length + (labels[length] != '\0');
	}
	return swift_format(reader, "(%s)", swift_join(reader, list.names, list.count, ", "));
}

static const char *choose(const char *const words[static 4], uint64_t index)
{
	return index < 4 ? words[index] : "";
}

static const char *name_parameters(struct swift_reader *reader, uint64_t types, uint64_t count,
				   uint64_t flag_array)
{
	static const char *const ownership[] = { "", "inout ", "__shared ", "__owned " };
	struct swift_arguments list = names_at(reader, types, count, 8);

	for (size_t i = 0; flag_array && i < list.count; i++) {
		uint64_t flags = swift_read(reader, flag_array + 4 * i, 4);

		list.names[i] = swift_format(
			reader, "%s%s%s%s%s", flags & PARAMETER_SENDING ? "sending " : "",
			flags & PARAMETER_ISOLATED ? "isolated " : "",
			choose(ownership, flags & PARAMETER_OWNERSHIP), list.names[i],
			flags & PARAMETER_VARIADIC ? "..." : "");
	}
	return swift_join(reader, list.names, list.count, ", ");
}

/* Steps over one of the optional fields that trail a function type. 0 if it is absent. */
static uint64_t trailing(uint64_t *cursor, bool present, uint64_t size, uint64_t count)
{
	uint64_t field = rc_round_up(*cursor, size); /* even an absent one aligns what follows */

	*cursor = field + (present ? size * count : 0);
	return present ? field : 0;
}

static const char *name_function(struct swift_reader *reader, uint64_t metadata)
{
	static const char *const conventions[] = { "", "@convention(block) ", "@convention(thin) ",
						   "@convention(c) " };
	static const char *const isolations[] = { "", "@isolated(any) ", "nonisolated(nonsending) ",
						  "" };
	uint64_t flags = swift_read(reader, metadata + SWIFT_FUNCTION_FLAGS, 8);
	uint64_t count = flags & SWIFT_FUNCTION_COUNT_MASK;
	uint64_t cursor = metadata + SWIFT_FUNCTION_PARAMETERS + 8 * count;
	uint64_t flag_array = trailing(&cursor, flags & SWIFT_FUNCTION_PARAMETER_FLAGS, 4, count);

	trailing(&cursor, flags & SWIFT_FUNCTION_DIFFERENTIABLE, 8, 1);

	uint64_t actor = trailing(&cursor, flags & SWIFT_FUNCTION_GLOBAL_ACTOR, 8, 1);
	uint64_t extension = trailing(&cursor, flags & SWIFT_FUNCTION_EXTENDED_FLAGS, 4, 1);
	uint64_t extended = extension ? swift_read(reader, extension, 4) : 0;
	uint64_t thrown = trailing(&cursor, extended & FUNCTION_TYPED_THROWS, 8, 1);
	const char *isolation = actor ? swift_format(reader, "@%s ", name_at(reader, actor))
				      : choose(isolations, FUNCTION_ISOLATION(extended));
	const char *parameters =
		name_parameters(reader, metadata + SWIFT_FUNCTION_PARAMETERS, count, flag_array);
	const char *throws = flags & SWIFT_FUNCTION_THROWS ? " throws" : "";

	if (thrown)
		throws = swift_format(reader, " throws(%s)", name_at(reader, thrown));
	return swift_format(reader, "%s%s%s(%s)%s%s -> %s%s",
			    choose(conventions, SWIFT_FUNCTION_CONVENTION(flags)), isolation,
			    flags & SWIFT_FUNCTION_SENDABLE ? "@Sendable " : "", parameters,
			    flags & SWIFT_FUNCTION_ASYNC ? " async" : "", throws,
			    extended & FUNCTION_SENDING_RESULT ? "sending " : "",
			    name_at(reader, metadata + SWIFT_FUNCTION_RESULT));
}

static struct swift_type name_existential(struct swift_reader *reader, uint64_t metadata)
{
	uint64_t flags = swift_read(reader, metadata + SWIFT_EXISTENTIAL_FLAGS, 4);
	bool has_superclass = flags & SWIFT_EXISTENTIAL_HAS_SUPERCLASS;
	uint64_t count = swift_read(reader, metadata + SWIFT_EXISTENTIAL_COUNT, 4) + has_superclass;
	uint64_t slots = metadata + SWIFT_EXISTENTIAL_MEMBERS;
	/* AnyObject is spelled out only where no other member implies it. */
	bool any_object = !(flags & SWIFT_EXISTENTIAL_ANY_TYPE) && !has_superclass;

	if (count > SWIFT_MAX_MEMBERS)
		return plain(swift_unreadable(reader));

	const char **members = swift_allocate(reader, count, sizeof(*members));

	if (has_superclass)
		members[0] = name_at(reader, slots);
	for (size_t i = has_superclass; i < count; i++) {
		uint64_t protocol = swift_read(reader, slots + 8 * i, 8);

		members[i] = swift_context_name(reader, protocol, (struct swift_arguments){ 0 });
		if (!(swift_read(reader, protocol, 4) & SWIFT_PROTOCOL_NOT_CLASS_BOUND))
			any_object = false;
	}
	return swift_existential(reader, members, count, any_object);
}

static struct swift_type name_extended_existential(struct swift_reader *reader, uint64_t metadata)
{
	uint64_t shape = swift_read(reader, metadata + SWIFT_EXTENDED_SHAPE, 8);
	uint64_t count = swift_read(reader, shape, 4) & SWIFT_SHAPE_HAS_PARAMETERS
				 ? swift_read(reader, shape + SHAPE_PARAMETER_COUNT, 2)
				 : 0;

	return swift_shape_type(reader, shape,
				names_at(reader, metadata + SWIFT_EXTENDED_ARGUMENTS, count, 8));
}

static struct swift_type name_by_kind(struct swift_reader *reader, uint64_t metadata)
{
	uint64_t kind = swift_read(reader, metadata, 8);

	switch (kind) {
	case SWIFT_CLASS:
	case SWIFT_STRUCT ... SWIFT_FOREIGN_REFERENCE:
		return plain(name_nominal(reader, metadata, kind == SWIFT_CLASS));
	case SWIFT_TUPLE:
		return plain(name_tuple(reader, metadata));
	case SWIFT_FUNCTION:
		return (struct swift_type){ name_function(reader, metadata), .compound = true };
	case SWIFT_EXISTENTIAL:
		return name_existential(reader, metadata);
	case SWIFT_METATYPE:
	case SWIFT_EXISTENTIAL_METATYPE: {
		uint64_t instance = swift_read(reader, metadata + SWIFT_METATYPE_INSTANCE, 8);

		return swift_metatype(reader, swift_metadata_type(reader, instance),
				      kind == SWIFT_EXISTENTIAL_METATYPE);
	}
	case SWIFT_EXTENDED_EXISTENTIAL:
		return name_extended_existential(reader, metadata);
	case SWIFT_FIXED_ARRAY:
		return plain(swift_format(reader, "Builtin.FixedArray<%" PRIu64 ", %s>",
					  swift_read(reader, metadata + SWIFT_FIXED_ARRAY_COUNT, 8),
					  name_at(reader, metadata + SWIFT_FIXED_ARRAY_ELEMENT)));
	case SWIFT_OPAQUE:
		/* The metadata of Builtin types does not say which they are. */
		return plain("Builtin");
	default:
		return plain(swift_unreadable(reader));
	}
}

struct swift_type swift_metadata_type(struct swift_reader *reader, uint64_t metadata)
{
	if (!metadata || metadata % 8 || !swift_descend(reader))
		return plain(swift_unreadable(reader));

	struct swift_type type = name_by_kind(reader, metadata);

	reader->depth--;
	return type;
}
