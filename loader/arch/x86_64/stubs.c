#include "engine/inline/stubs.h"

#include <string.h>

#include "arch/x86_64/emit.h"
#include "arch/x86_64/stub_offsets.h"
#include "target/arch.h"

#define STUB_ALIGNMENT 64
#define LARGEST_STUB 1536
/* A detour's frame may overlap this much of the stub's: the registers, which are restored by then.
 */
#define SPENT_BYTES offsetof(struct rc_inline_frame, run)
#define FRAMED_DETOUR_BYTES (RC_FRAME_BYTES + 8 * 33)

/* The numbers are offsets into `code`. */
struct stub_template {
	const uint8_t *code;
	uint64_t general, fast, size;
	uint64_t subject; /* the end of the instruction that passes it to the counter */
};

enum counter_entry {
	ENTER_CALL,
	LEAVE_CALL,
};

/* By what it is given, what it counts by, what else it does, and whether it saves registers. */
extern const struct stub_template rc_stub_templates[][3][3][2];
extern const uint8_t rc_counter_code[], rc_counter_end[];

void stubs_begin(struct stubs *stubs, uint64_t region)
{
	stubs->region = region;
	stubs->size = stubs->jump_count = stubs->move_count = stubs->bypass_count = 0;
	stubs->rule_count = 0;
	stubs->detour = (struct detour){ 0 };
	memset(stubs->code, INT3, sizeof(stubs->code));
	emit(stubs, rc_counter_code, rc_counter_end - rc_counter_code);
}

/* Such a function saves no register but the frame pointer, and has nothing to clean up. */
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
					 bytes };
	return found;
}

uint64_t stubs_jump_target(const uint8_t *bytes, uint64_t address)
{
	int32_t displacement;

	memcpy(&displacement, bytes + 1, sizeof(displacement));
	return bytes[0] == JMP || bytes[0] == CALL ? address + JUMP_BYTES + displacement : 0;
}

static uint64_t counter_entry(const struct stubs *stubs, enum counter_entry entry)
{
	uint32_t offset;

	memcpy(&offset, rc_counter_code + entry * sizeof(offset), sizeof(offset));
	return stubs->region + offset;
}

static const struct stub_template *template_for(const struct rc_inline_probe *probe, bool saves)
{
	const struct rc_point *point = &probe->point;
	int given = point->subject == RC_SUBJECT_TYPE ? RC_STUB_NO_OBJECT : probe->layout.header;
	int by = probe->stacks	? RC_STUB_BY_STACK
		 : probe->sites ? RC_STUB_BY_SITE
				: RC_STUB_BY_TYPE;
	int extra = point->weighted		      ? RC_STUB_WEIGHTED
		    : point->guard == RC_UNLESS_DYING ? RC_STUB_UNLESS_DYING
						      : RC_STUB_PLAIN;

	/* Its usual call changes nothing, and so has no site. */
	if (point->guard == RC_IF_UNCOUNTED)
		by = RC_STUB_BY_TYPE;
	return &rc_stub_templates[given][by][extra][saves];
}

static bool has_fast_path(const struct rc_inline_probe *probe, uint8_t holder)
{
	const struct rc_point *point = &probe->point;
	bool guards = probe->layout.header == RC_HEADER_TYPE &&
		      point->subject == RC_SUBJECT_OBJECT && !point->weighted &&
		      (point->guard == RC_UNLESS_DYING ||
		       (point->guard == RC_IF_UNCOUNTED && !probe->stacks));

	/* Where an object can change its class, its type does not say that no sink wants it. */
	if (probe->sends && probe->layout.header != RC_HEADER_TYPE_AND_COUNT)
		return false;
	return (point->subject == RC_SUBJECT_OBJECT || point->subject == RC_SUBJECT_TYPE) &&
	       (point->guard == RC_ALWAYS || guards) && holder == rc_arch_argument_register(0) &&
	       !(probe->from_frame && probe->sites);
}

struct counting {
	uint64_t start; /* of its constants */
	uint64_t entry;
	uint64_t wrapper_hole; /* its end */
};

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

