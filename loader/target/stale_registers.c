#include "target/stale_registers.h"

#include <assert.h>
#include <dwarf.h>
#include <string.h>

#include "base/alloc.h"
#include "base/index.h"
#include "target/register_uses.h"
#include "target/registers.h"
#include "unwind.h"

#define DEEPEST 64
/* Of code, for all threads together. */
#define MOST_BYTES_DECODED (1 << 20)

/* A walk over a function's instructions. Each is met with the old value, and with a new one. */
struct walk {
	bool *seen;
	size_t *pending;
	size_t count;
};

static void reach(struct walk *walk, size_t instruction, bool overwritten)
{
	size_t state = 2 * instruction + overwritten;

	if (!walk->seen[state])
		walk->pending[walk->count++] = state;
	walk->seen[state] = true;
}

/*
 * Whether no path from `start` reads the register, and one overwrites it and comes round again.
 * Outside a loop, a dead register may be the last pointer to what a program means to keep for good.
 */
static bool is_stale(const struct rc_register_use *uses, size_t count, size_t start,
		     unsigned wanted)
{
	RC_AUTO_FREE bool *seen = rc_calloc(2 * count, sizeof(*seen));
	RC_AUTO_FREE size_t *pending = rc_calloc(2 * count, sizeof(*pending));
	struct walk walk = { seen, pending, 0 };

	for (reach(&walk, start, false); walk.count;) {
		size_t state = pending[--walk.count];
		const struct rc_register_use *use = &uses[state / 2];
		bool was_overwritten = state % 2;
		bool overwritten = was_overwritten || use->overwritten & wanted;
		bool is_last = state / 2 + 1 == count;
		bool leaves = (use->jumps && use->destination == RC_NO_DESTINATION) ||
			      (use->goes_on && is_last);

		if ((!was_overwritten && (use->read | use->passed) & wanted) ||
		    (leaves && !overwritten))
			return false;
		if (use->destination != RC_NO_DESTINATION)
			reach(&walk, use->destination, overwritten);
		if (use->goes_on && !is_last)
			reach(&walk, state / 2 + 1, overwritten);
	}
	return seen[2 * start + 1];
}

/* Sets of registers. */
struct call_site {
	uint64_t key; /* its return address */
	uint16_t stale;
	uint16_t passed;
	uint16_t overwritten; /* anywhere in its function */
};

struct clearing {
	struct rc_space *space;
	struct rc_binaries *binaries;
	pid_t pid;
	struct rc_index sites;
	uint64_t bytes_decoded;
};

static void examine(struct clearing *clearing, struct rc_binary *binary, uint64_t address,
		    struct call_site *site)
{
	struct rc_function function = rc_binary_function_at(binary, address - 1);

	site->overwritten = UINT16_MAX;
	if (!function.size || function.size > MOST_BYTES_DECODED - clearing->bytes_decoded)
		return;
	clearing->bytes_decoded += function.size;

	RC_AUTO_FREE uint8_t *code = rc_calloc(function.size, 1);
	RC_AUTO_FREE struct rc_register_use *uses = NULL;
	size_t size = rc_module_read(binary->file, function.address, code, function.size);
	size_t count = rc_list_register_uses(binary, code, size, function.address, &uses);

	site->overwritten = 0;
	for (size_t start = 0; start < count; start++) {
		site->overwritten |= uses[start].overwritten;
		if (!start || uses[start].address != address)
			continue;
		site->passed = uses[start - 1].passed;
		for (size_t i = 0; i < rc_preserved_count; i++)
			if (is_stale(uses, count, start, 1U << i))
				site->stale |= 1U << i;
	}
}

struct frame {
	uint64_t address;
	uint64_t stack_pointer;
	uint8_t *places[RC_MOST_PRESERVED]; /* where the copy has this frame's values */
	unsigned saved;			    /* by the function that this frame has called */
	unsigned taken; /* by an inner frame, for values of its own, without saving them */
};

/* Leaves `place` as it is if the frame has not saved the register. False at an unusual rule. */
static bool find_saved(struct rc_space *space, Dwarf_Frame *rules, int number, uint64_t end,
		       uint8_t **place)
{
	Dwarf_Op room[3];
	Dwarf_Op *steps;
	size_t count;

	if (dwarf_frame_register(rules, number, room, &steps, &count) ||
	    (count && (count != 2 || steps[0].atom != DW_OP_call_frame_cfa ||
		       steps[1].atom != DW_OP_plus_uconst)))
		return false;
	if (count)
		*place = rc_space_at(space, end + steps[1].number, 8);
	return *place;
}

