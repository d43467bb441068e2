#include "target/operations.h"

#include "arch/x86_64/disassembly.h"
#include "base/alloc.h"

#define CALLEE_SAVED 0xf038U /* rbx, rsp, rbp and r12 to r15 */

const rc_registers rc_first_argument = 1U << 7;

static struct rc_term in_register(unsigned name, int widths)
{
	rc_registers bit = rc_register_of(name, widths);

	return bit ? (struct rc_term){ RC_IN_REGISTER, __builtin_ctz(bit), 0 }
		   : (struct rc_term){ 0 };
}

static struct rc_term operand_of(const cs_x86_op *operand)
{
	if (operand->type == X86_OP_IMM)
		return rc_constant(operand->imm);
	if (operand->type == X86_OP_REG)
		return in_register(operand->reg, RC_REGISTER_WIDTHS);

	const x86_op_mem *memory = &operand->mem;
	struct rc_term base = in_register(memory->base, 1);

	if (operand->type != X86_OP_MEM || !base.kind || memory->index || memory->segment)
		return (struct rc_term){ 0 };
	return (struct rc_term){ memory->base == X86_REG_RSP   ? RC_IN_STACK
				 : memory->base == X86_REG_RBP ? RC_IN_FRAME
							       : RC_IN_MEMORY,
				 base.number, memory->disp };
}

static rc_registers written_by(const struct rc_disassembly *listing, const cs_insn *instruction)
{
	cs_regs read;
	cs_regs written;
	uint8_t read_count;
	uint8_t written_count;
	/* Capstone 4 takes a TEST for a write, and misses that of a CMPXCHG. */
	rc_registers all = instruction->id == X86_INS_CMPXCHG ? rc_register_of(X86_REG_RAX, 1) : 0;

	if (instruction->id == X86_INS_TEST)
		return 0;
	if (instruction->id == X86_INS_CALL)
		return ~CALLEE_SAVED;
	if (cs_regs_access(listing->handle, instruction, read, &read_count, written,
			   &written_count))
		return UINT32_MAX;
	for (int i = 0; i < written_count; i++)
		all |= rc_register_of(written[i], RC_REGISTER_WIDTHS);
	return all;
}

static void describe_branch(const struct rc_disassembly *listing, const cs_insn *branch,
			    struct rc_operation *operation)
{
	const cs_insn *before = branch - (branch > listing->instructions);
	const cs_x86_op *tested = before->detail->x86.operands;

	operation->right = operand_of(branch->detail->x86.operands);
	operation->kind = branch->id == X86_INS_CALL  ? RC_OP_CALL
			  : branch->id == X86_INS_JMP ? RC_OP_JUMP
						      : RC_OP_BRANCH;
	if (rc_condition_of(branch) >= 0 && before->id == X86_INS_TEST && tested->size == 8 &&
	    rc_is_same_term(operand_of(tested), operand_of(tested + 1)))
		operation->left = operand_of(tested);
}

static void describe_locked(const cs_insn *instruction, struct rc_operation *operation)
{
	const cs_x86_op *operands = instruction->detail->x86.operands;

	if (instruction->id == X86_INS_OR && operands->mem.base == X86_REG_RSP) {
		operation->kind = RC_OP_FENCE;
		return;
	}
	if (operands->size != 8)
		return;
	operation->kind = instruction->id == X86_INS_CMPXCHG ? RC_OP_SWAP : RC_OP_UPDATE;
	operation->word = operand_of(operands);
	if (instruction->id == X86_INS_CMPXCHG) {
		operation->to = operation->left = in_register(X86_REG_RAX, 1);
		operation->right = operand_of(operands + 1);
	} else if (instruction->id == X86_INS_XADD) {
		operation->to = operation->right = operand_of(operands + 1);
	}
}

static enum rc_operation_kind describe_sum(const cs_insn *instruction,
					   struct rc_operation *operation)
{
	const cs_x86_op *from = &instruction->detail->x86.operands[1];
	bool subtracts = instruction->id == X86_INS_SUB;

