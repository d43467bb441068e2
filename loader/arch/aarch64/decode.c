/* Chooses the group of an encoding, and decodes those that only compute. */
#include "arch/aarch64/decode.h"

#include "arch/aarch64/decode_fields.h"

static uint64_t truncated(const struct a64_instruction *in, uint64_t value)
{
	return in->is_64_bit ? value : (uint32_t)value;
}

/* A run of ones, rotated within an element, which repeats. 0 if the encoding is reserved. */
static uint64_t bit_pattern(const struct a64_instruction *in)
{
	unsigned sizes = bit(in, 22) << 6 | (~bits(in, 15, 10) & 63);

	if (sizes < 2 || (bit(in, 22) && !in->is_64_bit))
		return 0;

	unsigned size = 1U << (31 - __builtin_clz(sizes));
	unsigned ones = (bits(in, 15, 10) & (size - 1)) + 1;
	unsigned rotation = bits(in, 21, 16) & (size - 1);

	if (ones == size)
		return 0;

	uint64_t pattern = (1ULL << ones) - 1;

	for (; size < 64; size *= 2)
		pattern |= pattern << size;
	return truncated(in, pattern >> rotation | pattern << (-rotation & 63));
}

static enum a64_kind logical_kind(struct a64_instruction *in)
{
	static const enum a64_kind kinds[] = { A64_AND, A64_OR, A64_XOR, A64_AND };

	in->sets_flags = bits(in, 30, 29) == 3;
	return kinds[bits(in, 30, 29)];
}

static enum a64_kind arithmetic_kind(struct a64_instruction *in)
{
	in->sets_flags = bit(in, 29);
	return bit(in, 30) ? A64_SUB : A64_ADD;
}

static void allow_stack_result(struct a64_instruction *in)
{
	if (!in->sets_flags)
		in->result = register_or_stack(in, RD);
}

static enum a64_kind decode_add_immediate(struct a64_instruction *in)
{
	enum a64_kind kind = arithmetic_kind(in);

	allow_stack_result(in);
	in->first = register_or_stack(in, RN);
	in->immediate = (uint64_t)bits(in, 21, 10) << 12 * bit(in, 22);
	if (kind == A64_ADD && !in->sets_flags && !bits(in, 22, 10) &&
	    (in->result == A64_STACK_POINTER || in->first == A64_STACK_POINTER))
		return A64_MOVE;
	return kind;
}

static enum a64_kind decode_logical_immediate(struct a64_instruction *in)
{
	enum a64_kind kind = logical_kind(in);

	allow_stack_result(in);
	in->immediate = bit_pattern(in);
	if (!in->immediate)
		return A64_UNKNOWN;
	if (kind == A64_OR && register_or_zero(in, RN) == A64_ZERO)
		return A64_MOVE_IMMEDIATE;
	in->first = register_or_zero(in, RN);
	return kind;
}

static enum a64_kind decode_move_wide(struct a64_instruction *in)
{
	unsigned opc = bits(in, 30, 29);
	unsigned shift = 16 * bits(in, 22, 21);
	uint64_t half = bits(in, 20, 5);

	if (opc == 1 || (shift >= 32 && !in->is_64_bit))
		return A64_UNKNOWN;
	if (opc != 3) {
		in->immediate = truncated(in, opc ? half << shift : ~(half << shift));
		return A64_MOVE_IMMEDIATE;
	}
	in->immediate = half;
	in->shift = shift;
	in->reads = a64_bit(in->result);
	return A64_MOVE_KEEP;
}

static enum a64_kind decode_bitfield_or_extract(struct a64_instruction *in)
{
	unsigned opc = bits(in, 30, 29);

	if (bit(in, 22) != in->is_64_bit || (!in->is_64_bit && (bit(in, 21) || bit(in, 15))))
		return A64_UNKNOWN;
	in->first = register_or_zero(in, RN);
	if (bit(in, 23)) {
		in->second = register_or_zero(in, RM);
		return opc || bit(in, 21) ? A64_UNKNOWN : A64_COMPUTE;
	}
	in->shift = bits(in, 21, 16);
	in->immediate = bits(in, 15, 10);
	in->extends_sign = opc == 0;
	in->reads = opc == 1 ? a64_bit(in->result) : 0;
	return opc == 3 ? A64_UNKNOWN : A64_BITFIELD;
}

