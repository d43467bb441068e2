#include "engine/inline/window_x86_64.h"

/* The stub may run after it: the arguments are intact, and flags and red zone are not in use. */
static bool may_precede(const cs_insn *instruction, const struct rc_point *point)
{
	switch (instruction->id) {
	case X86_INS_PUSH:
		return true;
	case X86_INS_ENDBR64:
	case X86_INS_MOV:
	case X86_INS_MOVZX:
	case X86_INS_MOVABS:
	case X86_INS_LEA:
		return rc_keeps_arguments(instruction, point->argument);
	default:
		return false;
	}
}

/* The bytes that it takes from the stack, if it is `sub $BYTES,%rsp`. */
static int64_t reserves(const cs_insn *instruction)
{
	const cs_x86_op *operands = instruction->detail->x86.operands;

	return instruction->id == X86_INS_SUB && operands[0].type == X86_OP_REG &&
			       operands[0].reg == X86_REG_RSP && operands[1].type == X86_OP_IMM
		       ? operands[1].imm
		       : 0;
}

/* A test of a register, as for null, and what acts on it. Running the test twice does no harm. */
static bool is_early_test(const cs_insn *instruction)
{
	const cs_x86_op *operands = instruction->detail->x86.operands;

	return instruction->id == X86_INS_TEST && operands[0].type == X86_OP_REG &&
	       operands[1].type != X86_OP_MEM &&
	       (rc_condition_of(instruction + 1) >= 0 || instruction[1].id == X86_INS_SETE ||
		instruction[1].id == X86_INS_SETNE);
}

/*
 * Never the first instruction: a uprobe put there later runs it from the file, and would go on in
 * the middle of our jump. Best is one instruction that is long enough by itself, as no thread can
 * be inside it.
 */
static const cs_insn *choose_start(const struct rc_listing *listing, const struct rc_point *point)
{
	const cs_insn *first = listing->instructions;
	const cs_insn *last = first + listing->count - 1;

	/* The one push stays on the stack and aligns it for the wrapper's call. */
	if (point->subject == RC_SUBJECT_WEAK_SLOT) {
		first += first < last && first->id == X86_INS_ENDBR64;
		return first < last && first->id == X86_INS_PUSH ? first + 1 : NULL;
	}
	for (const cs_insn *at = first; at < last && may_precede(at, point); at++)
		if (at[1].size >= JUMP_BYTES && !rc_is_branch(listing, at + 1))
			return at + 1;
	return first < last && (may_precede(first, point) || reserves(first) > 0 ||
				is_early_test(first) ||
				(point->subject == RC_SUBJECT_TYPE && rc_fills_object(first)))
		       ? first + 1
		       : NULL;
}

/* No branch may lead to an address from `entry` up to the end of the jump. */
static const char *extend(const struct rc_listing *listing, uint64_t end, uint64_t entry,
			  struct window *window)
{
	const cs_insn *last = listing->instructions + listing->count - 1;
	size_t length = 0;

	for (window->end = window->first; length < JUMP_BYTES; length += window->end++->size) {
		if (window->end > last || window->end->id == X86_INS_RET)
			return "it is too short for a jump";
		if (rc_is_branch(listing, window->end) && rc_condition_of(window->end) < 0)
			return "it calls or jumps in its first instructions";
	}
	if (rc_branches_into(listing, entry, window->first->address + length - 1))
		return "it branches back into its first instructions";
	return last->address + last->size == end ? NULL : "not all of it can be decoded";
}

/* False if what runs before the stub moves the stack in another way, or loses the frame pointer. */
static bool describe_frame(const cs_insn *first, const cs_insn *end, struct rc_inline_probe *probe)
{
	for (const cs_insn *at = first; at < end; at++) {
		x86_reg operand = at->detail->x86.operands[0].type == X86_OP_REG
					  ? at->detail->x86.operands[0].reg
					  : X86_REG_INVALID;
		bool is_frame = operand == X86_REG_RBP || operand == X86_REG_EBP;

		if (at->id == X86_INS_PUSH) {
			probe->return_slot++;
			probe->frame_slot += probe->frame_slot || is_frame;
		} else if (at == first && reserves(at) && reserves(at) / 8 <= UINT8_MAX) {
			probe->return_slot = reserves(at) / 8;
		} else if (operand == X86_REG_RSP || (is_frame && !probe->frame_slot)) {
			return false;
		}
	}
	return true;
}

const char *window_at_entry(const struct rc_listing *listing, uint64_t end,
			    struct rc_inline_probe *probe, struct window *window)
{
	const cs_insn *start = listing->count ? choose_start(listing, &probe->point) : NULL;

	if (!start)
		return "it does not start as a function usually does";
	*window = (struct window){ .first = start, .repeats_test = start[-1].id == X86_INS_TEST };

	const char *problem = extend(listing, end, listing->instructions->address, window);

	if (!problem && probe->sites && !describe_frame(listing->instructions, start, probe))
		return "its return address cannot be found";
	return problem;
}

const char *window_inside(const struct rc_listing *listing, uint64_t end,
			  const struct rc_inner_point *inner, struct rc_inline_probe *probe,
			  struct window *window)
{
	size_t words = inner->rule.end_offset / 8;

	*window = (struct window){ 0 };
	for (size_t i = 0; i < listing->count; i++)
		if (listing->instructions[i].address == inner->start)
			window->first = &listing->instructions[i];
	if (!window->first)
		return "not all of it can be decoded";
	probe->from_frame = inner->rule.flags & RC_RULE_FROM_FRAME;
	probe->return_slot = words - 1;
	probe->frame_slot = inner->rule.frame_slot ? words - inner->rule.frame_slot + 1 : 0;
	return extend(listing, end, inner->start + 1, window);
}
