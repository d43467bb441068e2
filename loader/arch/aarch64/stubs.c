/* The parts of a stub that are arm64's own: see engine/inline/counting.h. */
#include <sys/auxv.h>

#include "arch/aarch64/detour.h"
#include "arch/aarch64/stub_holes.h"
#include "base/alloc.h"
#include "engine/inline/counting.h"

#define SP A64_STACK_POINTER
#define RECORD_BYTES 16
#define ADD_REGISTERS(to, first, second) (0x8b000000 | (second) << 16 | (first) << 5 | (to))
#define SUB_REGISTERS(to, first, second) (ADD_REGISTERS(to, first, second) | 0x40000000)
#define SAVED_LINK offsetof(struct rc_inline_frame, link)

/* nop; nop; ret */
const struct timed_function timed_function = {
	{ 0x1f, 0x20, 0x03, 0xd5, 0x1f, 0x20, 0x03, 0xd5, 0xc0, 0x03, 0x5f, 0xd6 }, 12
};

uint64_t stubs_jump_target(const uint8_t *bytes, uint64_t address)
{
	uint32_t word = a64_word(bytes);

	return A64_IS_B(word) || A64_IS_BL(word) ? a64_branch_target(word, address) : 0;
}

/* Every stub saves its registers. The target runs on the CPUs that we do. */
int template_variant(bool saves RC_UNUSED)
{
	return (getauxval(AT_HWCAP) & HWCAP_ATOMICS) != 0;
}

/* Puts a slot of the function's frame into a register, or for slot 0, the register `unsaved`. */
static uint32_t load_slot(unsigned to, struct rc_rule rule, unsigned slot, unsigned unsaved,
			  uint32_t pushed)
{
	bool from_frame = rule.flags & RC_RULE_FROM_FRAME;
	unsigned base = from_frame ? A64_FRAME_POINTER : SP;
	uint32_t end = rule.end_offset + (from_frame ? 0 : pushed);

	if (slot)
		return A64_LDR(to, base, end - 8 * slot);
	return unsaved == SP ? A64_ADD_WORD(to, base, end) : A64_ADD_WORD(to, unsaved, 0);
}

static uint32_t word_for(int hole, const struct rc_inline_probe *probe)
{
	struct rc_rule rule = probe->rule;
	__s8 count = probe->point.count_offset;

	switch (hole) {
	case RC_HOLE_COUNTER:
		return A64_BL;
	case RC_HOLE_GATE:
		return A64_LDR_LITERAL_W(14);
	case RC_HOLE_TABLE:
		return A64_LDR_LITERAL(14);
	case RC_HOLE_COUNT:
		return count < 0 ? A64_SUB_WORD(16, 16, -count) : A64_ADD_WORD(16, 16, count);
	case RC_HOLE_RETURN:
		return load_slot(13, rule, rule.flags & RC_RULE_LINKED ? 0 : RC_RETURN_SLOT(rule),
				 A64_LINK, RC_SITE_BYTES);
	case RC_HOLE_STACK:
		return load_slot(9, rule, 0, SP, RC_THROUGH_BYTES);
	case RC_HOLE_FRAME:
		return load_slot(10, rule, rule.frame_slot, A64_FRAME_POINTER, RC_THROUGH_BYTES);
	default:
		return A64_NOP_WORD;
	}
}

void fill_holes(struct stubs *stubs, const struct rc_inline_probe *probe, uint8_t holder,
		bool saves RC_UNUSED, struct counting *counting)
{
	const struct stub_template *stub = counting->stub;
	uint64_t control = stubs->region + CODE_BYTES;
	const uint64_t targets[RC_HOLES] = {
		[RC_HOLE_COUNTER] = counter_entry(stubs, ENTER_CALL),
		[RC_HOLE_GATE] = control + offsetof(struct rc_inline_control, open),
		[RC_HOLE_TABLE] = control + offsetof(struct rc_inline_control, table),
	};

	put_word(stubs, counting->start + stub->subject - A64_BYTES, A64_ADD_WORD(0, holder, 0));
	for (size_t at = RC_PROBE_BYTES; at < stub->size; at += A64_BYTES) {
		uint32_t hole = a64_word(stub->code + at) - RC_HOLE;

		if (hole >= RC_HOLES)
			continue;
		put_word(stubs, counting->start + at, word_for((int)hole, probe));
		if (targets[hole])
			aim(stubs, counting->start + at, targets[hole]);
		if (hole == RC_HOLE_WRAPPER)
			counting->wrapper_hole = counting->start + at;
	}
}

/* Calls a function from a frame that ends in its frame record, and that walks must pass over. */
static void emit_hidden_call(struct stubs *stubs, uint64_t function)
{
	struct rc_rule rule = RC_FRAME_POINTER_RULE;

	emit_call(stubs, function);
	rule.flags |= RC_RULE_HIDDEN;
	stubs->rules[stubs->rule_count++] = (struct rc_rule_slot){ here(stubs), rule };
}

