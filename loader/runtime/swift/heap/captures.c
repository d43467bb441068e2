/*
 * Closure contexts, and the boxes that the compiler makes. After the header come the types that the
 * closure is generic over, then the captures.
 */
#include <string.h>

#include "runtime/swift/heap/state.h"

/* A capture descriptor: three counts, the captures' types, then parameters and their sources. */
#define CAPTURE_COUNT 0
#define SOURCE_COUNT 4
#define BINDING_COUNT 8
#define SOURCE_BYTES 8

/* A generic parameter whose type is in a word of the context. */
struct source {
	uint32_t depth;
	uint32_t index;
	uint32_t binding;
};

struct swift_captures {
	uint64_t descriptor;
	uint32_t count;
	uint32_t binding_count;
	size_t source_count;
	struct source sources[];
};

/* Other sources, which lead through a captured object's metadata, leave the parameter unknown. */
static bool read_source(struct swift_heap *heap, uint64_t item, struct source *source)
{
	SWIFT_AUTO_READER struct swift_reader reader;

	swift_heap_reader(heap, &reader);

	const struct swift_node *type = swift_parse_type_at(&reader, swift_relative(heap, item));
	const char *path =
		swift_read_text(&reader, swift_relative(heap, item + 4), SWIFT_MAX_IDENTIFIER);

	if (!type || type->kind != SWIFT_NODE_PARAMETER || !path || *path != 'B')
		return false;
	*source = (struct source){ type->depth, type->number, strtoul(path + 1, NULL, 10) };
	return true;
}

struct swift_captures *swift_read_captures(struct swift_heap *heap, uint64_t metadata)
{
	uint64_t descriptor = swift_word(heap, metadata + SWIFT_CONTEXT_CAPTURES);
	uint32_t count = swift_u32(heap, descriptor + CAPTURE_COUNT);
	uint32_t binding_count = swift_u32(heap, descriptor + BINDING_COUNT);
	size_t sources = rc_lesser(swift_u32(heap, descriptor + SOURCE_COUNT), SWIFT_MAX_BINDINGS);

	/* The compiler describes no captures where it cannot describe them all. */
	if (!descriptor || !count || count > SWIFT_MAX_MEMBERS || binding_count > SWIFT_MAX_MEMBERS)
		return NULL;

	struct swift_captures *captures =
		rc_calloc(1, sizeof(*captures) + sources * sizeof(struct source));

	*captures = (struct swift_captures){ descriptor, count, binding_count, 0 };
	for (size_t i = 0; i < sources; i++) {
		struct source *source = &captures->sources[captures->source_count];

		if (read_source(heap,
				descriptor + SWIFT_CAPTURE_TYPES + 4ULL * count + SOURCE_BYTES * i,
				source) &&
		    source->binding < binding_count)
			captures->source_count++;
	}
	return captures;
}

/* Stops before the first capture of unknown layout, and then leaves the body opaque. */
static void lay_out_captures(struct swift_heap *heap, const struct swift_captures *captures,
			     struct swift_layout *body)
{
	RC_AUTO_FREE struct swift_scope *scope = rc_calloc(1, sizeof(*scope));

	for (; scope->count < captures->source_count; scope->count++)
		scope->bindings[scope->count] = (struct swift_binding){
			captures->sources[scope->count].depth,
			captures->sources[scope->count].index,
			body->arguments[scope->count],
		};
	body->form = FORM_OPAQUE;
	body->size = SWIFT_OBJECT_HEADER + SWIFT_WORD * captures->binding_count;
	for (uint32_t i = 0; i < captures->count; i++) {
		uint64_t mangled =
			swift_relative(heap, captures->descriptor + SWIFT_CAPTURE_TYPES + 4ULL * i);
		struct swift_layout *type =
			swift_lay_out(heap, swift_resolve(heap, mangled, scope));
		uint64_t offset = rc_round_up(body->size, type->alignment);

		if (type->form <= FORM_UNKNOWN || offset + type->size > SWIFT_MAX_VALUE_SIZE)
			return;
		swift_add_member(body, (struct swift_member){ type, offset, 0, i });
		body->size = offset + type->size;
	}
	body->form = FORM_RECORD;
}

const struct swift_layout *
swift_context_body(struct swift_heap *heap, const struct swift_captures *captures, uint64_t object)
{
	struct swift_layout *types[SWIFT_MAX_BINDINGS];

	for (size_t i = 0; i < captures->source_count; i++)
		types[i] = swift_type_of_metadata(
			heap, swift_word(heap, object + SWIFT_OBJECT_HEADER +
						       SWIFT_WORD * captures->sources[i].binding));

	/* The inverted pointer is a key that no descriptor can have. */
	struct swift_layout *body =
		swift_instance(heap, ~(uint64_t)captures, types, captures->source_count);

	if (body->form == FORM_NOMINAL)
		lay_out_captures(heap, captures, body);
	return body;
}
