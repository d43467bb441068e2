#include "arch/aarch64/emit.h"

#include "base/alloc.h"

#define PAGE_SHIFT_OF_ADRP 12
#define ADRP_BIT 0x80000000
#define RET 0xd65f03c0
#define VECTOR_BIT 0x04000000

/* A word of zeros is UDF. */
const uint8_t trap_byte = 0;

void emit_word(struct stubs *stubs, uint32_t word)
{
	emit(stubs, &word, sizeof(word));
}

void put_word(struct stubs *stubs, uint64_t address, uint32_t word)
{
	memcpy(stubs->code + (address - stubs->region), &word, sizeof(word));
}

static uint32_t with_field(struct stubs *stubs, uint32_t word, int64_t number, int shift, int bits)
{
	uint32_t mask = ((1U << bits) - 1) << shift;

	stubs->out_of_reach |= (int64_t)a64_signed(number, bits) != number;
	return (word & ~mask) | ((uint32_t)number << shift & mask);
}

/* The instruction, as it must be at `address` to refer to `target`. */
static uint32_t aimed(struct stubs *stubs, uint32_t word, uint64_t address, uint64_t target)
{
	int64_t distance = (int64_t)(target - address);

	switch (a64_decode(word, address).kind) {
	case A64_BRANCH:
	case A64_CALL:
		return with_field(stubs, word, distance >> 2, 0, 26);
	case A64_BRANCH_IF_BIT:
		return with_field(stubs, word, distance >> 2, 5, 14);
	case A64_ADRP:
		distance =
			(int64_t)((target >> PAGE_SHIFT_OF_ADRP) - (address >> PAGE_SHIFT_OF_ADRP));
		/* fall through */
	case A64_ADR:
		word = (word & ~(3U << 29)) | (uint32_t)(distance & 3) << 29;
		/* fall through */
	default:
		return with_field(stubs, word, distance >> 2, 5, 19);
	}
}

void aim(struct stubs *stubs, uint64_t address, uint64_t target)
{
	uint32_t word = a64_word(stubs->code + (address - stubs->region));

	put_word(stubs, address, aimed(stubs, word, address, target));
}

void emit_aimed(struct stubs *stubs, uint32_t word, uint64_t target)
{
	emit_word(stubs, aimed(stubs, word, here(stubs), target));
}

void emit_jump(struct stubs *stubs, uint64_t target)
{
	emit_aimed(stubs, A64_B, target);
}

void emit_call(struct stubs *stubs, uint64_t target)
{
	emit_aimed(stubs, A64_BL, target);
}

void emit_return(struct stubs *stubs)
{
	emit_word(stubs, RET);
}

void emit_address(struct stubs *stubs, unsigned to, uint64_t value)
{
	uint64_t in_page = value % (1U << PAGE_SHIFT_OF_ADRP);

	emit_aimed(stubs, ADRP_BIT | A64_ADR_WORD(to), value);
	if (in_page)
		emit_word(stubs, A64_ADD_WORD(to, to, in_page));
}

/* The load is from the same place, as the data there may change. */
static void emit_literal_load(struct stubs *stubs, const struct a64_instruction *load)
{
	/* LDR from a register's address, for each form of literal load. */
	static const uint32_t general[] = { 0xb9400000, 0xf9400000, 0xb9800000 };
	static const uint32_t vector[] = { 0xbd400000, 0xfd400000, 0x3dc00000 };
	uint32_t form = load->word >> 30;
	uint32_t data = A64_DESTINATION(load->word);
	uint32_t base = data == 16 ? 17 : 16;

	if (form >= RC_LENGTH(general)) /* a prefetch */
		return;
	emit_word(stubs, A64_PUSH(base, 31));
	emit_address(stubs, base, load->target);
	emit_word(stubs, (load->word & VECTOR_BIT ? vector : general)[form] | base << 5 | data);
	emit_word(stubs, A64_POP(base, 31));
}

/* A conditional branch reaches 1 MiB at most, so it only chooses between two that go far. */
static void emit_conditional(struct stubs *stubs, const struct a64_instruction *branch,
			     uint64_t otherwise)
{
	emit_aimed(stubs, branch->word, here(stubs) + 2ULL * A64_BYTES);
	emit_jump(stubs, otherwise);
	emit_jump(stubs, branch->target);
}

void emit_relocated(struct stubs *stubs, const struct a64_instruction *instruction)
{
	if (!a64_is_relative(instruction))
		emit_word(stubs, instruction->word);
	else if (a64_is_conditional(instruction))
		emit_conditional(stubs, instruction, here(stubs) + 3ULL * A64_BYTES);
	else if (a64_is_branch(instruction))
		emit_jump(stubs, instruction->target);
	else if (instruction->kind == A64_LOAD_LITERAL)
		emit_literal_load(stubs, instruction);
	else if (instruction->writes)
		emit_address(stubs, instruction->result, instruction->target);
}

void emit_first(struct stubs *stubs, const struct rc_disassembly *listing)
{
	struct a64_instruction first = instruction_at(listing, 0);

	emit_relocated(stubs, &first);
}

/* A call becomes a jump, as the patched call to the stub has set the link register. */
void emit_window(struct stubs *stubs, const struct window *window)
{
	if (a64_is_conditional(&window->first)) {
		emit_conditional(stubs, &window->first, window->end_address);
		return;
	}
	emit_relocated(stubs, &window->first);
	if (!a64_is_branch(&window->first))
		emit_jump(stubs, window->end_address);
}

void emit_stack_move(struct stubs *stubs, int32_t bytes)
{
	if (bytes)
		emit_word(stubs,
			  bytes > 0 ? A64_ADD_WORD(A64_STACK_POINTER, A64_STACK_POINTER, bytes)
				    : A64_SUB_WORD(A64_STACK_POINTER, A64_STACK_POINTER, -bytes));
}

uint32_t undo_word(const struct window *window)
{
	if (window->reserved)
		return A64_ADD_WORD(A64_STACK_POINTER, A64_STACK_POINTER, window->reserved);
	return window->signs ? A64_XPACLRI : A64_NOP_WORD;
}

void emit_undo(struct stubs *stubs, const struct window *window)
{
	if (window_is_undone(window))
		emit_word(stubs, undo_word(window));
}

void add_jump(struct stubs *stubs, const struct window *window, uint64_t entry)
{
	struct jump *jump = &stubs->jumps[stubs->jump_count++];
	uint32_t word = aimed(stubs, window->first.kind == A64_CALL ? A64_BL : A64_B,
			      window->address, entry);

	*jump = (struct jump){ window->address, .end = window->end_address };
	memcpy(jump->bytes, &word, sizeof(word));
}
