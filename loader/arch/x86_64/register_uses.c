#include "target/register_uses.h"

#include <sys/reg.h>

#include "arch/x86_64/disassembly.h"
#include "base/alloc.h"

/* Without the three in which Swift passes arguments. */
const struct rc_preserved_register rc_preserved[] = { { 6, RBP }, { 3, RBX }, { 15, R15 } };
const size_t rc_preserved_count = RC_LENGTH(rc_preserved);
const uint16_t rc_preserved_unless_thrown = 0;
const unsigned rc_stack_pointer_in_dwarf = 7;

static uint16_t preserved_among(rc_registers registers)
{
	static const x86_reg names[] = { X86_REG_RBP, X86_REG_RBX, X86_REG_R15 };
	uint16_t set = 0;

	for (size_t i = 0; i < RC_LENGTH(names); i++)
		set |= registers & rc_register_of(names[i], 1) ? 1U << i : 0;
	return set;
}

static struct rc_register_use use_of(const cs_insn *instruction)
{
	const cs_x86 *detail = &instruction->detail->x86;
	const cs_x86_op *operands = detail->operands;
	bool clears = instruction->id == X86_INS_XOR && operands[1].type == X86_OP_REG &&
		      operands[0].type == X86_OP_REG && operands[0].reg == operands[1].reg;
	bool loads = instruction->id == X86_INS_MOV || instruction->id == X86_INS_MOVABS ||
		     instruction->id == X86_INS_MOVZX || instruction->id == X86_INS_MOVSXD ||
		     instruction->id == X86_INS_LEA || instruction->id == X86_INS_POP;
	/* Writing the low 32 bits clears the rest. */
	bool overwrites = (clears || loads) && operands->type == X86_OP_REG &&
			  rc_register_of(operands->reg, 2);
	rc_registers read = 0;

	for (int i = overwrites; i < detail->op_count && !clears; i++) {
		if (operands[i].type == X86_OP_REG)
			read |= rc_register_of(operands[i].reg, RC_REGISTER_WIDTHS);
		if (operands[i].type == X86_OP_MEM)
			read |= rc_register_of(operands[i].mem.base, RC_REGISTER_WIDTHS) |
				rc_register_of(operands[i].mem.index, RC_REGISTER_WIDTHS);
	}
	for (int i = 0; i < instruction->detail->regs_read_count; i++)
		read |= rc_register_of(instruction->detail->regs_read[i], RC_REGISTER_WIDTHS);
	return (struct rc_register_use){
		.address = instruction->address,
		.read = preserved_among(read),
		.overwritten = overwrites ? preserved_among(rc_register_of(operands->reg, 2)) : 0
	};
}

size_t rc_list_register_uses(struct rc_binary *binary RC_UNUSED, const uint8_t *code, size_t size,
			     uint64_t address, struct rc_register_use **uses)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(code, size, address);

	*uses = rc_calloc(listing.count, sizeof(**uses));
	for (size_t i = 0; i < listing.count; i++) {
		const cs_insn *instruction = &listing.instructions[i];
		struct rc_register_use use = use_of(instruction);
		bool returns = cs_insn_group(listing.handle, instruction, CS_GRP_RET);
		bool jumps = cs_insn_group(listing.handle, instruction, CS_GRP_JUMP);
		const cs_insn *target = jumps ? rc_jump_destination(&listing, instruction) : NULL;

		use.read = returns ? UINT16_MAX : use.read;
		use.goes_on = !returns && instruction->id != X86_INS_JMP &&
			      instruction->id != X86_INS_UD2;
		use.jumps = jumps;
		use.destination =
			target ? (size_t)(target - listing.instructions) : RC_NO_DESTINATION;
		(*uses)[i] = use;
	}
	return listing.count;
}
