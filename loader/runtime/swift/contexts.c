/* Context descriptors: the chain from a type, through what it is nested in, to a module. */
#include <string.h>

#include "runtime/swift/types.h"
#include "swift_abi.h"

uint64_t swift_context_generics(struct swift_reader *reader, uint64_t descriptor)
{
	uint64_t flags = swift_read(reader, descriptor, 4);

	if (!(flags & SWIFT_CONTEXT_GENERIC))
		return 0;
	switch (SWIFT_CONTEXT_KIND(flags)) {
	case SWIFT_CONTEXT_EXTENSION:
		return descriptor + SWIFT_EXTENSION_GENERICS;
	case SWIFT_CONTEXT_CLASS:
		return descriptor + SWIFT_CLASS_GENERICS;
	case SWIFT_CONTEXT_STRUCT:
	case SWIFT_CONTEXT_ENUM:
		return descriptor + SWIFT_VALUE_GENERICS;
	default:
		return 0;
	}
}

size_t swift_parameter_count(struct swift_reader *reader, uint64_t descriptor)
{
	uint64_t generics = swift_context_generics(reader, descriptor);

	return generics ? swift_read(reader, generics, 2) : 0;
}

uint64_t swift_context_parent(struct swift_reader *reader, uint64_t descriptor)
{
	uint64_t parent = swift_read_relative(reader, descriptor + SWIFT_PARENT);

	return parent & 1 ? swift_read(reader, parent - 1, 8) : parent;
}

const char *swift_context_identifier(struct swift_reader *reader, uint64_t descriptor)
{
	return swift_read_text(reader, swift_read_relative(reader, descriptor + SWIFT_NAME),
			       SWIFT_MAX_IDENTIFIER);
}

static const char *name_context(struct swift_reader *reader, uint64_t descriptor,
				struct swift_arguments arguments, size_t *printed);

static const char *name_nominal(struct swift_reader *reader, uint64_t descriptor,
				struct swift_arguments arguments, size_t *printed)
{
	const char *name = swift_context_identifier(reader, descriptor);
	const char *parent = name ? name_context(reader, swift_context_parent(reader, descriptor),
						 arguments, printed)
				  : NULL;
	size_t first = *printed;
	size_t end = swift_parameter_count(reader, descriptor);

	if (!parent)
		return NULL;
	if (end <= first || end > arguments.count)
		return swift_format(reader, "%s.%s", parent, name);
	*printed = end;
	return swift_format(reader, "%s.%s<%s>", parent, name,
			    swift_join(reader, arguments.names + first, end - first, ", "));
}

static const char *name_extension(struct swift_reader *reader, uint64_t descriptor,
				  struct swift_arguments arguments, size_t *printed)
{
	const char *module =
		name_context(reader, swift_context_parent(reader, descriptor), arguments, printed);
	uint64_t extended = swift_read_relative(reader, descriptor + SWIFT_NAME);

	if (!module)
		return NULL;
	*printed = swift_parameter_count(reader, descriptor);
	return swift_format(reader, "(extension in %s):%s", module,
			    swift_mangled_type(reader, extended, arguments).text);
}

/* Null if it is no descriptor. `printed` becomes the number of arguments that are in the name. */
static const char *name_context(struct swift_reader *reader, uint64_t descriptor,
				struct swift_arguments arguments, size_t *printed)
{
	const char *name = NULL;

	if (!descriptor || descriptor % 4 || !swift_descend(reader))
		return NULL;
	switch (SWIFT_CONTEXT_KIND(swift_read(reader, descriptor, 4))) {
	case SWIFT_CONTEXT_MODULE:
		name = swift_context_identifier(reader, descriptor);
		reader->module = reader->module ?: name;
		break;
	case SWIFT_CONTEXT_EXTENSION:
		name = name_extension(reader, descriptor, arguments, printed);
		break;
	case SWIFT_CONTEXT_ANONYMOUS:
		/* _typeName prints its address, which differs from run to run. */
		name = name_context(reader, swift_context_parent(reader, descriptor), arguments,
				    printed);
		break;
	case SWIFT_CONTEXT_PROTOCOL:
	case SWIFT_CONTEXT_CLASS:
	case SWIFT_CONTEXT_STRUCT:
	case SWIFT_CONTEXT_ENUM:
		name = name_nominal(reader, descriptor, arguments, printed);
		break;
	default:
		break;
	}
	reader->depth--;
	return name;
}

const char *swift_context_name(struct swift_reader *reader, uint64_t descriptor,
			       struct swift_arguments arguments)
{
	size_t printed = 0;

	if (SWIFT_CONTEXT_KIND(swift_read(reader, descriptor, 4)) < SWIFT_CONTEXT_PROTOCOL)
		return swift_unreadable(reader);
	return name_context(reader, descriptor, arguments, &printed) ?: swift_unreadable(reader);
}