/* It falls through to whatever is emitted next. See stub_templates.S for `saves`. */
static struct counting emit_counting(struct stubs *stubs, const struct rc_inline_probe *probe,
				     uint8_t holder, bool saves)
{
	stubs->size = (stubs->size + STUB_ALIGNMENT - 1) & -STUB_ALIGNMENT;

	uint8_t *code = stubs->code + stubs->size;
	const struct stub_template *stub = template_for(probe, saves);
	struct counting counting = {
		here(stubs),
		.entry = here(stubs) + (has_fast_path(probe, holder) ? stub->fast : stub->general)
	};
	/* A fast path that needs it has pushed rsi, and perhaps three more. */
	int32_t return_offset = 8 * (probe->return_slot + 1 + 3 * saves);

	emit(stubs, stub->code, stub->size);
	memcpy(code, probe, offsetof(struct rc_inline_probe, point) + sizeof(probe->point));
	/* mov %HOLDER,%rdi */
	memcpy(code + stub->subject - 3,
	       (uint8_t[]){ 0x48 | (holder & 8) >> 1, 0x89, 0xc7 | (holder & 7) << 3 }, 3);
	for (size_t end = RC_PROBE_BYTES + 4; end <= stub->size; end++) {
		uint32_t kind;

		memcpy(&kind, stub->code + end - 4, sizeof(kind));
		kind -= RC_HOLE;
		if (kind < RC_HOLES)
			fill_hole(stubs, counting.start + end, (int)kind,
				  kind == RC_HOLE_RETURN ? return_offset
							 : probe->point.count_offset,
				  &counting);
	}
	return counting;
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
 * For a call whose result the counter wants. The stub's frame stays on the stack. Below it go a
 * return address and a copy of what the prologue has pushed, and the function goes on with those.
 * `body` is the end of the counting code, where the window's instructions are.
 */
static void emit_result_wrapper(struct stubs *stubs, const struct rc_inline_probe *probe,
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
	emit(stubs, "\xc3", 1); /* ret */
}

/*
 * A weak reference's object may be freed and unmapped, so we count what the function returns. One
 * word stays on the stack, to align it for the call.
 */
static uint64_t emit_weak_wrapper(struct stubs *stubs, struct rc_inline_probe *probe,
				  const struct window *window)
{
	probe->point.subject = RC_SUBJECT_OBJECT;
	probe->return_slot = 1;
	probe->count_source = RC_COUNT_RAISED;

	uint64_t counting = emit_counting(stubs, probe, rc_arch_argument_register(0), true).entry;

	emit_stack_move(stubs, 8);
	emit(stubs, "\xc3", 1); /* ret */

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

static const char *prepare_stub(const struct stubs *stubs, struct rc_inline_probe *probe,
				size_t point, const struct window *window)
{
	if (point >= RC_INLINE_POINTS || stubs->jump_count == RC_INLINE_POINTS ||
	    stubs->size + LARGEST_STUB > CODE_BYTES ||
	    stubs->bypass_count + JUMP_BYTES > MAX_BYPASSES)
		return "there is no room for its stub";
	for (const struct jump *jump = stubs->jumps; jump < stubs->jumps + stubs->jump_count;
	     jump++)
		if (jump->address <= window->end[-1].address && window->first->address < jump->end)
			return "two of its points are too close";
	for (int operand = 0; operand < RC_OPERAND_KINDS; operand++)
		probe->tags[operand] = RC_TAG(point, operand);
	probe->usual_tag = probe->tags[probe->point.guard == RC_IF_UNCOUNTED ? RC_OPERAND_UNCHANGED
									     : RC_OPERAND_OBJECT];
	probe->entry = point;
	probe->control = (void *)(stubs->region + CODE_BYTES);
	return NULL;
}

/* Copies the code from the second instruction to the window's end, without the counting. */
static const char *add_bypass(struct stubs *stubs, const cs_insn *second,
			      const struct window *window)
{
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
	emit_branch(stubs, JMP, window->end[-1].address + window->end[-1].size);
	return NULL;
}

const char *stubs_add(struct stubs *stubs, struct rc_inline_probe probe, size_t point,
		      const uint8_t *code, size_t size, uint64_t address)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(code, size, address);
	struct window window;

	const char *problem = window_at_entry(&listing, address + size, &probe, &window)
				      ?: prepare_stub(stubs, &probe, point, &window);

	if (problem)
		return problem;
	if (probe.wraps && stubs->detour.bytes &&
	    stubs->detour.bytes - 8 + SPENT_BYTES < RC_FRAME_BYTES + 8U * probe.return_slot)
		return "its first instructions take too much of the stack";
	if (probe.point.subject == RC_SUBJECT_WEAK_SLOT) {
		add_jump(stubs, &window, emit_weak_wrapper(stubs, &probe, &window));
	} else {
		/* gcc lets a caller rely on the registers that a function happens to keep. Swift's
		 * runtime is always built with clang. */
		bool saves = window.uses_scratch || probe.layout.header != RC_HEADER_TYPE_AND_COUNT;
		struct counting counting = emit_counting(
			stubs, &probe, rc_arch_argument_register(probe.point.argument), saves);
		uint64_t body = here(stubs);

		add_jump(stubs, &window, counting.entry);
		emit_window(stubs, &window);
		if (probe.wraps)
			emit_result_wrapper(stubs, &probe, &window, counting, body);
	}
	return add_bypass(stubs, listing.instructions + 1, &window);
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

const char *stubs_add_inner(struct stubs *stubs, struct rc_inline_probe probe, size_t point,
			    const uint8_t *code, size_t size, uint64_t address,
			    const struct rc_inner_point *inner)
{
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(code, size, address);
	struct window window;
	const char *problem = window_inside(&listing, address + size, inner, &probe, &window)
				      ?: prepare_stub(stubs, &probe, point, &window);
	bool after_swap = probe.point.guard == RC_IF_SWAPPED;

	if (problem)
		return problem;
	if (after_swap) {
		probe.point.guard = RC_ALWAYS;
		probe.count_source = RC_COUNT_IN_RESULT;
	}

	uint64_t counting = emit_counting(stubs, &probe, rc_arch_argument_register(0), true).entry;

	emit(stubs, "\x5f", 1); /* pop %rdi */
	emit_stack_move(stubs, RED_ZONE_BYTES);
	if (after_swap) {
		emit(stubs, "\x48\x39\xc0", 3); /* cmp %rax,%rax: the flags of a success */
		emit_branch(stubs, JMP, inner->probed);
	} else {
		emit_window(stubs, &window);
	}
	add_jump(stubs, &window, here(stubs));
	if (after_swap)
		emit_relocated(stubs, window.first);
	/* A thread on its way to the uprobe has not been counted. All up to there can run twice. */
	for (const cs_insn *at = window.first + 1;
	     at < listing.instructions + listing.count && at->address <= inner->probed; at++)
		stubs->bypasses[stubs->bypass_count++] =
			(struct rc_move){ at->address, here(stubs) };
	if (after_swap) {
		emit(stubs, "\x0f", 1);
		emit_branch(stubs, JNE, inner->probed);
	}
	emit_inner_entry(stubs, inner, counting);
	return NULL;
}