static enum a64_kind decode_with_immediate(struct a64_instruction *in)
{
	in->result = register_or_zero(in, RD);
	in->is_64_bit = bit(in, 31);
	switch (bits(in, 25, 23)) {
	case 0:
	case 1:
		in->is_64_bit = true;
		in->target = a64_relative(in->word, in->address);
		return bit(in, 31) ? A64_ADRP : A64_ADR;
	case 2:
		return decode_add_immediate(in);
	case 4:
		return decode_logical_immediate(in);
	case 5:
		return decode_move_wide(in);
	case 6:
	case 7:
		return decode_bitfield_or_extract(in);
	default:
		return A64_UNKNOWN;
	}
}

static enum a64_kind decode_shifted(struct a64_instruction *in)
{
	in->modifier = A64_LSL + bits(in, 23, 22);
	in->shift = bits(in, 15, 10);
	if (in->shift >= 32 && !in->is_64_bit)
		return A64_UNKNOWN;
	if (bit(in, 24))
		return in->modifier == A64_ROR ? A64_UNKNOWN : arithmetic_kind(in);

	enum a64_kind kind = logical_kind(in);

	in->inverts = bit(in, 21);
	if (kind != A64_OR || in->first != A64_ZERO || bits(in, 23, 21) || in->shift)
		return kind;
	in->first = in->second;
	in->second = A64_NONE;
	return A64_MOVE;
}

static enum a64_kind decode_extended(struct a64_instruction *in)
{
	enum a64_kind kind = arithmetic_kind(in);

	allow_stack_result(in);
	in->first = register_or_stack(in, RN);
	in->modifier = A64_UXTB + bits(in, 15, 13);
	in->shift = bits(in, 12, 10);
	return bits(in, 23, 22) || in->shift > 4 ? A64_UNKNOWN : kind;
}

static enum a64_kind decode_conditional_compare(struct a64_instruction *in)
{
	in->result = A64_NONE;
	if (bit(in, 11)) {
		in->second = A64_NONE;
		in->immediate = bits(in, 20, 16);
	}
	in->condition = bits(in, 15, 12);
	in->reads_flags = in->sets_flags = true;
	return !bit(in, 29) || bit(in, 10) || bit(in, 4) ? A64_UNKNOWN : A64_COMPUTE;
}

static enum a64_kind decode_select(struct a64_instruction *in)
{
	in->condition = bits(in, 15, 12);
	in->reads_flags = true;
	if (bit(in, 29) || bit(in, 11))
		return A64_UNKNOWN;
	return bit(in, 30) || bit(in, 10) ? A64_COMPUTE : A64_SELECT;
}

static enum a64_kind decode_one_source(struct a64_instruction *in)
{
	unsigned opcode = bits(in, 15, 10);

	in->second = A64_NONE;
	/* RBIT, REV, CLZ and CLS. */
	if (bits(in, 20, 16) == 0)
		return opcode <= 5 && (opcode != 3 || in->is_64_bit) ? A64_COMPUTE : A64_UNKNOWN;
	if (bits(in, 20, 16) != 1 || !in->is_64_bit || opcode > 17 ||
	    (opcode >= 8 && in->first != A64_ZERO))
		return A64_UNKNOWN;
	in->first = opcode < 8 ? register_or_stack(in, RN) : A64_NONE;
	in->reads = a64_bit(in->result);
	return opcode >= 16 ? A64_STRIP : opcode & 4 ? A64_AUTHENTICATE : A64_SIGN;
}

static enum a64_kind decode_two_sources(struct a64_instruction *in)
{
	switch (bits(in, 15, 10)) {
	case 2 ... 3:  /* divisions */
	case 8 ... 11: /* shifts */
		return A64_COMPUTE;
	case 16 ... 23: /* CRC32 */
		return in->is_64_bit == (bits(in, 11, 10) == 3) ? A64_COMPUTE : A64_UNKNOWN;
	case 12: /* PACGA */
		in->second = register_or_stack(in, RM);
		return in->is_64_bit ? A64_COMPUTE : A64_UNKNOWN;
	default:
		return A64_UNKNOWN;
	}
}

static enum a64_kind decode_multiply(struct a64_instruction *in)
{
	unsigned op31 = bits(in, 23, 21);
	bool gives_high_half = op31 == 2 || op31 == 6;

	in->reads = gives_high_half ? 0 : a64_bit(register_or_zero(in, RA));
	if (bits(in, 30, 29) || (op31 && !in->is_64_bit))
		return A64_UNKNOWN;
	return (gives_high_half && !bit(in, 15)) || op31 <= 1 || op31 == 5 ? A64_COMPUTE
									   : A64_UNKNOWN;
}

