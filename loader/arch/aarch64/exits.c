#include "target/exits.h"

#include "arch/aarch64/decode.h"
#include "base/alloc.h"

size_t rc_list_exits(const struct rc_module *module, struct rc_function function, uint64_t **exits)
{
	struct rc_code code;
	size_t count = 0;

	*exits = NULL;
	rc_module_code(module, function, &code);
	for (size_t at = 0; at + A64_BYTES <= code.size; at += A64_BYTES) {
		struct a64_instruction exit = a64_decode(a64_word(code.bytes + at), 0);

		if (exit.kind != A64_RETURN)
			continue;
		/* The kernel can neither emulate nor step RETAA, and refuses a probe on it. */
		if (exit.authenticates)
			return 0;
		RC_PUSH(*exits, count, code.address + at);
	}
	return count;
}

/* The kernel emulates a return here, so no other exit is cheaper. */
uint64_t rc_find_early_exit(struct rc_binary *binary RC_UNUSED,
			    struct rc_function function RC_UNUSED)
{
	return 0;
}