	if (instruction->id == X86_INS_LEA) {
		operation->left = in_register(from->mem.base, 1);
		operation->right = in_register(from->mem.index, 1);
		operation->constant = from->mem.disp;
		return operation->left.kind && from->mem.scale == 1 ? RC_OP_ADD : RC_OP_OTHER;
	}
	if (from->type != X86_OP_IMM)
		return operation->right.kind && !subtracts ? RC_OP_ADD : RC_OP_OTHER;
	operation->constant = subtracts ? -(uint64_t)from->imm : (uint64_t)from->imm;
	operation->right = (struct rc_term){ 0 };
	return RC_OP_ADD;
}

static enum rc_operation_kind describe_result(const cs_insn *instruction,
					      struct rc_operation *operation)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	bool moves = instruction->id == X86_INS_MOV || instruction->id == X86_INS_MOVABS;
	struct rc_term to = x86->op_count ? operand_of(x86->operands) : (struct rc_term){ 0 };
	struct rc_term from =
		x86->op_count > 1 ? operand_of(x86->operands + 1) : (struct rc_term){ 0 };
	/* Writing the low half of a register clears the rest. */
	bool is_half = to.kind == RC_IN_REGISTER && x86->operands->size == 4;

	operation->to = to;
	if (is_half && instruction->id == X86_INS_XOR && rc_is_same_term(to, from)) {
		operation->left = rc_constant(0);
		return RC_OP_COPY;
	}
	if (moves && (x86->operands->size == 8 || (is_half && from.kind == RC_CONSTANT))) {
		operation->left = from;
		return RC_OP_COPY;
	}
	if (x86->operands->size != 8)
		return RC_OP_OTHER;
	operation->left = to;
	operation->right = from;
	switch (instruction->id) {
	case X86_INS_AND:
		return RC_OP_AND;
	case X86_INS_OR:
	case X86_INS_BTS:
	case X86_INS_BTR:
		return RC_OP_OR;
	case X86_INS_INC:
	case X86_INS_DEC:
		operation->constant = instruction->id == X86_INS_INC ? 1 : -1;
		return RC_OP_ADD;
	case X86_INS_LEA:
	case X86_INS_ADD:
	case X86_INS_SUB:
		return describe_sum(instruction, operation);
	default:
		return RC_OP_OTHER;
	}
}

static struct rc_operation describe(const struct rc_disassembly *listing,
				    const cs_insn *instruction)
{
	struct rc_operation operation = {
		.address = instruction->address,
		.size = instruction->size,
		.parts = 1,
		.is_locked = instruction->detail->x86.prefix[0] == X86_PREFIX_LOCK,
		.writes = written_by(listing, instruction),
	};

	if (operation.is_locked)
		describe_locked(instruction, &operation);
	else if (rc_is_branch(listing, instruction))
		describe_branch(listing, instruction, &operation);
	else if (instruction->id == X86_INS_RET)
		operation.kind = RC_OP_RETURN;
	else if (instruction->id == X86_INS_ENDBR64)
		operation.kind = RC_OP_LANDING_PAD;
	else if (instruction->id == X86_INS_MFENCE)
		operation.kind = RC_OP_FENCE;
	else if (instruction->id == X86_INS_CMP || instruction->id == X86_INS_TEST)
		operation.kind = RC_OP_COMPARE;
	else if (instruction->id != X86_INS_NOP)
		operation.kind = describe_result(instruction, &operation);
	return operation;
}

struct rc_operations rc_list_operations(const struct rc_module *module RC_UNUSED,
					const uint8_t *code, size_t size, uint64_t address)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(code, size, address);
	struct rc_operation *items = rc_calloc(listing.count, sizeof(*items));

	for (size_t i = 0; i < listing.count; i++)
		items[i] = describe(&listing, &listing.instructions[i]);
	return (struct rc_operations){ items, listing.count };
}
