#include "stack/instruction_rules.h"

#include <string.h>

#include "base/alloc.h"
#include "target/frame_rules.h"
#include "target/stack_height.h"

#define PROLOGUE_BYTES 8
#define UNDESCRIBED (RC_RULE_OPAQUE | RC_RULE_UNSURE)
/* What follows a function, unless the next has a rule of its own. */
#define BETWEEN_FUNCTIONS (HAS_LINK_REGISTER ? RC_OPAQUE_RULE : RC_FRAME_POINTER_RULE)

static void add_rule(struct rc_binary *binary, uint64_t address, struct rc_rule rule)
{
	RC_PUSH(binary->instruction_rules, binary->instruction_rule_count,
		(struct rc_call_rule){ address + 1, rule });
}

static void add_function(struct rc_binary *binary, struct rc_function function)
{
	uint64_t limit = function.address + function.size;
	uint8_t prologue[PROLOGUE_BYTES];
	size_t size = rc_module_read(binary->file, function.address, prologue, sizeof(prologue));

	if (!size || function.size > RC_LARGEST_FUNCTION)
		return;

	const struct rc_symbol *symbol = rc_binary_symbol_at(binary, function.address);
	unsigned role = rc_classify_at(binary, function.address) & ~RC_RULE_RESUMES;

	if (rc_has_usual_frame(prologue, size) && !(role & RC_RULE_ASYNC))
		return;

	uint64_t at = function.address;
	struct rc_rule last = { 0 };

	/* An entry of the unwind table runs on over the functions that have none. */
	for (uint64_t end; at < limit && rc_binary_symbol_at(binary, at) == symbol; at = end) {
		struct rc_rule rule = rc_rule_at(binary, at, &end);

		if (end <= at || (!symbol && end == at + 1 && (rule.flags & UNDESCRIBED)))
			break;
		rule.flags |= role;
		end = end < limit ? end : limit;
		for (; at < end; at = (at | (RC_RULE_STRIDE - 1)) + 1)
			if (at % RC_RULE_STRIDE == 0 || memcmp(&rule, &last, sizeof(rule)) != 0)
				add_rule(binary, at, last = rule);
	}
	add_rule(binary, at, BETWEEN_FUNCTIONS);
}

size_t rc_list_instruction_rules(struct rc_binary *binary, const struct rc_call_rule **rules)
{
	if (!binary->instruction_rules) {
		const struct rc_symbol *symbols;
		const struct rc_function *functions;
		size_t symbol_count = rc_binary_symbols(binary, &symbols);
		size_t count = rc_binary_functions(binary, &functions);
		size_t next = 0;

		/* In address order, so that a function's first rule replaces the end of the last.
		 */
		for (size_t i = 0; i <= count; i++) {
			uint64_t until = i < count ? functions[i].address : UINT64_MAX;

			for (; next < symbol_count && symbols[next].address <= until; next++)
				if (symbols[next].is_function)
					add_function(binary,
						     (struct rc_function){ symbols[next].address,
									   symbols[next].size });
			if (i < count && !rc_binary_symbol_at(binary, until))
				add_function(binary, functions[i]);
		}
		add_function(binary, rc_linkage_stubs(binary));
		if (!binary->instruction_rules)
			binary->instruction_rules = rc_calloc(1, sizeof(**rules));
	}
	*rules = binary->instruction_rules;
	return binary->instruction_rule_count;
}
