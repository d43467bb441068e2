#include "stack/rules.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/provenance.h"
#include "target/frame_rules.h"
#include "target/maps.h"

#define BLOCK_BYTES (256U << 10)

/* Functions come in address order, so one read serves many. */
struct block {
	uint64_t address;
	size_t size;
	uint8_t *code;
};

static bool is_library(const struct rc_module *module, const char *name)
{
	return name && rc_mapped_name_is(basename(module->path), name);
}

static unsigned role_when_stripped(const struct rc_module *module)
{
	for (size_t i = 0; i < rc_runtime_count; i++) {
		if (is_library(module, rc_runtimes[i]->glue_library))
			return RC_RULE_GLUE;
		if (is_library(module, rc_runtimes[i]->executor_library))
			return RC_RULE_RUNS_ASYNC;
	}
	return 0;
}

unsigned rc_classify_at(struct rc_binary *binary, uint64_t address)
{
	const struct rc_symbol *symbol = rc_binary_symbol_at(binary, address);

	if (symbol)
		return rc_classify(symbol->name);
	/* Unless it is stripped, only the compiler's own functions have no name. */
	return binary->names_all ? RC_RULE_GLUE : role_when_stripped(binary->file);
}

/* By differences, as a sum of a file's numbers can wrap. */
static bool holds(const struct block *block, struct rc_function function)
{
	uint64_t into = function.address - block->address;

	return into <= block->size && function.size <= block->size - into;
}

static const uint8_t *code_of(const struct rc_binary *binary, struct block *block,
			      struct rc_function function)
{
	if (!holds(block, function)) {
		size_t size = function.size > BLOCK_BYTES ? function.size : BLOCK_BYTES;

		block->address = function.address;
		block->size = rc_module_read(binary->file, function.address, block->code, size);
	}
	return holds(block, function) ? block->code + (function.address - block->address) : NULL;
}

static void add_calls(struct rc_binary *binary, struct rc_function function, const uint8_t *code,
		      unsigned role)
{
	RC_AUTO_FREE uint64_t *returns = NULL;
	size_t count = rc_list_returns(binary, function, code, &returns);
	const struct rc_symbol *symbol = rc_binary_symbol_at(binary, function.address);
	struct rc_rule rule = { 0 };
	uint64_t start = 0;
	uint64_t end = 0;

	for (size_t i = 0; i < count; i++) {
		if (returns[i] - 1 < start || returns[i] - 1 >= end) {
			start = returns[i] - 1;
			rule = rc_rule_at_call(binary, start, &end);
			rule.flags |= role & ~RC_RULE_RESUMES;
		}
		/* An entry of the unwind table runs on over the functions that have none. */
		if (rc_binary_symbol_at(binary, returns[i] - 1) != symbol)
			break;
		if (role || !rc_rule_keeps_frame_pointer(rule))
			RC_PUSH(binary->rules, binary->rule_count,
				(struct rc_call_rule){ returns[i], rule });
	}
}

static void add_function(struct rc_binary *binary, struct block *block, struct rc_function function,
			 unsigned role, bool whole_stacks)
{
	role &= whole_stacks ? ~0U : RC_RULE_FORWARDS | RC_RULE_GLUE;

	if ((!role && !whole_stacks) || function.size > RC_LARGEST_FUNCTION)
		return;

	const uint8_t *code = code_of(binary, block, function);

	if (role & RC_RULE_RESUMES)
		RC_PUSH(binary->rules, binary->rule_count,
			(struct rc_call_rule){ function.address + 1,
					       { .flags = RC_RULE_RESUMES | RC_RULE_OPAQUE } });
	if (code && (role || !rc_has_usual_frame(code, function.size)))
		add_calls(binary, function, code, role);
}

size_t rc_list_rules(struct rc_binary *binary, bool whole_stacks, const struct rc_call_rule **rules)
{
	if (!binary->rules) {
		RC_AUTO_FREE uint8_t *code = rc_calloc(RC_LARGEST_FUNCTION, 1);
		struct block block = { .code = code };
		const struct rc_symbol *symbols;
		const struct rc_function *functions;
		size_t count = rc_binary_symbols(binary, &symbols);

		for (const struct rc_symbol *symbol = symbols; symbol < symbols + count; symbol++)
			if (symbol->is_function)
				add_function(binary, &block,
					     (struct rc_function){ symbol->address, symbol->size },
					     rc_classify(symbol->name), whole_stacks);
		count = rc_binary_functions(binary, &functions);
		for (size_t i = 0; i < count; i++)
			if (!rc_binary_symbol_at(binary, functions[i].address))
				add_function(binary, &block, functions[i],
					     rc_classify_at(binary, functions[i].address),
					     whole_stacks);
		binary->rules = binary->rules ?: rc_calloc(1, sizeof(*binary->rules));
	}
	*rules = binary->rules;
	return binary->rule_count;
}