/* The function's first instruction is taken back, and runs again below the stub's frame. */
const char *emit_result_wrapper(struct stubs *stubs, const struct rc_inline_probe *probe,
				const struct window *window, struct counting counting,
				uint64_t body)
{
	int32_t above = RC_FRAME_BYTES + (int32_t)window->reserved;
	bool takes_detour = probe->point.may_throw && stubs->detour.address;
	uint64_t function = body;

	if (window_is_undone(window)) {
		function = here(stubs);
		emit_relocated(stubs, &window->before);
		emit_jump(stubs, body);
	}
	/* The counter's answer is in w30. */
	put_word(stubs, counting.wrapper_hole, A64_CBNZ_W(A64_LINK));
	aim(stubs, counting.wrapper_hole, here(stubs));
	emit_word(stubs, A64_LDR(A64_LINK, SP, SAVED_LINK));
	emit_word(stubs, A64_XPACLRI);
	if (takes_detour)
		emit_detoured_call(stubs, function, above);
	emit_word(stubs, A64_STR(A64_FRAME_POINTER, SP, above - RECORD_BYTES));
	emit_word(stubs, A64_STR(A64_LINK, SP, above - 8));
	emit_word(stubs, A64_ADD_WORD(A64_FRAME_POINTER, SP, above - RECORD_BYTES));
	if (!takes_detour)
		emit_hidden_call(stubs, function);
	emit_word(stubs, A64_ADD_WORD(2, SP, 0));
	emit_word(stubs, A64_PUSH(0, 1));
	emit_word(stubs, A64_ADD_WORD(1, 2, 0));
	emit_aimed(stubs, A64_ADR_WORD(2), counting.start);
	emit_call(stubs, counter_entry(stubs, LEAVE_CALL));
	emit_word(stubs, A64_POP(0, 1));
	emit_stack_move(stubs, above - RECORD_BYTES);
	emit_word(stubs, A64_POP(A64_FRAME_POINTER, A64_LINK));
	emit_return(stubs);
	return NULL;
}

uint64_t emit_weak_wrapper(struct stubs *stubs, struct rc_inline_probe *probe,
			   const struct window *window)
{
	probe->rule = RC_FRAME_POINTER_RULE;

	uint64_t counting = emit_counting(stubs, probe, 0, true).entry;

	emit_word(stubs, A64_POP(A64_FRAME_POINTER, A64_LINK));
	emit_return(stubs);

	uint64_t function = here(stubs);

	if (window_is_undone(window))
		emit_relocated(stubs, &window->before);
	emit_window(stubs, window);

	uint64_t entry = here(stubs);

	emit_undo(stubs, window);
	emit_word(stubs, A64_PUSH(A64_FRAME_POINTER, A64_LINK));
	emit_word(stubs, A64_ADD_WORD(A64_FRAME_POINTER, SP, 0));
	emit_hidden_call(stubs, function);
	emit_jump(stubs, counting);
	return entry;
}

/* No other instruction lies between the uprobe and the jump. */
const char *add_bypasses(struct stubs *stubs, const struct rc_disassembly *listing RC_UNUSED,
			 const struct window *window)
{
	uint64_t copy = here(stubs);

	if (window->first.kind == A64_CALL)
		emit_address(stubs, A64_LINK, window->end_address);
	emit_window(stubs, window);
	stubs->bypasses[stubs->bypass_count++] = (struct rc_move){ window->address, copy };
	return NULL;
}

/* Goes to `failed` unless the swap succeeded. It touches neither memory nor flags. */
static void emit_swap_test(struct stubs *stubs, struct rc_swap_result swap, uint64_t failed)
{
	const uint32_t restore[] = { A64_ADD_WORD(swap.proof, swap.proof, 1),
				     ADD_REGISTERS(swap.proof, swap.proof, swap.old) };

	if (swap.has_status) {
		emit_aimed(stubs, A64_CBNZ_W(swap.proof), failed);
		return;
	}
	emit_word(stubs, SUB_REGISTERS(swap.proof, swap.proof, swap.old));
	emit_word(stubs, A64_SUB_WORD(swap.proof, swap.proof, 1));
	emit_aimed(stubs, A64_CBZ(swap.proof), here(stubs) + sizeof(restore) + 2ULL * A64_BYTES);
	emit(stubs, restore, sizeof(restore));
	emit_jump(stubs, failed);
	emit(stubs, restore, sizeof(restore));
}

/* It counts with the object in x0, and in x1 the count before a swap. */
void emit_inner_stub(struct stubs *stubs, const struct rc_inline_probe *probe,
		     const struct rc_disassembly *listing RC_UNUSED, const struct window *window,
		     const struct rc_inner_point *inner)
{
	bool after_swap = probe->count_source == RC_COUNT_IN_RESULT;
	uint64_t counting = emit_counting(stubs, probe, 0, true).entry;

	emit_word(stubs, A64_POP(0, 1));

	uint64_t body = here(stubs);

	emit_window(stubs, window);
	add_jump(stubs, window, here(stubs));
	if (after_swap)
		emit_swap_test(stubs, inner->swap, body);
	emit_word(stubs, A64_PUSH(0, 1));
	emit_word(stubs, A64_ADD_WORD(0, inner->holder, inner->offset));
	if (after_swap)
		emit_word(stubs, inner->swap.old ? A64_ADD_WORD(1, inner->swap.old, 0)
						 : A64_LDR(1, SP, 0));
	emit_jump(stubs, counting);
}
