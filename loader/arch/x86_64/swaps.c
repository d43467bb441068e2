/*
 * From each read of a count, this follows the value through registers and stack slots to the swaps
 * that expect it, and sums what was added on the way. Masks and flag bits add nothing.
 */
#include "target/swaps.h"

#include <string.h>

#include "arch/x86_64/disassembly.h"
#include "base/alloc.h"

#define COUNT_OFFSET (-8)
#define MAX_COPIES 24
#define LONGEST_PATH 96

/* A register or a stack slot that holds the count plus `added`. */
struct copy {
	int64_t place;
	int64_t added;
};

struct copies {
	struct copy items[MAX_COPIES];
	size_t count;
};

/* What a swap has been seen to do. */
enum effect {
	DECREMENTS = 1 << 0,
	KEEPS = 1 << 1,
	INCREMENTS = 1 << 2,
};

struct mark {
	uint8_t effects;
	uint8_t visits; /* a bit for each sum of what the copies had added */
};

struct search {
	const struct rc_disassembly *listing;
	struct mark *marks; /* one for each instruction */
	const cs_insn *read;
	bool decrements;
	bool does_other; /* a swap does not decrement, or a retry reads the count again */
};

static const cs_x86_op *operand(const cs_insn *instruction, int index)
{
	return &instruction->detail->x86.operands[index];
}

static bool is_locked(const cs_insn *instruction)
{
	return instruction->detail->x86.prefix[0] == X86_PREFIX_LOCK;
}

/* Compilers address it from the object, or first work out its own address. */
static bool may_be_count(const cs_x86_op *word)
{
	return word->type == X86_OP_MEM && word->size == 8 && !word->mem.index &&
	       !word->mem.segment && word->mem.base != X86_REG_RSP &&
	       rc_register_of(word->mem.base, 1) &&
	       (word->mem.disp == COUNT_OFFSET || !word->mem.disp);
}

static bool is_swap(const cs_insn *instruction)
{
	return instruction->id == X86_INS_CMPXCHG && is_locked(instruction);
}

/* An atomic add of zero becomes a fence and a load, or stays an exchange. */
static bool is_fence(const cs_insn *instruction)
{
	return instruction->id == X86_INS_MFENCE ||
	       (instruction->id == X86_INS_OR && is_locked(instruction) &&
		operand(instruction, 0)->mem.base == X86_REG_RSP);
}

static bool follows_fence(const struct rc_disassembly *listing, const cs_insn *instruction)
{
	return instruction > listing->instructions && is_fence(instruction - 1);
}

/* The word that the instruction reads, if that may be a count; or null. */
static const cs_x86_op *count_read_by(const struct rc_disassembly *listing,
				      const cs_insn *instruction)
{
	const cs_x86_op *word = operand(instruction, instruction->id == X86_INS_MOV);

	if (instruction->id == X86_INS_XADD)
		return is_locked(instruction) && may_be_count(word) ? word : NULL;
	return instruction->id == X86_INS_MOV && may_be_count(word) &&
			       (word->mem.disp || follows_fence(listing, instruction))
		       ? word
		       : NULL;
}

/* 0 for anything but a register or a stack slot. */
static int64_t place_of(const cs_x86_op *operand)
{
	if (operand->type == X86_OP_REG)
		return rc_register_of(operand->reg, RC_REGISTER_WIDTHS);
	if (operand->type != X86_OP_MEM || operand->mem.index ||
	    (operand->mem.base != X86_REG_RBP && operand->mem.base != X86_REG_RSP))
		return 0;
	return (operand->mem.base == X86_REG_RBP ? 1LL << 40 : 1LL << 41) + operand->mem.disp;
}

static struct copy *find_copy(struct copies *copies, int64_t place)
{
	for (size_t i = 0; i < copies->count; i++)
		if (copies->items[i].place == place)
			return &copies->items[i];
	return NULL;
}

static void forget(struct copies *copies, int64_t place)
{
	struct copy *copy = find_copy(copies, place);

	if (copy)
		*copy = copies->items[--copies->count];
}

/* What a register or a stack slot adds to a sum. False if it is no count and no known constant. */
static bool term_of(const struct rc_disassembly *listing, const cs_insn *at, struct copies *copies,
		    int64_t place, uint64_t *sum)
{
	const struct copy *copy = find_copy(copies, place);

	if (copy) {
		*sum += copy->added;
		return true;
	}
	while (place && at-- > listing->instructions)
		if (at->detail->x86.op_count && at->id != X86_INS_CMP && at->id != X86_INS_TEST &&
		    place_of(operand(at, 0)) == place) {
			*sum += operand(at, 1)->imm;
			return at->id == X86_INS_MOVABS && operand(at, 1)->type == X86_OP_IMM;
		}
	return false;
}

