/* The parts of a stub that are x86-64's own: see engine/inline/counting.h. */
#include <string.h>

#include "arch/x86_64/emit.h"
#include "arch/x86_64/stub_holes.h"
#include "base/alloc.h"
#include "engine/inline/counting.h"
#include "target/arch.h"
#include "target/process.h"

/* A detour's frame may overlap this much of the stub's: the registers, which are restored by then.
 */
#define SPENT_BYTES offsetof(struct rc_inline_frame, run)
#define FRAMED_DETOUR_BYTES (RC_FRAME_BYTES + 8 * 33)

/* push %rbp; mov $0,%eax; pop %rbp; ret */
const struct timed_function timed_function = { { 0x55, 0xb8, 0, 0, 0, 0, 0x5d, 0xc3 }, 8 };

bool stubs_has_shadow_stack(pid_t pid)
{
	RC_AUTO_FREE char *status = rc_proc_text(pid, "status");

	return status && strstr(status, "x86_Thread_features:\tshstk");
}

/*
 * The `ret` of a C function that takes variable arguments. Such a function saves no register but
 * the frame pointer, and has nothing to clean up.
 */
bool stubs_find_detour(struct stubs *stubs, const struct rc_code *code, uint64_t bias)
{
	const uint8_t *start = code->bytes + (memcmp(code->bytes, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4);
	uint8_t end[] = { 0x48, 0x81, 0xc4, 0, 0, 0, 0, 0xc3 }; /* add $BYTES,%rsp; ret */
	size_t size = sizeof(end);
	uint32_t bytes = 0;

	if (code->size < 16)
		return false;
	if (!memcmp(start, "\x48\x81\xec", 3)) { /* sub $BYTES,%rsp */
		memcpy(&bytes, start + 3, sizeof(bytes));
		memcpy(end + 3, &bytes, sizeof(bytes));
		if (bytes % 16 != 8 || bytes > FRAMED_DETOUR_BYTES)
			return false;
	} else if (!memcmp(start, "\x55\x48\x89\xe5\x48\x81\xec", 7)) { /* push; mov; sub */
		memcpy(end, (uint8_t[]){ 0xc9, 0xc3 }, size = 2);	/* leave; ret */
	} else {
		return false;
	}

	const uint8_t *found = memmem(code->bytes, code->size, end, size);

	if (found)
		stubs->detour =
			(struct detour){ bias + code->address + (found - code->bytes) + size - 1,
					 .bytes = bytes };
	return found;
}

uint64_t stubs_jump_target(const uint8_t *bytes, uint64_t address)
{
	int32_t displacement;

	memcpy(&displacement, bytes + 1, sizeof(displacement));
	return bytes[0] == JMP || bytes[0] == CALL ? address + JUMP_BYTES + displacement : 0;
}

int template_variant(bool saves)
{
	return saves;
}

static void fill_hole(struct stubs *stubs, uint64_t end, int kind, int32_t number,
		      struct counting *counting)
{
	uint64_t control = stubs->region + CODE_BYTES;
	const uint64_t targets[] = {
		[RC_HOLE_COUNTER] = counter_entry(stubs, ENTER_CALL),
		[RC_HOLE_GATE] = control + offsetof(struct rc_inline_control, open) - 1,
		[RC_HOLE_TABLE] = control + offsetof(struct rc_inline_control, table),
		[RC_HOLE_WRAPPER] = end,
	};

	point_at(stubs, end, kind <= RC_HOLE_WRAPPER ? targets[kind] : end + number);
	if (kind == RC_HOLE_WRAPPER)
		counting->wrapper_hole = end;
}

void fill_holes(struct stubs *stubs, const struct rc_inline_probe *probe, uint8_t holder,
		bool saves, struct counting *counting)
{
	const struct stub_template *stub = counting->stub;
	uint8_t *code = stubs->code + (counting->start - stubs->region);
	/* A fast path that needs it has pushed rsi, and perhaps three more. */
	int32_t return_offset = 8 * (probe->return_slot + 1 + 3 * saves);

	/* mov %HOLDER,%rdi */
	memcpy(code + stub->subject - 3,
	       (uint8_t[]){ 0x48 | (holder & 8) >> 1, 0x89, 0xc7 | (holder & 7) << 3 }, 3);
	for (size_t end = RC_PROBE_BYTES + 4; end <= stub->size; end++) {
		uint32_t kind;

		memcpy(&kind, stub->code + end - 4, sizeof(kind));
		kind -= RC_HOLE;
		if (kind < RC_HOLES)
			fill_hole(stubs, counting->start + end, (int)kind,
				  kind == RC_HOLE_RETURN ? return_offset
							 : probe->point.count_offset,
				  counting);
	}
}

/* An instruction on DISPLACEMENT(%rsp), given its bytes up to the ModR/M. */
static void emit_on_stack(struct stubs *stubs, const char *operation, int32_t displacement)
{
	emit(stubs, operation, strlen(operation));
	emit(stubs, "\x24", 1);
	emit(stubs, &displacement, sizeof(displacement));
}

/* Makes the frame pointer that the function will restore point at a record of the caller's. */
static void emit_frame_record(struct stubs *stubs, const struct rc_inline_probe *probe,
			      int32_t record)
{
	int32_t saved = 8 * (probe->frame_slot - 1);

	if (probe->frame_slot)
		emit_on_stack(stubs, "\x48\x87\xac", saved); /* xchg %rbp,SAVED(%rsp) */
	emit_on_stack(stubs, "\x48\x89\xac", record);	     /* mov %rbp,RECORD(%rsp) */
	emit_on_stack(stubs, "\x48\x8d\xac", record);	     /* lea RECORD(%rsp),%rbp */
	if (probe->frame_slot)
		emit_on_stack(stubs, "\x48\x87\xac", saved);
}

/*
 * Below the stub's frame go a return address and a copy of what the prologue has pushed, and the
 * function goes on with those.
 */
const char *emit_result_wrapper(struct stubs *stubs, const struct rc_inline_probe *probe,
				const struct window *window, struct counting counting,
				uint64_t body)
{
	int32_t above = RC_FRAME_BYTES + 8 * probe->return_slot;
	int32_t padding = above % 16 ? 0 : 8;
	struct detour detour = stubs->detour;
	bool framed = detour.address && !detour.bytes;
	/* From the caller's return address down to the stack pointer, at the call and at the entry.
	 */
	int32_t at_call = !detour.address ? above + padding
					  : (int32_t)(detour.bytes ?: FRAMED_DETOUR_BYTES) - 8;
	int32_t at_entry = at_call + (detour.address ? 16 : 8);
	uint64_t function = here(stubs);

	if (detour.bytes && detour.bytes - 8 + SPENT_BYTES < (size_t)above)
		return "its first instructions take too much of the stack";
	if (detour.address) {
		emit(stubs, "\x68", 1); /* push $LOW */
		emit(stubs, &detour.address, 4);
		emit_on_stack(stubs, "\xc7\x84", 4); /* movl $HIGH,4(%rsp) */
		emit(stubs, (const char *)&detour.address + 4, 4);
	}
	for (int i = 0; i < probe->return_slot; i++)
		emit_on_stack(stubs, "\xff\xb4", at_entry - 8); /* push */
	if (window->sets_frame_pointer) {
		emit(stubs, "\x48\x8d\xad", 3); /* lea -AT_ENTRY(%rbp),%rbp */
		emit(stubs, &(int32_t){ -at_entry }, 4);
	}
	if (framed)
		emit_frame_record(stubs, probe, at_entry + 8 * probe->return_slot - 8);
	emit_branch(stubs, JMP, body);

	point_at(stubs, counting.wrapper_hole, here(stubs));
	emit_stack_move(stubs, above - at_call);
	emit_hidden_call(stubs, function, at_call);
	if (detour.address)
		stubs->rules[stubs->rule_count - 1] = (struct rc_rule_slot){
			detour.address, { at_entry, framed ? 2 : 0, .flags = RC_RULE_HIDDEN }
		};
	if (framed)
		emit(stubs, "\x48\x8b\x6d\x00", 4); /* mov (%rbp),%rbp */
	emit_stack_move(stubs, at_call - above - padding);
	/* lea PADDING(%rsp),%rsi; push %rax; push %rdx; mov %rax,%rdi */
	emit(stubs, (uint8_t[]){ 0x48, 0x8d, 0x74, 0x24, padding, 0x50, 0x52, 0x48, 0x89, 0xc7 },
	     10);
	emit(stubs, "\x48\x8d", 2); /* lea PROBE(%rip),%rdx */
	emit_branch(stubs, 0x15, counting.start);
	emit_branch(stubs, CALL, counter_entry(stubs, LEAVE_CALL));
	emit(stubs, "\x5a\x58", 2); /* pop %rdx; pop %rax */
	emit_stack_move(stubs, above + padding);
	emit_return(stubs);
	return NULL;
}

/* One word stays on the stack, to align it for the call. */
uint64_t emit_weak_wrapper(struct stubs *stubs, struct rc_inline_probe *probe,
			   const struct window *window)
{
	probe->return_slot = 1;

	uint64_t counting = emit_counting(stubs, probe, rc_arch_argument_register(0), true).entry;

	emit_stack_move(stubs, 8);
	emit_return(stubs);

	uint64_t function = here(stubs);

	if (window->reserved)
		emit_relocated(stubs, window->first - 1);
	emit_window(stubs, window);

	uint64_t entry = here(stubs);

	emit_stack_move(stubs, (int32_t)window->reserved - 8);
	emit_hidden_call(stubs, function, 8);
	emit(stubs, "\x48\x89\xc7", 3); /* mov %rax,%rdi */
	emit_branch(stubs, JMP, counting);
	return entry;
}

/* Copies the code from the second instruction to the window's end, without the counting. */
const char *add_bypasses(struct stubs *stubs, const struct rc_disassembly *listing,
			 const struct window *window)
{
	const cs_insn *second = listing->instructions + 1;
	size_t length = window->end - second;

	if (stubs->bypass_count + length > MAX_BYPASSES ||
	    stubs->size + (length + 1) * sizeof(second->bytes) > CODE_BYTES)
		return "there is no room for its stub";
	for (const cs_insn *at = second; at < window->end; at++) {
		if (at <= window->first)
			stubs->bypasses[stubs->bypass_count++] =
				(struct rc_move){ at->address, here(stubs) };
		emit_relocated(stubs, at);
	}
	emit_branch(stubs, JMP, window->end_address);
	return NULL;
}

/* Goes to the counting code with the object in rdi. */
static void emit_inner_entry(struct stubs *stubs, const struct rc_inner_point *inner,
			     uint64_t counting)
{
	emit_stack_move(stubs, -RED_ZONE_BYTES);
	/* push %rdi; lea OFFSET(%HOLDER),%rdi */
	emit(stubs,
	     (uint8_t[]){ 0x57, 0x48 | inner->holder >> 3, 0x8d, 0x7c, 0x20 | (inner->holder & 7),
			  inner->offset },
	     6);
	emit_branch(stubs, JMP, counting);
}

void emit_inner_stub(struct stubs *stubs, const struct rc_inline_probe *probe,
		     const struct rc_disassembly *listing, const struct window *window,
		     const struct rc_inner_point *inner)
{
	bool after_swap = probe->count_source == RC_COUNT_IN_RESULT;
	uint64_t counting = emit_counting(stubs, probe, rc_arch_argument_register(0), true).entry;

	emit(stubs, "\x5f", 1); /* pop %rdi */
	emit_stack_move(stubs, RED_ZONE_BYTES);
	if (after_swap) {
		emit(stubs, "\x48\x39\xc0", 3); /* cmp %rax,%rax: the flags of a success */
		emit_branch(stubs, JMP, inner->probed);
	} else {
		emit_window(stubs, window);
	}
	add_jump(stubs, window, here(stubs));
	if (after_swap)
		emit_relocated(stubs, window->first);
	/* A thread on its way to the uprobe has not been counted. All up to there can run twice. */
	for (const cs_insn *at = window->first + 1;
	     at < listing->instructions + listing->count && at->address <= inner->probed; at++)
		stubs->bypasses[stubs->bypass_count++] =
			(struct rc_move){ at->address, here(stubs) };
	if (after_swap) {
		emit(stubs, "\x0f", 1);
		emit_branch(stubs, JNE, inner->probed);
	}
	emit_inner_entry(stubs, inner, counting);
}
