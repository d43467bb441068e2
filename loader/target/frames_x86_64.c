/* Unwind rules from .eh_frame. */
#include <dwarf.h>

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

/* How many words below the frame's end a register is saved, or one of the values above. */
static int slot_of(Dwarf_Frame *frame, int number)
{
	Dwarf_Op room[3];
	Dwarf_Op *steps;
	size_t count;

	if (dwarf_frame_register(frame, number, room, &steps, &count))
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

struct rc_rule rc_rule_at(struct rc_binary *binary, uint64_t address, uint64_t *end)
{
	RC_AUTO_FREE Dwarf_Frame *frame = NULL;

	*end = address + 1;
	binary->frames = binary->frames ?: dwarf_getcfi_elf(binary->file->elf);
	if (!binary->frames || dwarf_cfi_addrframe(binary->frames, address, &frame))
		return (struct rc_rule){ .flags = RC_RULE_OPAQUE };
	dwarf_frame_info(frame, NULL, end, NULL);
	return rule_of(frame);
}
