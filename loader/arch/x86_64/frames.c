/* What x86-64's instructions do to a frame. */
#include "arch/x86_64/disassembly.h"
#include "base/alloc.h"
#include "target/frame_rules.h"
#include "target/stack_height.h"

#define FUNCTION_ALIGNMENT 16

const int rc_dwarf_numbers[RC_SAVED_COUNT] = {
	[RC_SAVED_FRAME] = 6,
	[RC_SAVED_RETURN] = 16,
	[RC_SAVED_CONTEXT] = 14,
};
const int rc_dwarf_stack_pointer = 7;

static bool is_register(const cs_x86_op *operand, x86_reg name)
{
	return operand->type == X86_OP_REG && operand->reg == name;
}

static void add_changes(struct rc_frame_step *step, const cs_insn *instruction)
{
	const cs_x86_op *to = &instruction->detail->x86.operands[0];
	const cs_x86_op *from = to + 1;
	bool is_frame = is_register(to, X86_REG_RBP) || instruction->id == X86_INS_LEAVE;
	bool is_needed = is_frame || is_register(to, X86_REG_R14);
	enum rc_saved saved = is_frame ? RC_SAVED_FRAME : RC_SAVED_CONTEXT;

	if (instruction->id == X86_INS_PUSH) {
		rc_add_frame_change(step, RC_GROWS_STACK, 0, 8);
		if (is_needed)
			rc_add_frame_change(step, RC_SAVES, saved, 0);
	} else if (instruction->id == X86_INS_POP || instruction->id == X86_INS_LEAVE) {
		if (is_needed)
			rc_add_frame_change(step, RC_RESTORES, saved, 0);
		rc_add_frame_change(step, RC_GROWS_STACK, 0, -8);
	} else if (instruction->id == X86_INS_MOV && is_frame && is_register(from, X86_REG_RSP)) {
		rc_add_frame_change(step, RC_SETS_FRAME, 0, 0);
	} else if (is_register(to, X86_REG_RSP) && instruction->id != X86_INS_CMP) {
		bool adds = instruction->id == X86_INS_ADD;

		if ((adds || instruction->id == X86_INS_SUB) && from->type == X86_OP_IMM)
			rc_add_frame_change(step, RC_GROWS_STACK, 0, adds ? -from->imm : from->imm);
		else
			rc_add_frame_change(step, RC_LOSES_STACK, 0, 0);
	}
}

size_t rc_list_frame_steps(const uint8_t *code, size_t size, struct rc_frame_step **steps)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(code, size, 0);

	*steps = rc_calloc(listing.count, sizeof(**steps));
	for (size_t i = 0; i < listing.count; i++) {
		const cs_insn *instruction = &listing.instructions[i];
		struct rc_frame_step *step = &(*steps)[i];

		step->offset = instruction->address;
		step->size = instruction->size;
		step->jumps = instruction->id != X86_INS_CALL &&
			      rc_branch_target(&listing, instruction, &step->target);
		step->falls_through = instruction->id != X86_INS_JMP &&
				      instruction->id != X86_INS_RET &&
				      instruction->id != X86_INS_UD2;
		add_changes(step, instruction);
	}
	return listing.count;
}

/* Only one with a frame pointer can be recognised. */
bool rc_may_start_function(const uint8_t *code, size_t size, size_t offset)
{
	return offset % FUNCTION_ALIGNMENT == 0 &&
	       rc_sets_frame_pointer(code + offset, size - offset);
}

uint64_t rc_signature_bits(void)
{
	return 0;
}
