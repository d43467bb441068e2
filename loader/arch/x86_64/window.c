/* Chooses a window. */
#include "engine/inline/emit.h"

#define FLAGS_SEARCH 32
#define ARGUMENT_REGISTERS 6
#define UNKNOWN_BYTES (-1)
#define MOST_COPIED_WORDS 32

static bool is_comparison(const cs_insn *instruction)
{
	return instruction->id == X86_INS_TEST || instruction->id == X86_INS_CMP;
}

static bool only_moves(const cs_insn *instruction)
{
	switch (instruction->id) {
	case X86_INS_ENDBR64:
	case X86_INS_NOP:
	case X86_INS_MFENCE:
	case X86_INS_PUSH:
	case X86_INS_POP:
	case X86_INS_MOV:
	case X86_INS_MOVZX:
	case X86_INS_MOVSX:
	case X86_INS_MOVSXD:
	case X86_INS_MOVABS:
	case X86_INS_MOVQ:
	case X86_INS_MOVAPS:
	case X86_INS_MOVUPS:
	case X86_INS_PXOR:
	case X86_INS_XORPS:
	case X86_INS_NOT:
	case X86_INS_LEA:
		return true;
	default:
		return false;
	}
}

/* Whether the code from there on may read flags before it sets them. A stub loses them. */
static bool needs_flags(const struct rc_disassembly *listing, const cs_insn *at)
{
	const cs_insn *end = listing->instructions + listing->count;

	for (int step = 0; at && at < end && step < FLAGS_SEARCH; step++) {
		switch (at->id) {
		case X86_INS_TEST:
		case X86_INS_CMP:
		case X86_INS_ADD:
		case X86_INS_SUB:
		case X86_INS_AND:
		case X86_INS_OR:
		case X86_INS_XOR:
		case X86_INS_INC:
		case X86_INS_DEC:
		case X86_INS_NEG:
		case X86_INS_IMUL:
		case X86_INS_SHL:
		case X86_INS_SHR:
		case X86_INS_SAR:
		case X86_INS_BT:
		case X86_INS_BTS:
		case X86_INS_BTR:
		case X86_INS_XADD:
		case X86_INS_CMPXCHG:
		case X86_INS_CALL:
		case X86_INS_RET:
			return false;
		case X86_INS_JMP:
			at = rc_jump_destination(listing, at);
			break;
		default:
			if (!only_moves(at++))
				return true;
		}
	}
	return true;
}

static rc_registers register_written(const cs_insn *instruction)
{
	const cs_x86_op *to = &instruction->detail->x86.operands[0];

	return to->type == X86_OP_REG && instruction->id != X86_INS_PUSH &&
			       !is_comparison(instruction)
		       ? rc_register_of(to->reg, RC_REGISTER_WIDTHS)
		       : 0;
}

/* The bytes that it takes from the stack, or UNKNOWN_BYTES. */
static int64_t reserves(const cs_insn *instruction)
{
	const cs_x86_op *from = &instruction->detail->x86.operands[1];
	int64_t bytes = UNKNOWN_BYTES;

	if (instruction->id == X86_INS_PUSH)
		return 8;
	if (register_written(instruction) != rc_register_of(X86_REG_RSP, 1))
		return 0;
	if (instruction->id == X86_INS_SUB && from->type == X86_OP_IMM)
		bytes = from->imm;
	else if (instruction->id == X86_INS_ADD && from->type == X86_OP_IMM)
		bytes = -from->imm;
	else if (instruction->id == X86_INS_LEA && from->mem.base == X86_REG_RSP &&
		 !from->mem.index)
		bytes = -from->mem.disp;
	return bytes > 0 && bytes % 8 == 0 ? bytes : UNKNOWN_BYTES;
}

/* The stub may run after it: the arguments are intact, and the red zone is not in use. */
static bool may_precede(const cs_insn *instruction, const struct rc_point *point)
{
	if (reserves(instruction))
		return reserves(instruction) > 0;
	return rc_keeps_arguments(instruction, point->argument);
}

/* A call can be led through the stub by its displacement alone, and so return where it did. */
static bool is_direct_call(const struct rc_disassembly *listing, const cs_insn *instruction)
{
	return instruction->id == X86_INS_CALL && instruction->size == JUMP_BYTES &&
	       rc_branch_target(listing, instruction, &(uint64_t){ 0 });
}

