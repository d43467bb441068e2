/* The names and places of the code and the variables that objects lead to. */
#include <string.h>

#include "runtime/swift/heap/state.h"

#define STATIC "static "
#define OWNER_SHIFT 32

/* What an async function or a closure is split into is of no interest here. */
static const char *without_prefixes(const char *name)
{
	static const char *const prefixes[] = { "partial function for ", "partial apply for ",
						"specialized ", "merged " };
	const char *start = name;

	for (size_t i = 0; i < RC_LENGTH(prefixes); i++) {
		const char *found = strstr(name, prefixes[i]);

		if (found && found + strlen(prefixes[i]) > start)
			start = found + strlen(prefixes[i]);
	}
	return start;
}

/* Its name, with its rc_code_owner above that. */
static uint64_t look_up(struct swift_heap *heap, uint64_t code)
{
	const struct rc_program *program = &heap->context->program;
	const struct rc_module *module = rc_program_module(program, code);

	if (!module)
		return 0;

	RC_AUTO_FREE char *name = rc_name_at(program, module, code);
	uint64_t owner = heap->context->owner_of(program, code);

	return rc_graph_intern(heap->graph, without_prefixes(name)) | owner << OWNER_SHIFT;
}

static uint64_t recall(struct swift_heap *heap, uint64_t code)
{
	uint64_t known;

	if (rc_words_get(&heap->function_names, code, &known))
		return known;
	if (!swift_is_code(heap, code) || heap->function_names.count >= RC_MAX_WORDS)
		return 0;
	known = look_up(heap, code);
	rc_words_put(&heap->function_names, code, known);
	return known;
}

rc_text_id swift_function_name(struct swift_heap *heap, uint64_t code)
{
	return (rc_text_id)recall(heap, code);
}

bool swift_is_own_code(struct swift_heap *heap, uint64_t code)
{
	return recall(heap, code) >> OWNER_SHIFT == RC_OWN_CODE;
}

/* The context may be a captured object itself, which is no closure. */
void swift_note_closure(struct swift_heap *heap, uint32_t context, uint64_t code)
{
	if (rc_node_type(heap->graph, context)->kind == RC_OBJECT_CLOSURE &&
	    recall(heap, code) >> OWNER_SHIFT != RC_SYSTEM_CODE)
		heap->graph->nodes[context].detail = swift_function_name(heap, code);
}

void swift_locate_type(struct swift_heap *heap, const struct rc_type_key *key,
		       struct rc_graph_type *type)
{
	struct rc_type_source source;

	rc_swift_type_source(&heap->context->program, &heap->memory, key, &source);
	type->function = rc_graph_intern(heap->graph, source.function);
	type->file = rc_graph_intern(heap->graph, source.file);
	type->line = source.line;
	rc_type_source_destroy(&source);
}

const char *swift_static_name(const char *name)
{
	return strncmp(name, STATIC, strlen(STATIC)) ? NULL : name + strlen(STATIC);
}
