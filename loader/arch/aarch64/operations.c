#include "target/operations.h"

#include "arch/aarch64/atomics.h"
#include "base/alloc.h"

#define CALLEE_SAVED 0xbff80000U /* x19 to x29, and the stack pointer */
/* BFXIL of 64 bits from bit 0, by which compilers join a count and its flags. */
#define JOINS_FIELDS(word) (((word)&0xffff0000) == 0xb3400000)

const rc_registers rc_first_argument = 1U << 0;

static struct rc_term in_register(uint8_t number)
{
	if (number == A64_ZERO)
		return rc_constant(0);
	return number == A64_NONE ? (struct rc_term){ 0 }
				  : (struct rc_term){ RC_IN_REGISTER, number, 0 };
}

static struct rc_term memory_of(const struct a64_instruction *instruction)
{
	uint8_t base = instruction->base;

	if (instruction->index != A64_NONE)
		return (struct rc_term){ 0 };
	return (struct rc_term){ base == A64_STACK_POINTER   ? RC_IN_STACK
				 : base == A64_FRAME_POINTER ? RC_IN_FRAME
							     : RC_IN_MEMORY,
				 base,
				 instruction->writeback == A64_POST_INDEX ? 0
									  : instruction->offset };
}

static bool is_one_word(const struct a64_instruction *instruction)
{
	return instruction->size == 8 && !instruction->is_pair && !instruction->is_vector;
}

static enum rc_operation_kind describe_atomic(const struct a64_instruction *atomic,
					      struct rc_operation *operation)
{
	if (!is_one_word(atomic))
		return RC_OP_OTHER;
	operation->word = memory_of(atomic);
	operation->to = in_register(atomic->result);
	if (atomic->kind == A64_COMPARE_SWAP) {
		operation->left =
			in_register(operation->parts > 1 ? atomic->first : atomic->result);
		operation->right = in_register(atomic->data);
		return RC_OP_SWAP;
	}
	if (atomic->kind == A64_ATOMIC && atomic->operation <= A64_ATOMIC_SET)
		operation->right = in_register(atomic->data);
	return RC_OP_UPDATE;
}

static enum rc_operation_kind describe_arithmetic(const struct a64_instruction *instruction,
						  struct rc_operation *operation)
{
	bool has_constant = instruction->second == A64_NONE;

	if (instruction->result == A64_ZERO)
		return RC_OP_COMPARE;
	if (!instruction->is_64_bit || instruction->inverts ||
	    (!has_constant && (instruction->shift || instruction->modifier != A64_LSL)))
		return RC_OP_OTHER;
	operation->left = in_register(instruction->first);
	operation->right = in_register(instruction->second);
	if (instruction->kind == A64_AND || instruction->kind == A64_OR) {
		if (has_constant)
			operation->right = rc_constant(instruction->immediate);
		return instruction->kind == A64_AND ? RC_OP_AND : RC_OP_OR;
	}
	if (has_constant)
		operation->constant = instruction->kind == A64_SUB ? -instruction->immediate
								   : instruction->immediate;
	return has_constant || instruction->kind == A64_ADD ? RC_OP_ADD : RC_OP_OTHER;
}

static enum rc_operation_kind describe_branch(const struct a64_instruction *branch,
					      struct rc_operation *operation)
{
	if (a64_is_relative(branch))
		operation->right = rc_constant(branch->target);
	if (branch->kind == A64_BRANCH_IF_ZERO && branch->is_64_bit)
		operation->left = in_register(branch->first);
	if (a64_is_conditional(branch))
		return RC_OP_BRANCH;
	if (!a64_is_call(branch))
		return branch->kind == A64_RETURN ? RC_OP_RETURN : RC_OP_JUMP;
	operation->writes = ~CALLEE_SAVED;
	return RC_OP_CALL;
}

static enum rc_operation_kind describe(const struct a64_instruction *instruction,
				       struct rc_operation *operation)
{
	if (a64_is_branch(instruction) || instruction->kind == A64_TRAP)
		return describe_branch(instruction, operation);
	operation->to = in_register(instruction->result);
	switch (instruction->kind) {
	case A64_BTI:
		return RC_OP_LANDING_PAD;
	case A64_LOAD:
		operation->to = in_register(instruction->data);
		operation->left = memory_of(instruction);
		return is_one_word(instruction) ? RC_OP_COPY : RC_OP_OTHER;
	case A64_STORE:
		operation->to = memory_of(instruction);
		operation->left = in_register(instruction->data);
		return is_one_word(instruction) ? RC_OP_COPY : RC_OP_OTHER;
	case A64_MOVE:
		operation->left = in_register(instruction->first);
		return instruction->is_64_bit || instruction->first == A64_ZERO ? RC_OP_COPY
										: RC_OP_OTHER;
	case A64_MOVE_IMMEDIATE:
		operation->left = rc_constant(instruction->immediate);
		return RC_OP_COPY;
	case A64_BITFIELD:
		operation->left = operation->to;
		operation->right = in_register(instruction->first);
		return JOINS_FIELDS(instruction->word) ? RC_OP_OR : RC_OP_OTHER;
	case A64_ADD:
	case A64_SUB:
	case A64_AND:
	case A64_OR:
		return describe_arithmetic(instruction, operation);
	case A64_LOAD_EXCLUSIVE: /* in a loop that is not understood */
	case A64_ATOMIC:
	case A64_COMPARE_SWAP:
		return describe_atomic(instruction, operation);
	default:
		return RC_OP_OTHER;
	}
}

struct rc_operations rc_list_operations(const struct rc_module *module, const uint8_t *code,
					size_t size, uint64_t address)
{
	struct rc_operations listing = { rc_calloc(size / A64_BYTES, sizeof(*listing.items)),
					 size / A64_BYTES };

	for (size_t i = 0, at = 0; i < listing.count; i++, at += A64_BYTES) {
		struct a64_instruction instruction = a64_decode(a64_word(code + at), address + at);
		struct rc_operation *operation = &listing.items[i];
		struct a64_instruction atomic;

		*operation = (struct rc_operation){
			.address = instruction.address,
			.size = A64_BYTES,
			.is_locked = instruction.kind == A64_LOAD_EXCLUSIVE ||
				     instruction.kind == A64_STORE_EXCLUSIVE,
			.writes = instruction.writes,
		};
		if (instruction.writeback && (instruction.offset == 8 || instruction.offset == -8))
			operation->advances = a64_bit(instruction.base);
		if (instruction.kind == A64_LOAD_EXCLUSIVE) {
			operation->parts =
				a64_exclusive_loop(code + at, size - at, address + at, &atomic);
		} else if (module && instruction.kind == A64_CALL &&
			   a64_outline_atomic(module, instruction.target, &atomic)) {
			operation->parts = 1;
			operation->writes = atomic.writes | A64_OUTLINE_SCRATCH;
		}
		operation->kind = describe(operation->parts ? &atomic : &instruction, operation);
		operation->parts = operation->parts ?: 1;
	}
	return listing;
}
