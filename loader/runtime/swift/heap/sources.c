/* The names and places of the code and the variables that objects lead to. */
#include <string.h>

#include "model/graph/select.h"
#include "runtime/dispatch/dispatch.h"
#include "runtime/swift/heap/state.h"
#include "target/lines.h"

#define STATIC "static "
#define STUB_SUFFIX "TA"
#define OWNER_SHIFT 32

const char *swift_without_prefixes(const char *name)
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

	return rc_graph_intern(heap->graph, swift_without_prefixes(name)) | owner << OWNER_SHIFT;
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

static bool is_worth_naming(struct swift_heap *heap, uint64_t code)
{
	return recall(heap, code) >> OWNER_SHIFT != RC_SYSTEM_CODE;
}

/* A forwarding stub has no line. Its symbol is the closure's with a suffix. */
static uint64_t past_stub(struct rc_file_address at)
{
	const struct rc_symbol *stub = rc_binary_symbol_at(at.binary, at.address);
	size_t length = stub ? strcspn(stub->name, ".") : 0;

	if (length <= strlen(STUB_SUFFIX) || strncmp(stub->name + length - strlen(STUB_SUFFIX),
						     STUB_SUFFIX, strlen(STUB_SUFFIX)) != 0)
		return at.address;

	RC_AUTO_FREE char *name =
		rc_format("%.*s", (int)(length - strlen(STUB_SUFFIX)), stub->name);

	return rc_function_named(at.binary, name).address ?: at.address;
}

static void locate_code(struct swift_heap *heap, uint64_t code, struct rc_graph_type *type)
{
	struct rc_file_address at = rc_program_locate(&heap->context->program, code);
	struct rc_source_frame frame = { 0 };
	struct rc_source source;

	if (!at.binary)
		return;

	uint64_t address = past_stub(at);

	/* A stub that has inlined its closure is declared nowhere. */
	if ((!rc_lines_declaration(at.binary->lines, address, &frame) || !frame.line) &&
	    rc_lines_near(at.binary->lines, address, rc_binary_function_at(at.binary, address),
			  &source))
		for (size_t i = 0; i < source.count && !frame.line; i++)
			frame = source.frames[i];

	RC_AUTO_FREE char *file = rc_source_path(&frame);

	type->file = rc_graph_intern(heap->graph, frame.line ? file : NULL);
	type->line = frame.line;
}

/* Gives the node a type of the same name that has the closure's function and line. */
static void name_after_closure(struct swift_heap *heap, uint32_t node, uint64_t code)
{
	struct rc_graph *graph = heap->graph;
	rc_text_id function = swift_function_name(heap, code);
	uint64_t key = (uint64_t)graph->nodes[node].type << 32 | function;
	uint64_t known;

	if (!rc_words_get(&heap->closure_types, key, &known)) {
		struct rc_graph_type type = *rc_node_type(graph, node);

		if (heap->closure_types.count >= SWIFT_MAX_SHAPES)
			return;
		type.function = function;
		locate_code(heap, code, &type);
		known = rc_graph_add_type(graph, type);
		rc_words_put(&heap->closure_types, key, known);
	}
	graph->nodes[node].type = known;
	graph->nodes[node].detail = function;
}

/* A closure of a library's, or a class of Foundation's such as Timer. */
static bool is_library_wrapper(const struct rc_graph *graph, const struct rc_graph_type *type)
{
	return !type->line && (type->kind == RC_OBJECT_CLOSURE ||
			       !strcmp(rc_graph_text(graph, type->module), "Foundation"));
}

/*
 * A closure that captures one object has that object for its context, and so no node to name. If a
 * library has wrapped it, the wrapper takes the name.
 */
void swift_note_closure(struct swift_heap *heap, uint32_t holder, uint32_t context, uint64_t code)
{
	struct rc_graph *graph = heap->graph;

	if (context == RC_NONE)
		return;
	if (rc_node_type(graph, context)->kind == RC_OBJECT_CLOSURE) {
		if (is_worth_naming(heap, code))
			graph->nodes[context].detail = swift_function_name(heap, code);
	} else if (is_library_wrapper(graph, rc_node_type(graph, holder)) &&
		   !graph->nodes[holder].detail && is_worth_naming(heap, code)) {
		name_after_closure(heap, holder, code);
	}
}

static bool is_of_runtime(const struct rc_graph_type *type, const void *runtime)
{
	return type->runtime == *(const rc_text_id *)runtime;
}

void swift_name_blocks(struct swift_heap *heap)
{
	const struct rc_heap_context *context = heap->context;
	struct rc_numbers nodes = rc_select_nodes(heap->graph, is_of_runtime, &heap->dispatch);

	for (size_t i = 0; i < nodes.count; i++) {
		uint32_t node = nodes.items[i];
		uint64_t closure =
			rc_dispatch_closure_in(heap->space, heap->graph->nodes[node].address);
		uint64_t code = closure ? swift_word(heap, closure) : 0;

		if (!code || !is_worth_naming(heap, code))
			continue;
		name_after_closure(heap, node, code);
		swift_note_closure(
			heap, node,
			context->node_at(context, swift_word(heap, closure + SWIFT_WORD)), code);
	}
	free(nodes.items);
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