/* False unless what it writes to its first operand is the count plus something. */
static bool result_of(const struct rc_disassembly *listing, const cs_insn *at,
		      struct copies *copies, uint64_t *added)
{
	const cs_x86_op *from = operand(at, 1);
	bool is_lea = at->id == X86_INS_LEA;
	int64_t first = is_lea ? rc_register_of(from->mem.base, 1) : place_of(operand(at, 0));
	int64_t second = is_lea ? rc_register_of(from->mem.index, 1) : place_of(from);
	const struct copy *left = find_copy(copies, first);
	const struct copy *right = find_copy(copies, second);

	*added = left && at->id != X86_INS_MOV ? left->added : 0;
	if (operand(at, 0)->size != 8 || !(left || right))
		return false;
	switch (at->id) {
	case X86_INS_MOV:
	case X86_INS_AND:
	case X86_INS_OR:
		*added += right ? right->added : 0;
		return right || at->id != X86_INS_MOV;
	case X86_INS_LEA:
	case X86_INS_ADD:
		*added = is_lea ? from->mem.disp : from->type == X86_OP_IMM ? from->imm : 0;
		return (!is_lea || from->mem.scale == 1) &&
		       term_of(listing, at, copies, first, added) &&
		       (second ? term_of(listing, at, copies, second, added)
			       : is_lea || from->type == X86_OP_IMM);
	case X86_INS_SUB:
		*added -= from->imm;
		return from->type == X86_OP_IMM;
	case X86_INS_INC:
	case X86_INS_DEC:
		*added += at->id == X86_INS_INC ? 1 : -1;
		return true;
	case X86_INS_BTS:
	case X86_INS_BTR:
		return left;
	default:
		return false;
	}
}

static void execute(const struct rc_disassembly *listing, const cs_insn *at, struct copies *copies)
{
	int64_t place = place_of(operand(at, 0));
	uint64_t added;

	if (!at->detail->x86.op_count || !place || at->id == X86_INS_CMP ||
	    at->id == X86_INS_TEST || at->id == X86_INS_NOP)
		return;

	bool is_copy = result_of(listing, at, copies, &added);

	forget(copies, place);
	/* The top bit is a flag, which a compiler may set by adding. */
	if (is_copy && copies->count < MAX_COPIES)
		copies->items[copies->count++] = (struct copy){ place, (int64_t)(added << 1) / 2 };
}

/* Whether the straight way on from a failed swap leads to the read again. */
static bool reads_again(const struct search *search, const cs_insn *swap)
{
	const struct rc_disassembly *listing = search->listing;
	const cs_insn *end = listing->instructions + listing->count;
	const cs_insn *at = swap + 1;

	while (at < end && !rc_is_branch(listing, at))
		at++;
	if (at < end)
		at = at->id == X86_INS_JNE ? rc_jump_destination(listing, at) : at + 1;
	for (int i = 0; at && at < end && i < LONGEST_PATH && !is_swap(at); i++) {
		if (at == search->read)
			return true;
		if (at->id == X86_INS_RET || at->id == X86_INS_CALL)
			break;
		at = at->id == X86_INS_JMP ? rc_jump_destination(listing, at) : at + 1;
	}
	return false;
}

/* False unless it swaps the count that was read. */
static bool classify_swap(struct search *search, const cs_insn *swap, struct copies *copies)
{
	const struct rc_disassembly *listing = search->listing;
	const cs_x86_op *word = operand(swap, 0);
	const cs_x86_op *read = count_read_by(listing, search->read);
	const struct copy *expected = find_copy(copies, rc_register_of(X86_REG_RAX, 1));
	const struct copy *stored = find_copy(copies, place_of(operand(swap, 1)));

	if (!may_be_count(word) || !expected || expected->added || !stored || stored->added < -1 ||
	    stored->added > 1 || word->mem.disp != read->mem.disp)
		return false;
	search->marks[swap - listing->instructions].effects |= 1 << (stored->added + 1);
	search->decrements |= stored->added < 0;
	search->does_other |= stored->added >= 0 || reads_again(search, swap);
	return true;
}

/* Two ways to one swap may add different amounts. */
static bool is_new_visit(struct mark *mark, const struct copies *copies)
{
	uint8_t before = mark->visits;
	uint64_t sum = 0;

	for (size_t i = 0; i < copies->count; i++)
		sum += copies->items[i].added;
	mark->visits |= 1 << sum % 8;
	return copies->count && mark->visits != before;
}

static void follow(struct search *search, const cs_insn *at, struct copies copies, int steps)
{
	const struct rc_disassembly *listing = search->listing;

	for (; at && at < listing->instructions + listing->count && steps < LONGEST_PATH; steps++) {
		if (!is_new_visit(&search->marks[at - listing->instructions], &copies) ||
		    at == search->read || at->id == X86_INS_RET || at->id == X86_INS_CALL ||
		    (is_swap(at) && !classify_swap(search, at, &copies)))
			return;
		if (rc_condition_of(at) >= 0)
			follow(search, rc_jump_destination(listing, at), copies, steps + 1);
		else if (!is_swap(at))
			execute(listing, at, &copies);
		at = at->id == X86_INS_JMP ? rc_jump_destination(listing, at) : at + 1;
	}
}