/* No branch may lead to an address from `entry` up to the end of the jump. */
static const char *extend(const struct rc_disassembly *listing, uint64_t end, uint64_t entry,
			  struct window *window)
{
	const cs_insn *last = listing->instructions + listing->count - 1;
	size_t length = 0;

	for (window->end = window->first; length < JUMP_BYTES; length += window->end++->size) {
		const cs_insn *at = window->end;

		if (at > last || (length + at->size < JUMP_BYTES &&
				  (at->id == X86_INS_RET || at->id == X86_INS_JMP)))
			return "it is too short for a jump";
		if (rc_is_branch(listing, at) && rc_condition_of(at) < 0 &&
		    !(at == window->first && is_direct_call(listing, at)) &&
		    !(at->id == X86_INS_JMP && rc_branch_target(listing, at, &(uint64_t){ 0 })))
			return "it calls or jumps in its first instructions";
	}
	window->address = window->first->address;
	window->end_address = window->address + length;
	if (rc_branches_into(listing, entry, window->end_address - 1))
		return "it branches back into its first instructions";
	return last->address + last->size == end ? NULL : "not all of it can be decoded";
}

/* False if what runs before the stub loses the frame pointer, or takes too much of the stack. */
static bool describe_frame(const cs_insn *first, const cs_insn *end, struct rc_inline_probe *probe)
{
	int64_t words = end->id == X86_INS_CALL;
	int64_t frame = -1; /* the words that were taken before it was pushed */

	for (const cs_insn *at = first; at < end; at++) {
		const cs_x86_op *operand = &at->detail->x86.operands[0];

		if (frame < 0 && at->id == X86_INS_PUSH && operand->type == X86_OP_REG &&
		    operand->reg == X86_REG_RBP)
			frame = words - (end->id == X86_INS_CALL);
		if (frame < 0 && register_written(at) == rc_register_of(X86_REG_RBP, 1))
			return false;
		words += reserves(at) / 8;
	}
	probe->return_slot = words;
	probe->frame_slot = frame < 0 ? 0 : words - frame;
	return words <= UINT8_MAX;
}

/* Whether the prologue's frame can be copied elsewhere: nothing but rbp points into it. */
static bool can_move_frame(const cs_insn *first, const struct rc_inline_probe *probe,
			   struct window *window)
{
	for (const cs_insn *at = first; at < window->first; at++) {
		const cs_x86_op *from = &at->detail->x86.operands[1];

		if (at->detail->x86.op_count < 2 || reserves(at) || is_comparison(at))
			continue;

		x86_reg source = from->type == X86_OP_MEM   ? from->mem.base
				 : from->type == X86_OP_REG ? from->reg
							    : X86_REG_INVALID;
		bool to_frame_pointer = register_written(at) == rc_register_of(X86_REG_RBP, 1);

		if (at->id == X86_INS_MOV && from->type == X86_OP_REG && source == X86_REG_RSP &&
		    to_frame_pointer)
			window->sets_frame_pointer = true;
		else if (source == X86_REG_RSP || (window->sets_frame_pointer &&
						   (source == X86_REG_RBP || to_frame_pointer)))
			return false;
	}
	return window->first->id != X86_INS_CALL && probe->return_slot <= MOST_COPIED_WORDS;
}

static const char *try_start(const struct rc_disassembly *listing, uint64_t end,
			     const cs_insn *start, struct rc_inline_probe *probe,
			     struct window *window)
{
	const cs_insn *first = listing->instructions;
	bool wraps = probe->point.subject == RC_SUBJECT_WEAK_SLOT;

	*window = (struct window){ .first = start };
	/* Comparing twice does no harm. A function's own flags start as garbage. */
	if (is_comparison(start - 1))
		window->repeats_test = true;
	else if (start > first + 1 && needs_flags(listing, start))
		return "it needs its flags";
	else if (!only_moves(first) && !reserves(first) && !rc_fills_object(first) &&
		 needs_flags(listing, start))
		return "it does not start as a function usually does";
	window->reserved = reserves(first);
	for (const cs_insn *at = first; at < start; at++)
		window->uses_scratch |= rc_fills_object(at) ||
					(register_written(at) & (rc_register_of(X86_REG_RAX, 1) |
								 rc_register_of(X86_REG_R10, 1) |
								 rc_register_of(X86_REG_R11, 1)));

	const char *problem = extend(listing, end, first->address, window);

