/*
 * A type's mangled name, from its metadata, which does not keep one. It has none of the compiler's
 * abbreviations, and demangles the same.
 */
#include <string.h>

#include "runtime/swift/types.h"
#include "swift_abi.h"

static const char *join(struct swift_reader *reader, const char *first, const char *second)
{
	return first && second ? swift_format(reader, "%s%s", first, second) : NULL;
}

static const char *identifier(struct swift_reader *reader, uint64_t descriptor)
{
	const char *name = swift_context_identifier(reader, descriptor);

	for (const char *at = name; at && *at; at++)
		if (*at & 0x80) /* it would need Punycode */
			return NULL;
	return name ? swift_format(reader, "%zu%s", strlen(name), name) : NULL;
}

struct path {
	const char *text;      /* null if it cannot be mangled */
	const char *arguments; /* a list for each level of nesting; likewise */
	uint64_t taken;
};

/* `words` are the generic arguments; those of the types that it is nested in come first. */
static void add_arguments(struct swift_reader *reader, uint64_t descriptor, uint64_t words,
			  struct path *path)
{
	uint64_t generics = swift_context_generics(reader, descriptor);
	uint64_t count = swift_parameter_count(reader, descriptor);

	path->arguments =
		join(reader, path->arguments, path->arguments && *path->arguments ? "_" : "y");
	for (; path->arguments && path->taken < count; path->taken++) {
		bool plain = swift_read(reader, generics + SWIFT_GENERICS_PARAMETERS + path->taken,
					1) == SWIFT_PARAMETER_HAS_ARGUMENT &&
			     !(swift_read(reader, generics + SWIFT_GENERICS_FLAGS, 2) &
			       SWIFT_GENERICS_HAVE_PACKS);

		path->arguments = join(
			reader, path->arguments,
			plain ? swift_mangle(reader, swift_read(reader, words + 8 * path->taken, 8))
			      : NULL);
	}
}

static struct path mangle_context(struct swift_reader *reader, uint64_t descriptor, uint64_t words)
{
	uint64_t kind = SWIFT_CONTEXT_KIND(swift_read(reader, descriptor, 4));
	struct path path = { .arguments = "" };

	if (!descriptor || kind == SWIFT_CONTEXT_EXTENSION || kind > SWIFT_CONTEXT_ENUM ||
	    !swift_descend(reader))
		return path;
	if (kind == SWIFT_CONTEXT_MODULE) {
		path.text = identifier(reader, descriptor);
		path.text = path.text && !strcmp(path.text, "5Swift") ? "s" : path.text;
	} else {
		path = mangle_context(reader, swift_context_parent(reader, descriptor), words);
	}
	if (kind >= SWIFT_CONTEXT_PROTOCOL)
		path.text = join(reader, path.text, identifier(reader, descriptor));
	if (kind >= SWIFT_CONTEXT_CLASS) {
		path.text = join(reader, path.text,
				 (const char *[]){ "C", "V", "O" }[kind - SWIFT_CONTEXT_CLASS]);
		add_arguments(reader, descriptor, words, &path);
	}
	reader->depth--;
	return path;
}

static const char *mangle_nominal(struct swift_reader *reader, uint64_t metadata,
				  uint64_t descriptor)
{
	bool generic = swift_context_generics(reader, descriptor);
	struct path path =
		mangle_context(reader, descriptor,
			       generic ? swift_arguments_address(reader, metadata, descriptor) : 0);

	return generic ? join(reader, path.text, join(reader, path.arguments, "G")) : path.text;
}

static const char *mangle_tuple(struct swift_reader *reader, uint64_t metadata)
{
	uint64_t count = swift_read(reader, metadata + SWIFT_TUPLE_COUNT, 8);
	uint64_t label_text = swift_read(reader, metadata + SWIFT_TUPLE_LABELS, 8);
	const char *labels = label_text ? swift_read_text(reader, label_text, SWIFT_MAX_NAME) : "";
	const char *text = count ? "" : "y";

	for (uint64_t i = 0; text && labels && i < count; i++) {
		int length = (int)strcspn(labels, " ");

		text = join(reader, text,
			    swift_mangle(reader,
					 swift_read(reader,
						    metadata + SWIFT_TUPLE_ELEMENTS + 16 * i, 8)));
		text = length ? join(reader, text,
				     swift_format(reader, "%d%.*s", length, length, labels))
			      : text;
		text = i ? text : join(reader, text, "_");
		labels += length + (labels[length] != '\0');
	}
	return labels ? join(reader, text, "t") : NULL;
}

static const char *mangle_existential(struct swift_reader *reader, uint64_t metadata)
{
	uint64_t flags = swift_read(reader, metadata + SWIFT_EXISTENTIAL_FLAGS, 4);
	uint64_t count = swift_read(reader, metadata + SWIFT_EXISTENTIAL_COUNT, 4);
	uint64_t protocol = count ? swift_read(reader, metadata + SWIFT_EXISTENTIAL_MEMBERS, 8) : 0;

	if (count > 1 || (flags & SWIFT_EXISTENTIAL_HAS_SUPERCLASS))
		return NULL;
	if (!count)
		return flags & SWIFT_EXISTENTIAL_ANY_TYPE ? "yp" : "yXl";
	/* A class-bound existential does not say whether it was written with AnyObject. */
	return flags & SWIFT_EXISTENTIAL_ANY_TYPE
		       ? join(reader, mangle_context(reader, protocol, 0).text, "_p")
		       : NULL;
}

const char *swift_mangle(struct swift_reader *reader, uint64_t metadata)
{
	const char *text = NULL;

	if (!metadata || metadata % 8 || !swift_descend(reader))
		return NULL;

	uint64_t kind = swift_read(reader, metadata, 8);
	uint64_t descriptor = swift_nominal_descriptor(reader, metadata);

	if (descriptor)
		text = mangle_nominal(reader, metadata, descriptor);
	else if (kind == SWIFT_TUPLE)
		text = mangle_tuple(reader, metadata);
	else if (kind == SWIFT_EXISTENTIAL)
		text = mangle_existential(reader, metadata);
	reader->depth--;
	return reader->incomplete ? NULL : text;
}
