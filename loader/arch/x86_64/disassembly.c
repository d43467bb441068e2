#include "arch/x86_64/disassembly.h"

#include "base/alloc.h"
#include "target/arch.h"

static const x86_reg names[16][RC_REGISTER_WIDTHS] = {
	{ X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL },
	{ X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL },
	{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL },
	{ X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL },
	{ X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
	{ X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
	{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
	{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
#define NUMBERED(n)                                                                                \
	{                                                                                          \
		X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B                    \
	}
	NUMBERED(8),
	NUMBERED(9),
	NUMBERED(10),
	NUMBERED(11),
	NUMBERED(12),
	NUMBERED(13),
	NUMBERED(14),
	NUMBERED(15),
};

rc_registers rc_register_of(unsigned name, int widths)
{
	for (size_t number = 0; number < RC_LENGTH(names); number++)
		for (int width = 0; width < widths; width++)
			if (names[number][width] == name)
				return 1U << number;
	return 0;
}

struct rc_disassembly rc_disassemble(const uint8_t *code, size_t size, uint64_t address)
{
	struct rc_disassembly listing = { 0 };

	if (cs_open(CS_ARCH_X86, CS_MODE_64, &listing.handle) == CS_ERR_OK &&
	    cs_option(listing.handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
		listing.count =
			cs_disasm(listing.handle, code, size, address, 0, &listing.instructions);
	return listing;
}

void rc_disassembly_close(struct rc_disassembly *listing)
{
	cs_free(listing->instructions, listing->count);
	cs_close(&listing->handle);
}

bool rc_is_branch(const struct rc_disassembly *listing, const cs_insn *instruction)
{
	return cs_insn_group(listing->handle, instruction, CS_GRP_JUMP) ||
	       cs_insn_group(listing->handle, instruction, CS_GRP_CALL);
}

bool rc_branch_target(const struct rc_disassembly *listing, const cs_insn *instruction,
		      uint64_t *target)
{
	const cs_x86_op *operand = &instruction->detail->x86.operands[0];

	*target = operand->imm;
	return rc_is_branch(listing, instruction) && operand->type == X86_OP_IMM;
}

const cs_insn *rc_jump_destination(const struct rc_disassembly *listing, const cs_insn *branch)
{
	uint64_t target;

	if (!rc_branch_target(listing, branch, &target))
		return NULL;
	for (size_t i = 0; i < listing->count; i++)
		if (listing->instructions[i].address == target)
			return &listing->instructions[i];
	return NULL;
}

int rc_condition_of(const cs_insn *instruction)
{
	const uint8_t *bytes = instruction->bytes;

	if ((bytes[0] & 0xf0) == 0x70)
		return bytes[0] & 0xf;
	return bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80 ? bytes[1] & 0xf : -1;
}

bool rc_keeps_arguments(const cs_insn *instruction, unsigned subject)
{
	const cs_x86_op *destination = &instruction->detail->x86.operands[0];

	switch (instruction->id) {
	case X86_INS_ENDBR64:
	case X86_INS_TEST:
	case X86_INS_CMP:
	case X86_INS_NOP:
		return true;
	case X86_INS_MOV:
	case X86_INS_MOVZX:
	case X86_INS_MOVABS:
	case X86_INS_LEA:
	case X86_INS_SUB:
	case X86_INS_XOR:
		break;
	default:
		return false;
	}

	if (subject > 2)
		return false;

	rc_registers kept = 1U << rc_arch_argument_register(0) |
			    1U << rc_arch_argument_register(1) |
			    1U << rc_arch_argument_register(subject);

	return destination->type == X86_OP_REG &&
	       !(rc_register_of(destination->reg, RC_REGISTER_WIDTHS) & kept);
}

bool rc_fills_object(const cs_insn *instruction)
{
	const cs_x86_op *to = &instruction->detail->x86.operands[0];

	switch (instruction->id) {
	case X86_INS_XCHG:
		if (to[1].type != X86_OP_REG || to[1].reg != X86_REG_EAX)
			return false;
		/* fallthrough */
	case X86_INS_MOV:
	case X86_INS_MOVD:
	case X86_INS_MOVQ:
	case X86_INS_MOVUPS:
	case X86_INS_PUNPCKLQDQ:
		return to->type == X86_OP_MEM ? to->mem.base == X86_REG_RDI
					      : to->reg >= X86_REG_XMM0 && to->reg <= X86_REG_XMM15;
	default:
		return false;
	}
}

bool rc_branches_into(const struct rc_disassembly *listing, uint64_t first, uint64_t last)
{
	uint64_t target;

	for (size_t i = 0; i < listing->count; i++)
		if (rc_branch_target(listing, &listing->instructions[i], &target) &&
		    target >= first && target <= last)
			return true;
	return false;
}