/*
 * Moves to the caller. `link` is the link register, in the innermost frame of a CPU that has one,
 * and else null. False at any rule but the usual ones.
 */
static bool unwind(struct rc_space *space, struct rc_binary *binary, uint64_t address,
		   uint8_t *link, struct frame *frame)
{
	RC_AUTO_FREE Dwarf_Frame *rules = NULL;
	Dwarf_Op *steps;
	size_t count;

	binary->frames = binary->frames ?: dwarf_getcfi_elf(binary->file->elf);
	if (!binary->frames || dwarf_cfi_addrframe(binary->frames, address, &rules) ||
	    dwarf_frame_cfa(rules, &steps, &count) || count != 1 || steps->atom != DW_OP_bregx ||
	    (steps->number != rc_stack_pointer_in_dwarf &&
	     steps->number != rc_preserved[0].in_dwarf))
		return false;

	uint64_t base = steps->number == rc_stack_pointer_in_dwarf ? frame->stack_pointer
								   : rc_load_word(frame->places[0]);
	uint64_t end = base + steps->number2;

	/* Only a function that keeps its return address in a register can do without a stack. */
	if (end < frame->stack_pointer + !link ||
	    !find_saved(space, rules, dwarf_frame_info(rules, NULL, NULL, NULL), end, &link))
		return false;
	frame->saved = 0;
	for (size_t i = 0; i < rc_preserved_count; i++) {
		const uint8_t *before = frame->places[i];

		if (!find_saved(space, rules, rc_preserved[i].in_dwarf, end, &frame->places[i]))
			return false;
		frame->saved |= (frame->places[i] != before) << i;
	}
	frame->taken &= ~frame->saved;
	frame->stack_pointer = end;
	frame->address = RC_RETURN_ADDRESS(rc_load_word(link));
	return true;
}

static void clear_frame(struct clearing *clearing, struct frame *frame, struct rc_binary *binary,
			uint64_t address)
{
	bool added;
	struct call_site *site = rc_index_item(&clearing->sites, &frame->address, &added);

	if (added)
		examine(clearing, binary, address, site);

	/* A callee that has saved an argument's register only ever restores it from there. */
	unsigned stale = site->stale & (~site->passed | frame->saved) & ~frame->taken;

	frame->taken |= site->overwritten & rc_preserved_unless_thrown;
	for (size_t i = 0; i < rc_preserved_count; i++)
		if (stale >> i & 1)
			memset(frame->places[i], 0, 8);
}

static void clear_thread(struct clearing *clearing, struct rc_thread_state *thread)
{
	struct frame frame = { .address = thread->program_counter,
			       .stack_pointer = thread->stack_pointer };

	assert(rc_preserved_count > 0 && rc_preserved_count <= RC_MOST_PRESERVED);
	for (size_t i = 0; i < rc_preserved_count; i++)
		frame.places[i] = (uint8_t *)&thread->registers[rc_preserved[i].in_ptrace];
	for (int depth = 0; depth < DEEPEST; depth++) {
		const struct rc_module *module =
			rc_space_module_at(clearing->space, frame.address, PF_X);
		struct rc_binary *binary =
			module ? rc_binary_of(clearing->binaries, clearing->pid, module) : NULL;

		if (!binary)
			return;
		if (depth)
			clear_frame(clearing, &frame, binary, frame.address - module->bias);
		if (!unwind(clearing->space, binary, frame.address - module->bias - (depth > 0),
			    HAS_LINK_REGISTER && !depth ? (uint8_t *)&thread->link : NULL, &frame))
			return;
	}
}

void rc_clear_stale_registers(struct rc_space *space, struct rc_binaries *binaries, pid_t pid)
{
	struct clearing clearing = { .space = space,
				     .binaries = binaries,
				     .pid = pid,
				     .sites = RC_INDEX_OF(struct call_site) };

	for (size_t i = 0; i < space->thread_count; i++)
		if (space->threads[i].has_registers &&
		    rc_thread_is_in_system_call(space, &space->threads[i]))
			clear_thread(&clearing, &space->threads[i]);
	rc_index_clear(&clearing.sites);
}
