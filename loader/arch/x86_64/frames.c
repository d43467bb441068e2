/* Unwind rules from .eh_frame. */
#include <dwarf.h>

#include "arch/x86_64/stack_height.h"
#include "base/alloc.h"
#include "target/calls.h"

/* DWARF's numbers for them. */
enum {
	RBP = 6,
	RSP = 7,
	R14 = 14,
	RETURN_ADDRESS = 16
};
enum {
	UNCHANGED = 0,
	UNDEFINED = -1,
	ELSEWHERE = -2
};

#define LARGEST_FRAME (1U << 24)
#define LARGEST_UNDESCRIBED 16384
#define LARGEST_UNNAMED 1024
#define FUNCTION_ALIGNMENT 16

/* How many words below the frame's end a register is saved, or one of the values above. */
static int slot_of(Dwarf_Frame *frame, int number)
{
	Dwarf_Op buffer[3];
	Dwarf_Op *steps;
	size_t count;

	if (dwarf_frame_register(frame, number, buffer, &steps, &count))
		return ELSEWHERE;
	if (!count)
		return steps ? UNDEFINED : UNCHANGED;
	if (count != 2 || steps[0].atom != DW_OP_call_frame_cfa ||
	    steps[1].atom != DW_OP_plus_uconst || steps[1].number % 8 ||
	    -steps[1].number > 8 * UINT8_MAX)
		return ELSEWHERE;
	return (int)(-steps[1].number / 8);
}

static struct rc_rule rule_of(Dwarf_Frame *frame)
{
	int frame_slot = slot_of(frame, RBP);
	int context_slot = slot_of(frame, R14);
	Dwarf_Op *end;
	size_t count;

	if (slot_of(frame, RETURN_ADDRESS) == UNDEFINED)
		return (struct rc_rule){ .flags = RC_RULE_OUTERMOST };
	if (slot_of(frame, RETURN_ADDRESS) != 1 || frame_slot == ELSEWHERE ||
	    dwarf_frame_cfa(frame, &end, &count) || count != 1 || end->atom != DW_OP_bregx ||
	    (end->number != RBP && end->number != RSP) || end->number2 > LARGEST_FRAME)
		return (struct rc_rule){ .flags = RC_RULE_OPAQUE };
	return (struct rc_rule){ end->number2, frame_slot < 0 ? 0 : frame_slot,
				 context_slot < 0 ? 0 : context_slot,
				 end->number == RBP ? RC_RULE_FROM_FRAME : 0 };
}

/* With no symbol either: by the nearest prologue before it, if that leads there. */
static struct rc_rule rule_without_symbol(const struct rc_binary *binary, uint64_t address)
{
	uint64_t last = address & -FUNCTION_ALIGNMENT;
	uint8_t code[LARGEST_UNNAMED + 2 * FUNCTION_ALIGNMENT];

	for (uint64_t start = last; last - start < LARGEST_UNNAMED; start -= FUNCTION_ALIGNMENT) {
		size_t size = rc_module_read(binary->file, start, code,
					     last - start + 2 * FUNCTION_ALIGNMENT);

		if (!rc_sets_frame_pointer(code, size))
			continue;

		struct rc_rule rule =
			rc_rule_from_code(code, size, address - start, &(uint64_t){ 0 });

		rule.flags |= RC_RULE_UNSURE;
		return rule;
	}
	return (struct rc_rule){ .flags = RC_RULE_OPAQUE };
}

static struct rc_rule rule_without_description(struct rc_binary *binary, uint64_t address,
					       uint64_t *end)
{
	const struct rc_symbol *symbol = rc_binary_symbol_at(binary, address);
	uint8_t code[LARGEST_UNDESCRIBED];

	if (!symbol)
		return rule_without_symbol(binary, address);

	size_t size = rc_module_read(binary->file, symbol->address, code,
				     symbol->size < sizeof(code) ? symbol->size : sizeof(code));

	if (rc_sets_frame_pointer(code, size)) {
		*end = symbol->address + symbol->size;
		return RC_FRAME_POINTER_RULE;
	}

	struct rc_rule rule = rc_rule_from_code(code, size, address - symbol->address, end);

	*end += symbol->address;
	return rule;
}

struct rc_rule rc_rule_at(struct rc_binary *binary, uint64_t address, uint64_t *end)
{
	RC_AUTO_FREE Dwarf_Frame *frame = NULL;

	*end = address + 1;
	binary->frames = binary->frames ?: dwarf_getcfi_elf(binary->file->elf);
	if (!binary->frames || dwarf_cfi_addrframe(binary->frames, address, &frame))
		return rule_without_description(binary, address, end);
	dwarf_frame_info(frame, NULL, end, NULL);
	return rule_of(frame);
}
