/* Decodes branches, exceptions, hints and system instructions. */
#include "arch/aarch64/decode_fields.h"

/* Reading one of these reports a failure in the flags. */
#define RNDR 0xd920
#define RNDRRS 0xd921

static void set_target(struct a64_instruction *in, int high, int low)
{
	in->target = in->address + a64_signed(bits(in, high, low), high - low + 1) * A64_BYTES;
}

static enum a64_kind decode_test_and_branch(struct a64_instruction *in)
{
	bool tests_bit = bit(in, 25);

	in->first = register_or_zero(in, RT);
	in->is_64_bit = bit(in, 31);
	in->condition = bit(in, 24);
	in->immediate = tests_bit ? bit(in, 31) << 5 | bits(in, 23, 19) : 0;
	set_target(in, tests_bit ? 18 : 23, 5);
	return tests_bit ? A64_BRANCH_IF_BIT : A64_BRANCH_IF_ZERO;
}

static enum a64_kind decode_branch_to_register(struct a64_instruction *in)
{
	static const enum a64_kind kinds[] = { A64_BRANCH_REGISTER, A64_CALL_REGISTER, A64_RETURN,
					       A64_UNKNOWN };
	enum a64_kind kind = kinds[bits(in, 22, 21)];

	in->first = register_or_zero(in, RN);
	in->authenticates = bit(in, 11);
	in->writes = kind == A64_CALL_REGISTER ? a64_bit(A64_LINK) : 0;
	if ((in->word & 0xfffffbff) == 0xd65f0bff) { /* RETAA */
		in->first = A64_LINK;
		in->second = A64_STACK_POINTER;
	} else if ((in->word & 0xffdff800) == 0xd71f0800) { /* BRAA, BLRAA */
		in->second = register_or_stack(in, RD);
	} else if ((in->word & 0xffdff81f) != 0xd61f081f && /* BRAAZ, BLRAAZ */
		   (in->word & 0xff9ffc1f) != 0xd61f0000) { /* BR, BLR, RET */
		return A64_UNKNOWN;
	}
	return kind;
}

static enum a64_kind decode_exception(struct a64_instruction *in)
{
	in->immediate = bits(in, 20, 5);
	switch (in->word & 0xffe0001f) {
	case 0xd4000001:
		in->reads = (a64_bit(6) - 1) | a64_bit(8);
		in->writes = a64_bit(0);
		return A64_SYSTEM_CALL;
	case 0xd4200000: /* BRK */
	case 0xd4400000: /* HLT */
		return A64_TRAP;
	default:
		return A64_UNKNOWN;
	}
}

static enum a64_kind changing(struct a64_instruction *in, uint8_t changed, enum a64_kind kind)
{
	in->result = changed;
	in->reads = a64_bit(changed);
	in->is_64_bit = true;
	return kind;
}

static enum a64_kind decode_hint(struct a64_instruction *in)
{
	unsigned number = bits(in, 11, 5);
	enum a64_kind pointer_kind = number & 4 ? A64_AUTHENTICATE : A64_SIGN;

	switch (number) {
	case 0:
		return A64_NOP;
	case 1 ... 6:
	case 16 ... 18:
	case 20:
		return A64_HINT;
	case 7:
		return changing(in, A64_LINK, A64_STRIP);
	case 8:
	case 10:
	case 12:
	case 14:
		in->first = 16;
		return changing(in, 17, pointer_kind);
	case 24 ... 31:
		in->first = number & 1 ? A64_STACK_POINTER : A64_NONE;
		return changing(in, A64_LINK, pointer_kind);
	case 32:
	case 34:
	case 36:
	case 38:
		in->immediate = bits(in, 7, 6);
		return A64_BTI;
	default:
		/* Later CPUs give these meanings, and some change registers. */
		return A64_UNKNOWN;
	}
}

static enum a64_kind decode_system_register(struct a64_instruction *in)
{
	in->immediate = bits(in, 20, 5);
	in->is_64_bit = true;
	if (!bit(in, 21)) {
		in->first = register_or_zero(in, RT);
		in->sets_flags = in->immediate == A64_NZCV;
		return A64_WRITE_SYSTEM;
	}
	in->result = register_or_zero(in, RT);
	in->reads_flags = in->immediate == A64_NZCV;
	in->sets_flags = in->immediate == RNDR || in->immediate == RNDRRS;
	return A64_READ_SYSTEM;
}

static enum a64_kind decode_maintenance(struct a64_instruction *in)
{
	/* For each CRm, a bit for each op2 that a program may use. */
	static const uint8_t operations[16] = { [4] = 0x1a,  [5] = 0x02,  [10] = 0x2a, [11] = 0x02,
						[12] = 0x2a, [13] = 0x2a, [14] = 0x2a };

	in->first = register_or_zero(in, RT);
	in->is_64_bit = true;
	return operations[bits(in, 11, 8)] >> bits(in, 7, 5) & 1 ? A64_MAINTENANCE : A64_UNKNOWN;
}

static enum a64_kind decode_system(struct a64_instruction *in)
{
	if (bit(in, 20))
		return decode_system_register(in);
	if ((in->word & 0xfffff01f) == 0xd503201f)
		return decode_hint(in);
	if ((in->word & 0xfffff0ff) == 0xd503305f)
		return A64_CLEAR_EXCLUSIVE;
	if ((in->word & 0xfffff09f) == 0xd503309f || (in->word & 0xfffff3ff) == 0xd503323f)
		return A64_BARRIER;
	return bits(in, 31, 12) == 0xd50b7 ? decode_maintenance(in) : A64_UNKNOWN;
}

enum a64_kind a64_decode_control(struct a64_instruction *in)
{
	if (bits(in, 30, 29) == 0) {
		set_target(in, 25, 0);
		in->writes = bit(in, 31) ? a64_bit(A64_LINK) : 0;
		return bit(in, 31) ? A64_CALL : A64_BRANCH;
	}
	if (bits(in, 30, 29) == 1)
		return decode_test_and_branch(in);
	switch (bits(in, 31, 24)) {
	case 0x54:
		set_target(in, 23, 5);
		in->condition = bits(in, 3, 0);
		in->reads_flags = true;
		return A64_BRANCH_IF;
	case 0xd4:
		return decode_exception(in);
	case 0xd5:
		return bits(in, 23, 22) ? A64_UNKNOWN : decode_system(in);
	case 0xd6:
	case 0xd7:
		return decode_branch_to_register(in);
	default:
		return A64_UNKNOWN;
	}
}
