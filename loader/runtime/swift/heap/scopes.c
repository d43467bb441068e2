/* Which of a type's arguments each generic parameter stands for, by its depth and index. */
#include "runtime/swift/heap/state.h"

/* A generic function counts too, though no name shows its parameters. */
static size_t parameter_count(struct swift_reader *reader, uint64_t context)
{
	uint64_t flags = swift_read(reader, context, 4);

	if ((flags & SWIFT_CONTEXT_GENERIC) && SWIFT_CONTEXT_KIND(flags) == SWIFT_CONTEXT_ANONYMOUS)
		return swift_read(reader, context + SWIFT_ANONYMOUS_GENERICS, 2);
	return swift_parameter_count(reader, context);
}

/* For an extension, the type that it extends: that is where its parameters come from. */
static uint64_t outer_context(struct swift_heap *heap, struct swift_reader *reader,
			      uint64_t context)
{
	if (SWIFT_CONTEXT_KIND(swift_u32(heap, context)) == SWIFT_CONTEXT_EXTENSION) {
		const struct swift_node *extended =
			swift_parse_type_at(reader, swift_relative(heap, context + SWIFT_NAME));

		return extended ? swift_catalog_descriptor(heap, extended) : 0;
	}

	return swift_context_parent(reader, context);
}

void swift_scope_of(struct swift_heap *heap, const struct swift_layout *type,
		    struct swift_scope *scope)
{
	SWIFT_AUTO_READER struct swift_reader reader;
	bool starts_depth[SWIFT_MAX_BINDINGS] = { 0 };
	uint64_t context = type->descriptor;

	swift_heap_reader(heap, &reader);
	scope->count = 0;
	if (!type->argument_count || parameter_count(&reader, context) != type->argument_count)
		return;
	/* Each context counts its own parameters and those of all that it is nested in. */
	for (int step = 0; context && step < SWIFT_MAX_NESTING; step++) {
		size_t count = parameter_count(&reader, context);

		if (count < type->argument_count)
			starts_depth[count] = true;
		context = outer_context(heap, &reader, context);
	}
	for (uint32_t depth = 0, index = 0; scope->count < type->argument_count; scope->count++) {
		if (scope->count && starts_depth[scope->count]) {
			depth++;
			index = 0;
		}
		scope->bindings[scope->count] =
			(struct swift_binding){ depth, index++, type->arguments[scope->count] };
	}
}
