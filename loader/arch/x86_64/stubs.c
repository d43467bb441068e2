#include "engine/inline/stubs.h"

#include <assert.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "arch/x86_64/stub_offsets.h"
#include "arch/x86_64/window.h"
#include "base/clock.h"
#include "target/arch.h"

#define SAME_OFFSET(type, member, offset)                                                          \
	static_assert(offsetof(struct type, member) == (offset), #member)

SAME_OFFSET(rc_inline_probe, tags[RC_OPERAND_OBJECT], RC_PROBE_TAG_OBJECT);
SAME_OFFSET(rc_inline_probe, tags[RC_OPERAND_IMMORTAL], RC_PROBE_TAG_IMMORTAL);
SAME_OFFSET(rc_inline_probe, tags[RC_OPERAND_NOTHING], RC_PROBE_TAG_NOTHING);

SAME_OFFSET(rc_inline_probe, layout.pointer_mask, RC_PROBE_POINTER_MASK);
SAME_OFFSET(rc_inline_probe, layout.immortal_bits, RC_PROBE_IMMORTAL_BITS);
SAME_OFFSET(rc_inline_probe, layout.tag_mask, RC_PROBE_TAG_MASK);
static_assert(RC_STUB_TYPE_AND_COUNT == RC_HEADER_TYPE_AND_COUNT &&
		      RC_STUB_TYPE == RC_HEADER_TYPE && RC_STUB_CLASS == RC_HEADER_CLASS,
	      "the headers");
SAME_OFFSET(rc_inline_entry, owner, RC_ENTRY_OWNER);
SAME_OFFSET(rc_inline_entry, type, RC_ENTRY_TYPE);
SAME_OFFSET(rc_inline_entry, calls, RC_ENTRY_CALLS);
SAME_OFFSET(rc_inline_entry, site[0], RC_ENTRY_GLUE);
SAME_OFFSET(rc_inline_entry, site[1], RC_ENTRY_CALLER);
SAME_OFFSET(rc_inline_probe, return_slot, RC_PROBE_RETURN_SLOT);
SAME_OFFSET(rc_inline_table, private_entries, 0);
static_assert(sizeof(struct rc_inline_probe) == RC_PROBE_BYTES, "the constants");
static_assert(RC_ENTRY_OFFSET_MASK == (RC_PRIVATE_ENTRIES - 1) * sizeof(struct rc_inline_entry),
	      "the index");

#define JMP 0xe9
#define CALL 0xe8
#define JNE 0x85 /* after 0x0f */
#define INT3 0xcc
#define STUB_ALIGNMENT 64
#define LARGEST_STUB 768

/*
 * The numbers are offsets into `code`. A hole is an operand that we fill in; its offset is that of
 * the end of its instruction.
 */
struct stub_template {
	const uint8_t *code;
	uint64_t general, fast, size, counter_hole, gate_hole, table_hole, subject_hole;
};

/* By the kind of header, and by whether it counts by site. */
extern const struct stub_template rc_stub_templates[][2];
extern const uint8_t rc_counter_code[], rc_counter_end[];

static uint64_t here(const struct stubs *stubs)
{
	return stubs->region + stubs->size;
}

static void emit(struct stubs *stubs, const void *bytes, size_t size)
{
	memcpy(stubs->code + stubs->size, bytes, size);
	stubs->size += size;
}

/* Fills the displacement that ends at `end`. The region is chosen so that all are in reach. */
static void point_at(struct stubs *stubs, uint64_t end, uint64_t target)
{
	int32_t displacement = (int32_t)(target - end);

	memcpy(stubs->code + (end - stubs->region) - 4, &displacement, 4);
}

static void emit_branch(struct stubs *stubs, uint8_t opcode, uint64_t target)
{
	emit(stubs, (uint8_t[JUMP_BYTES]){ opcode }, JUMP_BYTES);
	point_at(stubs, here(stubs), target);
}

void stubs_begin(struct stubs *stubs, uint64_t region)
{
	stubs->region = region;
	stubs->size = stubs->jump_count = stubs->move_count = stubs->bypass_count = 0;
	memset(stubs->code, INT3, sizeof(stubs->code));
	emit(stubs, rc_counter_code, rc_counter_end - rc_counter_code);
}

uint64_t stubs_jump_target(const uint8_t *bytes, uint64_t address)
{
	int32_t displacement;

	memcpy(&displacement, bytes + 1, sizeof(displacement));
	return bytes[0] == JMP || bytes[0] == CALL ? address + JUMP_BYTES + displacement : 0;
}

static void emit_relocated(struct stubs *stubs, const cs_insn *instruction)
{
	const cs_x86 *detail = &instruction->detail->x86;
	uint64_t start = here(stubs);

	if (rc_condition_of(instruction) >= 0) {
		emit(stubs, "\x0f", 1);
		emit_branch(stubs, 0x80 | rc_condition_of(instruction), detail->operands[0].imm);
		return;
	}
	if (instruction->id == X86_INS_JMP || instruction->id == X86_INS_CALL) {
		emit_branch(stubs, instruction->id == X86_INS_JMP ? JMP : CALL,
			    detail->operands[0].imm);
		return;
	}
	emit(stubs, instruction->bytes, instruction->size);
	for (int i = 0; i < detail->op_count; i++) {
		if (detail->operands[i].type != X86_OP_MEM ||
		    detail->operands[i].mem.base != X86_REG_RIP)
			continue;

		/* It follows the ModR/M byte, and counts from the end of the instruction. */
		int32_t displacement =
			(int32_t)(detail->operands[i].mem.disp + instruction->address - start);

		memcpy(stubs->code + (start - stubs->region) + detail->encoding.modrm_offset + 1,
		       &displacement, sizeof(displacement));
	}
}

/* Runs the window's instructions and returns to the function. */
static void emit_window(struct stubs *stubs, const struct window *window)
{
	if (window->repeats_test)
		emit_relocated(stubs, window->first - 1);
	/* The patched call to the stub has pushed the return address. */
	if (window->first->id == X86_INS_CALL) {
		emit_branch(stubs, JMP, window->first->detail->x86.operands[0].imm);
		return;
	}
	for (const cs_insn *at = window->first; at < window->end; at++) {
		if (at > window->first)
			stubs->moves[stubs->move_count++] =
				(struct rc_move){ at->address, here(stubs) };
		emit_relocated(stubs, at);
	}
	emit_branch(stubs, JMP, window->end[-1].address + window->end[-1].size);
}

/* Returns its entry. It falls through to whatever is emitted next. */
static uint64_t emit_counting(struct stubs *stubs, const struct rc_inline_probe *probe,
			      uint8_t holder)
{
	stubs->size = (stubs->size + STUB_ALIGNMENT - 1) & -STUB_ALIGNMENT;

	uint8_t *constants = stubs->code + stubs->size;
	const struct stub_template *stub = &rc_stub_templates[probe->layout.header][probe->sites];
	uint64_t start = here(stubs);
	uint64_t control = stubs->region + CODE_BYTES;
	bool plain = probe->point.subject == RC_SUBJECT_OBJECT && probe->point.guard == RC_ALWAYS &&
		     !probe->point.weighted && holder == rc_arch_argument_register(0) &&
		     !probe->from_frame;

	emit(stubs, stub->code, stub->size);
	memcpy(constants, probe,
	       offsetof(struct rc_inline_probe, from_frame) + sizeof(probe->from_frame));
	/* mov %HOLDER,%rdi */
	memcpy(constants + stub->subject_hole - 3,
	       (uint8_t[]){ 0x48 | (holder & 8) >> 1, 0x89, 0xc7 | (holder & 7) << 3 }, 3);
	point_at(stubs, start + stub->counter_hole, stubs->region);
	point_at(stubs, start + stub->gate_hole,
		 control + offsetof(struct rc_inline_control, open));
	point_at(stubs, start + stub->table_hole,
		 control + offsetof(struct rc_inline_control, table));
	return start + (plain ? stub->fast : stub->general);
}

/* lea BYTES(%rsp),%rsp, which keeps the flags. */
static void emit_stack_move(struct stubs *stubs, int32_t bytes)
{
	emit(stubs, "\x48\x8d\xa4\x24", 4);
	emit(stubs, &bytes, sizeof(bytes));
}

/*
 * A weak reference's object may be freed and unmapped, so we count what the function returns. One
 * word stays on the stack, to align it for the call.
 */
static uint64_t emit_wrapper(struct stubs *stubs, struct rc_inline_probe *probe,
			     const struct window *window)
{
	probe->point.subject = RC_SUBJECT_OBJECT;
	probe->return_slot = 1;

	uint64_t counting = emit_counting(stubs, probe, rc_arch_argument_register(0));

	emit_stack_move(stubs, 8);
	emit(stubs, "\xc3", 1); /* ret */

	uint64_t function = here(stubs);

	if (window->reserved)
		emit_relocated(stubs, window->first - 1);
	emit_window(stubs, window);

	uint64_t entry = here(stubs);

	emit_stack_move(stubs, (int32_t)window->reserved - 8);
	emit_branch(stubs, CALL, function);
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
	probe->control = (void *)(stubs->region + CODE_BYTES);
	return NULL;
}

static void add_jump(struct stubs *stubs, const struct window *window, uint64_t entry)
{
	struct jump *jump = &stubs->jumps[stubs->jump_count++];
	int32_t displacement = (int32_t)(entry - window->first->address - JUMP_BYTES);

	*jump = (struct jump){ window->first->address,
			       window->end[-1].address + window->end[-1].size,
			       { window->first->id == X86_INS_CALL ? CALL : JMP } };
	memcpy(jump->bytes + 1, &displacement, sizeof(displacement));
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
	if (probe.point.subject == RC_SUBJECT_WEAK_SLOT) {
		add_jump(stubs, &window, emit_wrapper(stubs, &probe, &window));
	} else {
		add_jump(stubs, &window,
			 emit_counting(stubs, &probe,
				       rc_arch_argument_register(probe.point.argument)));
		emit_window(stubs, &window);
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
	if (after_swap)
		probe.point.guard = RC_ALWAYS;

	uint64_t counting = emit_counting(stubs, &probe, rc_arch_argument_register(0));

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

#define MEASURED_ROUNDS 5
#define MEASURED_CALLS 10000

static double time_calls(void (*function)(const void *), const void *object)
{
	double best = INFINITY;

	for (int round = 0; round < MEASURED_ROUNDS; round++) {
		double start = rc_now();

		for (int call = 0; call < MEASURED_CALLS; call++)
			function(object);
		best = fmin(best, (rc_now() - start) / MEASURED_CALLS);
	}
	return best;
}

double stubs_measure(const struct rc_layout *layout, bool sites)
{
	/* push %rbp; mov $0,%eax; pop %rbp; ret */
	static const uint8_t function[] = { 0x55, 0xb8, 0, 0, 0, 0, 0x5d, 0xc3 };
	static struct stubs stubs;
	const uint64_t object[2] = { 8 };
	const size_t plain = WIPED_OFFSET - 2 * STUB_ALIGNMENT;
	const size_t patched = WIPED_OFFSET - STUB_ALIGNMENT;
	size_t size = REGION_BYTES + sizeof(struct rc_inline_table);
	uint8_t *region =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	double seconds = 0;

	if (region == MAP_FAILED)
		return 0;

	struct rc_inline_control control = { (struct rc_inline_table *)(region + REGION_BYTES), 1,
					     0 };

	control.table->shared_limit = 1;
	stubs_begin(&stubs, (uintptr_t)region);
	stubs_add(&stubs, (struct rc_inline_probe){ .layout = *layout, .sites = sites }, 0,
		  function, sizeof(function), (uintptr_t)region + patched);
	memcpy(region, stubs.code, CODE_BYTES);
	memcpy(region + CODE_BYTES, &control, sizeof(control));
	memcpy(region + plain, function, sizeof(function));
	memcpy(region + patched, function, sizeof(function));
	memcpy(region + patched + 1, stubs.jumps[0].bytes, JUMP_BYTES);
	if (!mprotect(region, REGION_BYTES, PROT_READ | PROT_EXEC))
		seconds = time_calls((void (*)(const void *))(region + patched), object) -
			  time_calls((void (*)(const void *))(region + plain), object);
	munmap(region, size);
	return fmax(seconds, 0);
}
