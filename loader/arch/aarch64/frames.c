/*
 * Compilers for this CPU keep a frame pointer in every function that calls another, unless told not
 * to. A stack is followed by those alone, and is cut short at a function that has none.
 */
#include "arch/aarch64/decode.h"
#include "base/alloc.h"
#include "target/calls.h"
#include "target/space.h"

#define PROLOGUE_REACH 16384

static bool is_outermost(struct rc_binary *binary, uint64_t address, uint64_t *end)
{
	RC_AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op buffer[3];
	Dwarf_Op *steps;
	size_t count;

	binary->frames = binary->frames ?: dwarf_getcfi_elf(binary->file->elf);
	if (!binary->frames || dwarf_cfi_addrframe(binary->frames, address, &frame))
		return false;
	dwarf_frame_info(frame, NULL, end, NULL);
	/* This is how libdw says that a register is undefined. */
	return !dwarf_frame_register(frame, A64_LINK, buffer, &steps, &count) && !count && steps;
}

struct rc_rule rc_rule_at(struct rc_binary *binary, uint64_t address, uint64_t *end)
{
	struct rc_function function = rc_binary_function_at(binary, address);
	uint8_t code[PROLOGUE_REACH];

	*end = address + 1;
	if (is_outermost(binary, address, end))
		return (struct rc_rule){ .flags = RC_RULE_OUTERMOST };

	size_t size = rc_module_read(binary->file, function.address, code,
				     rc_lesser(function.size, sizeof(code)));

	return rc_sets_frame_pointer(code, size) ? RC_FRAME_POINTER_RULE
						 : (struct rc_rule){ .flags = RC_RULE_OPAQUE };
}
