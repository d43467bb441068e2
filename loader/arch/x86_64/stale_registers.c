#include "target/stale_registers.h"

#include <dwarf.h>
#include <string.h>
#include <sys/reg.h>

#include "arch/x86_64/disassembly.h"
#include "base/alloc.h"
#include "target/registers.h"
#include "target/words.h"

#define DEEPEST 64
#define DWARF_RBP 6
#define DWARF_RSP 7
/* Of code, for all threads together. */
#define MOST_BYTES_DECODED (1 << 20)

/* Those that a callee preserves, except the three in which Swift passes arguments. */
static const struct {
	x86_reg name;
	int in_dwarf;
	int in_ptrace;
} preserved[] = { { X86_REG_RBP, DWARF_RBP, RBP },
		  { X86_REG_RBX, 3, RBX },
		  { X86_REG_R15, 15, R15 } };

#define PRESERVED RC_LENGTH(preserved)

enum use {
	UNTOUCHED,
	READ,
	OVERWRITTEN,
};

static enum use use_of(const struct rc_disassembly *listing, const cs_insn *instruction,
		       rc_registers wanted)
{
	const cs_x86 *detail = &instruction->detail->x86;
	const cs_x86_op *operands = detail->operands;
	bool clears = instruction->id == X86_INS_XOR && operands[1].type == X86_OP_REG &&
		      operands[0].type == X86_OP_REG && operands[0].reg == operands[1].reg;
	bool loads = instruction->id == X86_INS_MOV || instruction->id == X86_INS_MOVABS ||
		     instruction->id == X86_INS_MOVZX || instruction->id == X86_INS_MOVSXD ||
		     instruction->id == X86_INS_LEA || instruction->id == X86_INS_POP;
	/* Writing the low 32 bits clears the rest. */
	bool overwrites = (clears || loads) && operands->type == X86_OP_REG &&
			  rc_register_of(operands->reg, 2) & wanted;
	rc_registers read = 0;

	for (int i = overwrites; i < detail->op_count && !clears; i++) {
		if (operands[i].type == X86_OP_REG)
			read |= rc_register_of(operands[i].reg, RC_REGISTER_WIDTHS);
		if (operands[i].type == X86_OP_MEM)
			read |= rc_register_of(operands[i].mem.base, RC_REGISTER_WIDTHS) |
				rc_register_of(operands[i].mem.index, RC_REGISTER_WIDTHS);
	}
	for (int i = 0; i < instruction->detail->regs_read_count; i++)
		read |= rc_register_of(instruction->detail->regs_read[i], RC_REGISTER_WIDTHS);
	if (read & wanted || cs_insn_group(listing->handle, instruction, CS_GRP_RET))
		return READ;
	return overwrites ? OVERWRITTEN : UNTOUCHED;
}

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
static bool is_stale(const struct rc_disassembly *listing, size_t start, rc_registers wanted)
{
	RC_AUTO_FREE bool *seen = rc_calloc(2 * listing->count, sizeof(*seen));
	RC_AUTO_FREE size_t *pending = rc_calloc(2 * listing->count, sizeof(*pending));
	struct walk walk = { seen, pending, 0 };

	for (reach(&walk, start, false); walk.count;) {
		size_t state = pending[--walk.count];
		const cs_insn *instruction = &listing->instructions[state / 2];
		enum use use = state % 2 ? OVERWRITTEN : use_of(listing, instruction, wanted);
		bool jumps = cs_insn_group(listing->handle, instruction, CS_GRP_JUMP);
		const cs_insn *target = jumps ? rc_jump_destination(listing, instruction) : NULL;
		bool goes_on = instruction->id != X86_INS_JMP && instruction->id != X86_INS_UD2 &&
			       !cs_insn_group(listing->handle, instruction, CS_GRP_RET);
		bool leaves = (jumps && !target) || (goes_on && state / 2 + 1 == listing->count);

		if (use == READ || (leaves && use == UNTOUCHED))
			return false;
		if (target)
			reach(&walk, target - listing->instructions, use == OVERWRITTEN);
		if (goes_on && state / 2 + 1 < listing->count)
			reach(&walk, state / 2 + 1, use == OVERWRITTEN);
	}
	return seen[2 * start + 1];
}

struct clearing {
	struct rc_space *space;
	struct rc_binaries *binaries;
	pid_t pid;
	struct rc_index stale_at; /* by return address: a bit for each of `preserved` */
	uint64_t bytes_decoded;
};