static void add_swap(const struct rc_disassembly *listing, struct rc_swaps *swaps, bool increments,
		     const cs_insn *start, const cs_insn *probed, const cs_x86_op *word)
{
	const cs_insn *first = start < probed ? start : probed;
	const cs_insn *last = start < probed ? probed : start;
	rc_registers holder = rc_register_of(word->mem.base, 1);

	if (last == listing->instructions + listing->count || is_locked(probed) ||
	    rc_branches_into(listing, first->address + 1, last->address))
		swaps->incomplete = true;
	else
		RC_PUSH(swaps->items, swaps->count,
			(struct rc_swap){ increments, start->address, probed->address,
					  __builtin_ctz(holder), word->mem.disp - COUNT_OFFSET });
}

/* Whether the instruction before an exchange zeroes what that adds. */
static bool adds_zero(const struct rc_disassembly *listing, const cs_insn *exchange)
{
	const cs_insn *before = exchange - (exchange > listing->instructions);
	const cs_x86_op *from = operand(before, 1);
	int64_t added = place_of(operand(exchange, 1));

	return place_of(operand(before, 0)) == added &&
	       (before->id == X86_INS_XOR
			? place_of(from) == added
			: before->id == X86_INS_MOV && from->type == X86_OP_IMM && !from->imm);
}

static void add_decrement(const struct search *search, struct rc_swaps *swaps)
{
	const struct rc_disassembly *listing = search->listing;
	const cs_insn *read = search->read;
	const cs_x86_op *word = count_read_by(listing, read);
	const cs_insn *start = read;

	/* A load alone is too short for a jump, and the loop may begin just after it. */
	if (read->id == X86_INS_XADD
		    ? adds_zero(listing, read)
		    : follows_fence(listing, read) ||
			      (read > listing->instructions && read[-1].id == X86_INS_MOVABS &&
			       operand(read - 1, 0)->reg != word->mem.base))
		start--;
	if (search->does_other || rc_branches_into(listing, start->address + 1, read->address))
		swaps->incomplete = true;
	else
		add_swap(listing, swaps, false, start, is_locked(start) ? read : start, word);
}

static void follow_read(const struct rc_disassembly *listing, struct mark *marks,
			const cs_insn *read, struct rc_swaps *swaps)
{
	struct search search = { listing, marks, read, false, false };
	struct copy loaded = { place_of(operand(read, read->id == X86_INS_XADD)), 0 };

	for (size_t i = 0; i < listing->count; i++)
		marks[i].visits = 0;
	if (read->id == X86_INS_XADD && adds_zero(listing, read))
		marks[read - listing->instructions].effects = KEEPS;
	follow(&search, read + 1, (struct copies){ { loaded }, 1 }, 0);
	if (search.decrements)
		add_decrement(&search, swaps);
}

/* Capstone stops at an instruction that it does not know. */
static bool has_undecoded_swap(const struct rc_disassembly *listing, const uint8_t *code,
			       size_t size)
{
	size_t at = 0;

	for (size_t i = 0; i < listing->count; i++)
		at += listing->instructions[i].size;
	for (; at + 4 <= size; at++)
		if (code[at] == X86_PREFIX_LOCK && (code[at + 1] & 0xf8) == 0x48 &&
		    code[at + 2] == 0x0f && code[at + 3] == 0xb1)
			return true;
	return false;
}

struct rc_swaps rc_find_swaps(const uint8_t *code, size_t size, uint64_t address)
{
	struct rc_swaps swaps = { 0 };

	/* Most functions have no lock prefix, and decoding is slow. */
	if (!memchr(code, X86_PREFIX_LOCK, size))
		return swaps;

	RC_AUTO_DISASSEMBLY struct rc_disassembly listing = rc_disassemble(code, size, address);
	RC_AUTO_FREE struct mark *marks = rc_calloc(listing.count, sizeof(*marks));

	swaps.incomplete = has_undecoded_swap(&listing, code, size);
	for (size_t i = 0; i < listing.count; i++)
		if (count_read_by(&listing, &listing.instructions[i]))
			follow_read(&listing, marks, &listing.instructions[i], &swaps);
	for (size_t i = 0; i < listing.count; i++) {
		const cs_insn *at = &listing.instructions[i];
		const cs_x86_op *word = operand(at, 0);

		if (marks[i].effects == INCREMENTS)
			add_swap(&listing, &swaps, true, at, at + 1, word);
		else if (marks[i].effects ? marks[i].effects & INCREMENTS
					  : is_locked(at) && may_be_count(word) && word->mem.disp)
			swaps.incomplete = true;
	}
	return swaps;
}
