#include "stack/frames.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "stack/own_code.h"
#include "stack/rules.h"
#include "target/frame_rules.h"

#define UNKNOWN_CODE "<unknown code>"
#define SEEN_THROUGH (RC_RULE_FORWARDS | RC_RULE_GLUE)

static char *name_unnamed(struct rc_binary *binary, uint64_t address)
{
	uint64_t start = rc_binary_function_at(binary, address).address;

	/* The unwind table's last entry before it may be another function's. */
	if (!start || rc_binary_symbol_at(binary, start))
		start = address;
	return rc_format("%s+0x%" PRIx64, basename(binary->file->path), start);
}

static void add_frames(struct rc_pool *texts, struct rc_file_address at, bool unsure,
		       struct rc_frame_list *list)
{
	const struct rc_symbol *symbol = rc_binary_symbol_at(at.binary, at.address);
	bool glue = rc_classify_at(at.binary, at.address) & RC_RULE_GLUE;
	struct rc_source source;

	/* Where glue has no line, its caller's is better than a neighbour's. */
	if (glue)
		rc_lines_at(at.binary->lines, at.address, &source);
	else
		rc_lines_near(at.binary->lines, at.address,
			      rc_binary_function_at(at.binary, at.address), &source);
	for (size_t i = 0; i < source.count; i++) {
		const char *mangled = !i && symbol ? symbol->name : source.frames[i].function;
		enum rc_author author = RC_ANYONE;
		RC_AUTO_FREE char *name = mangled ? rc_display_name(mangled, &author)
						  : name_unnamed(at.binary, at.address);
		RC_AUTO_FREE char *path = rc_source_path(&source.frames[i]);
		/* Top-level code has a plain C name, so only the debug information has its module.
		 */
		RC_AUTO_FREE char *named = mangled ? rc_module_of_symbol(mangled) : NULL;
		const char *module = named ?: source.frames[i].module;
		struct rc_frame frame = { rc_pool_add(texts, name),
					  rc_pool_add(texts, path),
					  rc_pool_add(texts, at.binary->file->path),
					  source.frames[i].line,
					  0,
					  module ? rc_pool_add(texts, module) : NULL };

		frame.flags |= i ? RC_FRAME_INLINED : glue ? RC_FRAME_GLUE : 0;
		frame.flags |=
			frame.line && (unsure || source.approximate) ? RC_FRAME_APPROXIMATE : 0;
		/* Glue without a line belongs to its caller. */
		if ((frame.line || !(frame.flags & RC_FRAME_GLUE)) &&
		    rc_owner_of_frame(at.binary, mangled, author, path, frame.line) == RC_OWN_CODE)
			frame.flags |= RC_FRAME_OWN;
		list->frames[list->count++] = frame;
	}
}

static bool is_seen_through(const char *symbol)
{
	return rc_classify(symbol) & SEEN_THROUGH;
}

static struct rc_file_address find_function(const struct rc_program *program, const char *name)
{
	for (size_t i = 0; i < program->module_count; i++) {
		struct rc_binary *binary = rc_program_binary(program, program->modules[i]);
		uint64_t address = rc_function_named(binary, name).address;

		if (address)
			return (struct rc_file_address){ binary, address };
	}
	return (struct rc_file_address){ 0 };
}

/* A function that ends in a jump to the runtime is on no stack, but its caller's call names it. */
static void add_tail_caller(const struct rc_program *program, struct rc_pool *texts,
			    struct rc_file_address at, const struct rc_callee *callee,
			    struct rc_frame_list *list)
{
	at = callee->address ? (struct rc_file_address){ at.binary, callee->address }
			     : find_function(program, callee->symbol);
	if (!at.binary)
		return;

	struct rc_function function = rc_binary_function_at(at.binary, at.address);
	uint64_t jump =
		rc_find_branch(at.binary, function, at.address, RC_TAIL_JUMP, is_seen_through);
	bool unsure =
		!jump || rc_find_branch(at.binary, function, jump, RC_TAIL_JUMP, is_seen_through);

	add_frames(texts, (struct rc_file_address){ at.binary, jump ?: at.address }, unsure, list);
}

static struct rc_rule rule_of(struct rc_file_address at)
{
	return at.binary ? rc_rule_at(at.binary, at.address, &(uint64_t){ 0 })
			 : (struct rc_rule){ .flags = RC_RULE_OPAQUE };
}

bool rc_needs_stack_pointer(const struct rc_program *program, uint64_t word)
{
	struct rc_rule rule = rule_of(rc_program_locate(program, RC_ADDRESS_OF(word) - 1));

	return !(rule.flags & (RC_RULE_FROM_FRAME | RC_RULE_OUTERMOST | RC_RULE_OPAQUE));
}

void rc_frames_of(const struct rc_program *program, struct rc_pool *texts, uint64_t word,
		  struct rc_frame_list *list)
{
	/* Within the call, as what follows it may be another line's. */
	struct rc_file_address at = rc_program_locate(program, RC_ADDRESS_OF(word) - 1);
	struct rc_callee callee = { 0 };
	struct rc_rule rule = word & RC_WORD_GUESSED ? rule_of(at) : RC_FRAME_POINTER_RULE;

	list->count = 0;
	list->ends_stack = !rc_rule_has_frame_record(rule);
	list->loses_stack_pointer = !rc_rule_keeps_frame_pointer(rule);
	if (!at.binary) {
		const char *empty = rc_pool_add(texts, "");

		list->frames[list->count++] = (struct rc_frame){
			rc_pool_add(texts, UNKNOWN_CODE), empty, empty, 0, 0, NULL
		};
		return;
	}

	bool known =
		(word & RC_WORD_CALLER) && rc_callee_before(at.binary, at.address + 1, &callee);

	/* After a call through a pointer, the event may be that of any function that it led to. */
	add_frames(texts, at, (word & RC_WORD_DIRECT) && !known, list);
	if (known && callee.symbol && !is_seen_through(callee.symbol))
		add_tail_caller(program, texts, at, &callee, list);
}
