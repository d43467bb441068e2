#include "target/listing_x86_64.h"

#include "base/alloc.h"

struct rc_listing rc_disassemble(const uint8_t *code, size_t size, uint64_t address)
{
	struct rc_listing listing = { 0 };

	if (cs_open(CS_ARCH_X86, CS_MODE_64, &listing.handle) == CS_ERR_OK &&
	    cs_option(listing.handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
		listing.count =
			cs_disasm(listing.handle, code, size, address, 0, &listing.instructions);
	return listing;
}

void rc_listing_close(struct rc_listing *listing)
{
	cs_free(listing->instructions, listing->count);
	cs_close(&listing->handle);
}

bool rc_is_branch(const struct rc_listing *listing, const cs_insn *instruction)
{
	return cs_insn_group(listing->handle, instruction, CS_GRP_JUMP) ||
	       cs_insn_group(listing->handle, instruction, CS_GRP_CALL);
}

bool rc_branch_target(const struct rc_listing *listing, const cs_insn *instruction,
		      uint64_t *target)
{
	const cs_x86_op *operand = &instruction->detail->x86.operands[0];

	*target = operand->imm;
	return rc_is_branch(listing, instruction) && operand->type == X86_OP_IMM;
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

	static const x86_reg arguments[][4] = {
		{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
		{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
		{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL },
	};

	for (size_t i = 0; i < RC_LENGTH(arguments); i++)
		for (size_t width = 0; (i < 2 || i == subject) && width < 4; width++)
			if (destination->reg == arguments[i][width])
				return false;
	return destination->type == X86_OP_REG && subject < RC_LENGTH(arguments);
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

bool rc_branches_into(const struct rc_listing *listing, uint64_t first, uint64_t last)
{
	uint64_t target;

	for (size_t i = 0; i < listing->count; i++)
		if (rc_branch_target(listing, &listing->instructions[i], &target) &&
		    target >= first && target <= last)
			return true;
	return false;
}