	if (!problem && wraps && start->id == X86_INS_CALL)
		return "it calls or jumps in its first instructions";
	if (!problem && !wraps && (probe->sites || probe->stacks) &&
	    !describe_frame(first, start, probe))
		return "its return address cannot be found";
	if (!problem && probe->wraps && !can_move_frame(first, probe, window))
		return "its result cannot be seen";
	return problem;
}

/*
 * The window never includes the first instruction: a uprobe put there later would run the file's
 * copy of it, and resume in the middle of our jump. The best window is one instruction as long as
 * the jump, since no thread can be stopped inside it. A wrapper (see emit_weak_wrapper) must undo
 * all that ran before it, so its window starts at the second instruction.
 */
const char *window_at_entry(const struct rc_disassembly *listing, uint64_t end,
			    struct rc_inline_probe *probe, struct window *window)
{
	const struct rc_point *point = &probe->point;
	const cs_insn *first = listing->instructions;

	if (listing->count < 2 || !(may_precede(first, point) ||
				    (point->subject == RC_SUBJECT_TYPE && rc_fills_object(first))))
		return "it does not start as a function usually does";

	const cs_insn *last = first + 1;

	while (point->subject != RC_SUBJECT_WEAK_SLOT && last + 1 < first + listing->count &&
	       may_precede(last, point))
		last++;
	for (const cs_insn *at = first + 1; at <= last; at++)
		if (at->size >= JUMP_BYTES && !rc_is_branch(listing, at) &&
		    !try_start(listing, end, at, probe, window))
			return NULL;

	const char *problem = try_start(listing, end, first + 1, probe, window);

	for (const cs_insn *at = first + 2; problem && at <= last; at++)
		if (!try_start(listing, end, at, probe, window))
			return NULL;
	return problem;
}

/* It changes no argument and no register that a caller keeps, and reads nothing that it changes. */
static bool can_repeat(const cs_insn *instruction, unsigned arguments)
{
	const cs_x86_op *operands = instruction->detail->x86.operands;
	rc_registers spare = rc_register_of(X86_REG_RAX, 1) | rc_register_of(X86_REG_R10, 1) |
			     rc_register_of(X86_REG_R11, 1);
	bool clears = instruction->id == X86_INS_XOR && operands[1].type == X86_OP_REG &&
		      operands[0].reg == operands[1].reg;

	for (unsigned i = arguments; i < ARGUMENT_REGISTERS; i++)
		spare |= 1U << rc_arch_argument_register(i);
	if (instruction->id == X86_INS_ENDBR64 || instruction->id == X86_INS_NOP ||
	    is_comparison(instruction))
		return true;
	/* At a function's start, a spare register holds nothing that is worth reading. */
	return (clears || (only_moves(instruction) && instruction->id != X86_INS_POP)) &&
	       (register_written(instruction) & spare);
}

const char *window_after_first(const struct rc_disassembly *listing, uint64_t end,
			       unsigned arguments, struct window *window)
{
	const cs_insn *first = listing->instructions;

	if (listing->count < 2 ||
	    !(reserves(first) ? reserves(first) > 0 : can_repeat(first, arguments)))
		return "it does not start as a function usually does";
	*window = (struct window){ .first = first + 1, .reserved = reserves(first) };
	if (window->first->id == X86_INS_CALL)
		return "it calls or jumps in its first instructions";
	return extend(listing, end, first->address, window);
}

const char *window_inside(const struct rc_disassembly *listing, uint64_t end,
			  const struct rc_inner_point *inner, struct rc_inline_probe *probe,
			  struct window *window)
{
	size_t words = inner->rule.end_offset / 8;
	bool from_frame = inner->rule.flags & RC_RULE_FROM_FRAME;
	size_t below = from_frame ? 0 : INNER_STUB_WORDS;

	*window = (struct window){ 0 };
	for (size_t i = 0; i < listing->count; i++)
		if (listing->instructions[i].address == inner->start)
			window->first = &listing->instructions[i];
	if (!window->first)
		return "not all of it can be decoded";
	if (needs_flags(listing, window->first))
		return "it needs its flags";
	if ((probe->sites || probe->stacks) && words + below > UINT8_MAX)
		return "its return address cannot be found";
	probe->from_frame = from_frame;
	probe->return_slot = below + words - 1;
	probe->frame_slot = inner->rule.frame_slot ? below + words - inner->rule.frame_slot + 1 : 0;
	return extend(listing, end, inner->start + 1, window);
}
