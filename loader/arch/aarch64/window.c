/* Chooses a window. */
#include "base/alloc.h"
#include "engine/inline/emit.h"

#define ZERO_CONDITION 0
#define STACK_ALIGNMENT 16
/* One instruction can add this, and a stub's frame, to the stack pointer. */
#define LARGEST_FRAME 3072
/* The instructions of an exclusive pair's loop lie within 128 bytes. */
#define LONGEST_PAIR 32
#define FRAME_REGISTERS                                                                            \
	(a64_bit(A64_FRAME_POINTER) | a64_bit(A64_LINK) | a64_bit(A64_STACK_POINTER))
/* x16 and up: a hook's own, and those that a function keeps. */
#define NOT_SPARE 0xffff0000

static const char unusual[] = "it does not start as a function usually does";
static const char calls_or_jumps[] = "it calls or jumps in its first instructions";

/* The bytes that it takes from the stack, if it does nothing else to registers; or 0. */
static int64_t reserves(const struct a64_instruction *instruction)
{
	int64_t bytes = 0;

	if (instruction->writes != a64_bit(A64_STACK_POINTER))
		return 0;
	if (instruction->kind == A64_STORE && instruction->writeback == A64_PRE_INDEX)
		bytes = -instruction->offset;
	else if (instruction->kind == A64_SUB && instruction->first == A64_STACK_POINTER &&
		 instruction->second == A64_NONE && instruction->is_64_bit)
		bytes = (int64_t)instruction->immediate;
	return bytes > 0 && bytes % STACK_ALIGNMENT == 0 ? bytes : 0;
}

/*
 * Whether it does nothing but write registers. Other hints are left out: after PACM, the next
 * instruction signs with its own address, and so must stay where it is.
 */
static bool only_computes(const struct a64_instruction *instruction)
{
	return (instruction->kind >= A64_ADR && instruction->kind <= A64_LOAD) ||
	       (instruction->kind >= A64_PREFETCH && instruction->kind <= A64_BTI) ||
	       instruction->kind == A64_BARRIER || instruction->kind == A64_READ_SYSTEM;
}

/* A call that takes this branch is not seen, but it has no object. */
static bool skips_null(const struct a64_instruction *instruction, unsigned subject)
{
	return instruction->kind == A64_BRANCH_IF_ZERO && instruction->first == subject &&
	       instruction->condition == ZERO_CONDITION && instruction->is_64_bit;
}

static bool is_exclusive(const struct a64_instruction *instruction)
{
	return instruction->kind == A64_LOAD_EXCLUSIVE || instruction->kind == A64_STORE_EXCLUSIVE;
}

/* Whether an exclusive load leads to it, with no store or CLREX between. */
static bool follows_exclusive_load(const struct rc_disassembly *listing, size_t index)
{
	for (size_t back = 1; back <= index && back <= LONGEST_PAIR; back++) {
		struct a64_instruction at = instruction_at(listing, index - back);

		if (is_exclusive(&at) || at.kind == A64_CLEAR_EXCLUSIVE || !a64_falls_through(&at))
			return at.kind == A64_LOAD_EXCLUSIVE;
	}
	return false;
}

/* The store may be at a branch's target, as in a loop that starts in its middle. */
static bool leads_to_exclusive_store(const struct rc_disassembly *listing, size_t index,
				     bool follows_branches)
{
	for (size_t i = index; i < listing->count && i - index < LONGEST_PAIR; i++) {
		struct a64_instruction at = instruction_at(listing, i);

		if (follows_branches && a64_is_direct_jump(&at) &&
		    leads_to_exclusive_store(listing, (at.target - listing->address) / A64_BYTES,
					     false))
			return true;
		if (is_exclusive(&at) || !a64_falls_through(&at))
			return at.kind == A64_STORE_EXCLUSIVE;
	}
	return false;
}

static const char *take(const struct rc_disassembly *listing, size_t index, struct window *window)
{
	struct a64_instruction first = instruction_at(listing, index);

	window->first = first;
	window->address = first.address;
	window->end_address = first.address + A64_BYTES;
	/* A stub's own accesses could clear the monitor each time, and the loop would never end. */
	if (is_exclusive(&first) || (follows_exclusive_load(listing, index) &&
				     leads_to_exclusive_store(listing, index, true)))
		return "its jump would part an exclusive load from its store";
	switch (first.kind) {
	case A64_UNKNOWN:
		return "not all of it can be decoded";
	case A64_CALL_REGISTER:
	case A64_SYSTEM_CALL:
		return calls_or_jumps;
	case A64_BTI: /* an indirect branch must find it here */
	case A64_HINT:
	case A64_TRAP:
		return unusual;
	default:
		return NULL;
	}
}

/*
 * The first instruction stays. It may be the landing pad of indirect calls. And a uprobe that is
 * put there or taken away would overwrite our jump.
 */
static const char *take_second(const struct rc_disassembly *listing, struct window *window)
{
	if (listing->count < 2 || listing->address % A64_BYTES)
		return "it is too short for a jump";

	struct a64_instruction before = instruction_at(listing, 0);

	*window = (struct window){ .before = before,
				   .reserved = reserves(&before),
				   .signs = before.word == A64_PACIASP ||
					    before.word == A64_PACIBSP };
	for (size_t i = 0; i < listing->count; i++) {
		struct a64_instruction each = instruction_at(listing, i);

		/* After a prologue, a jump to the start is a new call. Without one, it may be a
		 * loop. */
		if ((a64_is_direct_jump(&each) || each.kind == A64_CALL) &&
		    (each.target == listing->address + A64_BYTES ||
		     (each.target == listing->address && !window_is_undone(window))))
			return "it branches back into its first instructions";
	}
	return take(listing, 1, window);
}