static enum a64_kind decode_with_registers(struct a64_instruction *in)
{
	in->result = register_or_zero(in, RD);
	in->first = register_or_zero(in, RN);
	in->second = register_or_zero(in, RM);
	in->is_64_bit = bit(in, 31);
	if (!bit(in, 28))
		return bit(in, 24) && bit(in, 21) ? decode_extended(in) : decode_shifted(in);
	switch (bits(in, 24, 21)) {
	case 0: /* with carry */
		in->reads_flags = true;
		in->sets_flags = bit(in, 29);
		return bits(in, 15, 10) ? A64_UNKNOWN : A64_COMPUTE;
	case 2:
		return decode_conditional_compare(in);
	case 4:
		return decode_select(in);
	case 6:
		if (bit(in, 29))
			return A64_UNKNOWN;
		return bit(in, 30) ? decode_one_source(in) : decode_two_sources(in);
	case 8 ... 15:
		return decode_multiply(in);
	default:
		return A64_UNKNOWN;
	}
}

/* Between floating point and a general register. Later CPUs give the gaps other operands. */
static enum a64_kind decode_conversion(struct a64_instruction *in)
{
	unsigned rmode = bits(in, 20, 19);
	unsigned opcode = bits(in, 18, 16);
	bool moves_top_half = rmode == 1 && opcode >= 6 && bits(in, 23, 22) == 2;

	in->is_64_bit = bit(in, 31);
	in->sets_flags = bits(in, 31, 16) == 0x1e7e; /* FJCVTZS */
	if (opcode == 2 || opcode == 3 || opcode == 7)
		in->first = register_or_zero(in, RN);
	else
		in->result = register_or_zero(in, RD);
	return opcode < 2 || !rmode || moves_top_half || in->sets_flags ? A64_VECTOR : A64_UNKNOWN;
}

static enum a64_kind decode_floating_point(struct a64_instruction *in)
{
	if (bit(in, 29))
		return A64_UNKNOWN;
	if (!bit(in, 24) && (!bit(in, 21) || !bits(in, 15, 10)))
		return decode_conversion(in);
	/* FCCMP and FCSEL read the flags. FCCMP and FCMP set them. */
	in->reads_flags = !bit(in, 24) && bit(in, 10);
	in->sets_flags = !bit(in, 24) && (bits(in, 11, 10) == 1 || bits(in, 13, 10) == 8);
	return bit(in, 31) ? A64_UNKNOWN : A64_VECTOR;
}

static enum a64_kind decode_vector(struct a64_instruction *in)
{
	if (bit(in, 28) && !bit(in, 30))
		return decode_floating_point(in);
	/* Only SHA-3 and its like have the top bit. */
	if (bit(in, 31))
		return bits(in, 31, 24) == 0xce ? A64_VECTOR : A64_UNKNOWN;
	switch (in->word & 0xbfe0fc00) {
	case 0x0e000c00: /* DUP */
	case 0x0e001c00: /* INS */
		in->first = register_or_zero(in, RN);
		break;
	case 0x0e002c00: /* SMOV */
	case 0x0e003c00: /* UMOV */
		in->result = register_or_zero(in, RD);
		in->is_64_bit = bit(in, 30);
		break;
	}
	return A64_VECTOR;
}

static enum a64_kind decode_group(struct a64_instruction *in)
{
	switch (bits(in, 28, 25)) {
	case 0: /* UDF */
		in->immediate = bits(in, 15, 0);
		return bits(in, 31, 16) ? A64_UNKNOWN : A64_TRAP;
	case 8:
	case 9:
		return decode_with_immediate(in);
	case 10:
	case 11:
		return a64_decode_control(in);
	case 4:
	case 6:
	case 12:
	case 14:
		return a64_decode_memory(in);
	case 5:
	case 13:
		return decode_with_registers(in);
	case 7:
	case 15:
		return decode_vector(in);
	default:
		return A64_UNKNOWN;
	}
}

struct a64_instruction a64_decode(uint32_t word, uint64_t address)
{
	const struct a64_instruction blank = {
		.address = address,
		.word = word,
		.result = A64_NONE,
		.first = A64_NONE,
		.second = A64_NONE,
		.base = A64_NONE,
		.index = A64_NONE,
		.data = A64_NONE,
		.data2 = A64_NONE,
		.condition = A64_ALWAYS,
	};
	struct a64_instruction in = blank;

	in.kind = decode_group(&in);
	if (in.kind == A64_UNKNOWN) {
		in = blank;
		in.reads = in.writes = A64_ALL_REGISTERS;
		in.reads_flags = in.sets_flags = true;
	}
	in.reads |= a64_bit(in.first) | a64_bit(in.second) | a64_bit(in.base) | a64_bit(in.index);
	in.writes |= a64_bit(in.result) | (in.writeback ? a64_bit(in.base) : 0);
	return in;
}