static uint64_t find_stale(struct clearing *clearing, struct rc_binary *binary, uint64_t address)
{
	struct rc_function function = rc_binary_function_at(binary, address - 1);
	uint64_t stale = 0;

	if (!function.size || function.size > MOST_BYTES_DECODED - clearing->bytes_decoded)
		return 0;
	clearing->bytes_decoded += function.size;

	RC_AUTO_FREE uint8_t *code = rc_calloc(function.size, 1);
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(
		code, rc_module_read(binary->file, function.address, code, function.size),
		function.address);

	for (size_t start = 0; start < listing.count; start++)
		for (size_t i = 0; listing.instructions[start].address == address && i < PRESERVED;
		     i++)
			if (is_stale(&listing, start, rc_register_of(preserved[i].name, 1)))
				stale |= 1U << i;
	return stale;
}

struct frame {
	uint64_t address;
	uint64_t stack_pointer;
	uint8_t *places[PRESERVED]; /* where the copy has this frame's values */
};

/* Moves to the caller. False at any rule but the usual ones. */
static bool unwind(struct rc_space *space, struct rc_binary *binary, uint64_t address,
		   struct frame *frame)
{
	RC_AUTO_FREE Dwarf_Frame *rules = NULL;
	Dwarf_Op room[3];
	Dwarf_Op *steps;
	size_t count;

	binary->frames = binary->frames ?: dwarf_getcfi_elf(binary->file->elf);
	if (!binary->frames || dwarf_cfi_addrframe(binary->frames, address, &rules) ||
	    dwarf_frame_cfa(rules, &steps, &count) || count != 1 || steps->atom != DW_OP_bregx ||
	    (steps->number != DWARF_RSP && steps->number != DWARF_RBP))
		return false;

	uint64_t base =
		steps->number == DWARF_RSP ? frame->stack_pointer : rc_load_word(frame->places[0]);
	uint64_t end = base + steps->number2;

	if (end <= frame->stack_pointer)
		return false;
	for (size_t i = 0; i < PRESERVED; i++) {
		if (dwarf_frame_register(rules, preserved[i].in_dwarf, room, &steps, &count) ||
		    (count && (count != 2 || steps[0].atom != DW_OP_call_frame_cfa ||
			       steps[1].atom != DW_OP_plus_uconst)))
			return false;
		if (count)
			frame->places[i] = rc_space_at(space, end + steps[1].number, 8);
		if (!frame->places[i])
			return false;
	}
	frame->stack_pointer = end;
	frame->address = rc_space_word(space, end - 8);
	return true;
}

static void clear_frame(struct clearing *clearing, const struct frame *frame,
			struct rc_binary *binary, uint64_t address)
{
	uint64_t stale;

	if (!rc_words_get(&clearing->stale_at, frame->address, &stale)) {
		stale = find_stale(clearing, binary, address);
		rc_words_put(&clearing->stale_at, frame->address, stale);
	}
	for (size_t i = 0; i < PRESERVED; i++)
		if (stale >> i & 1)
			memset(frame->places[i], 0, 8);
}

static void clear_thread(struct clearing *clearing, struct rc_thread_state *thread)
{
	struct frame frame = { thread->registers[RIP], thread->stack_pointer, { 0 } };

	for (size_t i = 0; i < PRESERVED; i++)
		frame.places[i] = (uint8_t *)&thread->registers[preserved[i].in_ptrace];
	for (int depth = 0; depth < DEEPEST; depth++) {
		const struct rc_module *module =
			rc_space_module_at(clearing->space, frame.address, PF_X);
		struct rc_binary *binary =
			module ? rc_binary_of(clearing->binaries, clearing->pid, module) : NULL;

		if (!binary)
			return;
		if (depth)
			clear_frame(clearing, &frame, binary, frame.address - module->bias);
		if (!unwind(clearing->space, binary, frame.address - module->bias - 1, &frame))
			return;
	}
}

void rc_clear_stale_registers(struct rc_space *space, struct rc_binaries *binaries, pid_t pid)
{
	struct clearing clearing = { .space = space, .binaries = binaries, .pid = pid };

	for (size_t i = 0; i < space->thread_count; i++)
		if (space->threads[i].has_registers &&
		    rc_thread_is_in_system_call(space, &space->threads[i]))
			clear_thread(&clearing, &space->threads[i]);
	rc_index_clear(&clearing.stale_at);
}