/* Whether what the counter reads is still as the caller passed it. */
static bool may_precede(const struct window *window, const struct rc_point *point)
{
	const struct a64_instruction *before = &window->before;
	a64_registers needed = FRAME_REGISTERS;

	if (window_is_undone(window))
		return true;
	if (point->subject == RC_SUBJECT_OBJECT && skips_null(before, point->argument))
		return true;
	/* A wrapper for a weak reference reads only the result. */
	if (point->subject != RC_SUBJECT_NONE && point->subject != RC_SUBJECT_WEAK_SLOT)
		needed |= a64_bit(point->argument);
	if (point->weighted)
		needed |= a64_bit(1);
	if (point->born_in_argument)
		needed |= a64_bit(point->born_in_argument - 1);
	return !(before->writes & needed) &&
	       (only_computes(before) ||
		(before->kind == A64_STORE && point->subject == RC_SUBJECT_TYPE));
}

/* The slot that the first instruction has pushed a register into, or 0. */
static unsigned slot_of(const struct window *window, unsigned number)
{
	const struct a64_instruction *push = &window->before;

	if (!window->reserved || push->kind != A64_STORE || !push->is_64_bit)
		return 0;
	return push->data == number    ? window->reserved / 8
	       : push->data2 == number ? window->reserved / 8 - 1
				       : 0;
}

static const char *describe_frame(struct rc_rule rule, struct rc_inline_probe *probe)
{
	bool linked = rule.flags & RC_RULE_LINKED;
	uint32_t words = rule.end_offset / 8;

	if (!probe->sites && !probe->stacks)
		return NULL;
	if ((rule.flags & (RC_RULE_OUTERMOST | RC_RULE_OPAQUE | RC_RULE_UNSURE)) ||
	    rule.end_offset > LARGEST_FRAME || rule.end_offset % 8 ||
	    (linked ? rule.flags & RC_RULE_FROM_FRAME : (uint32_t)RC_RETURN_SLOT(rule) > words))
		return "its return address cannot be found";
	/* A slot below the stack pointer has been popped. */
	if (rule.frame_slot > words)
		rule.frame_slot = 0;
	probe->rule = rule;
	return NULL;
}

const char *window_at_entry(const struct rc_disassembly *listing, uint64_t end RC_UNUSED,
			    struct rc_inline_probe *probe, struct window *window)
{
	const char *problem = take_second(listing, window);

	if (problem)
		return problem;
	if (!may_precede(window, &probe->point))
		return unusual;
	if (window->reserved > LARGEST_FRAME)
		return "its first instructions take too much of the stack";

	bool calls = window->first.kind == A64_CALL;
	unsigned saved = slot_of(window, A64_LINK);
	struct rc_rule rule = { .end_offset = window->reserved, .flags = RC_RULE_LINKED };

	/* A wrapper gives the function another frame, and may use the vector registers. */
	if ((probe->wraps || probe->point.subject == RC_SUBJECT_WEAK_SLOT) &&
	    (calls || (!window_is_undone(window) &&
		       ((window->before.reads & FRAME_REGISTERS) ||
			window->before.kind == A64_VECTOR || window->before.is_vector))))
		return "its result cannot be seen";
	/* The jump is then a call too, which overwrites the link register. */
	if (calls) {
		rule.flags = saved ? 0 : RC_RULE_OPAQUE;
		rule.return_depth = saved - 1;
	}
	return describe_frame(rule, probe);
}

const char *window_after_first(const struct rc_disassembly *listing, uint64_t end RC_UNUSED,
			       unsigned arguments, struct window *window)
{
	const char *problem = take_second(listing, window);

	if (problem)
		return problem;

	const struct a64_instruction *before = &window->before;
	bool can_repeat = skips_null(before, 0) ||
			  (only_computes(before) && !(before->reads & FRAME_REGISTERS) &&
			   !(before->writes & (NOT_SPARE | (a64_bit(arguments) - 1))));

	if (window_is_undone(window) ? window->reserved > LARGEST_FRAME : !can_repeat)
		return unusual;
	return window->first.kind == A64_CALL ? calls_or_jumps : NULL;
}

/* One instruction is room enough, so the jump goes where the uprobe does. */
const char *window_inside(const struct rc_disassembly *listing, uint64_t end,
			  const struct rc_inner_point *inner, struct rc_inline_probe *probe,
			  struct window *window)
{
	struct rc_rule rule = inner->rule;

	*window = (struct window){ 0 };
	if (inner->probed < listing->address || inner->probed + A64_BYTES > end ||
	    (inner->probed | listing->address) % A64_BYTES)
		return "not all of it can be decoded";

	const char *problem = take(listing, (inner->probed - listing->address) / A64_BYTES, window);

	if (window->first.kind == A64_CALL && (rule.flags & RC_RULE_LINKED))
		rule.flags = RC_RULE_OPAQUE;
	if (!(rule.flags & RC_RULE_FROM_FRAME))
		rule.end_offset += INNER_STUB_BYTES;
	/* What has been popped must not seem to lie in the stub's part. */
	if (rule.frame_slot > inner->rule.end_offset / 8)
		rule.frame_slot = 0;
	return problem ?: describe_frame(rule, probe);
}
