/* Decodes loads, stores and atomic operations. */
#include "arch/aarch64/decode_fields.h"

static void set_data(struct a64_instruction *in)
{
	if (in->is_vector)
		return;
	in->data = register_or_zero(in, RT);
	in->data2 = in->is_pair ? register_or_zero(in, RT2) : A64_NONE;
}

static enum a64_kind loading(struct a64_instruction *in, enum a64_kind kind)
{
	set_data(in);
	in->writes |= a64_bit(in->data) | a64_bit(in->data2);
	return kind;
}

static enum a64_kind storing(struct a64_instruction *in, enum a64_kind kind)
{
	set_data(in);
	in->reads |= a64_bit(in->data) | a64_bit(in->data2);
	return kind;
}

static enum a64_kind load_or_store(struct a64_instruction *in)
{
	return bit(in, 22) ? loading(in, A64_LOAD) : storing(in, A64_STORE);
}

static void set_size(struct a64_instruction *in, unsigned log2)
{
	in->size = 1 << log2;
	in->is_64_bit = !in->is_vector && in->size == 8;
}

/* LD1 to LD4 and ST1 to ST4, of whole registers. 0 if reserved. */
static unsigned bytes_of_vectors(const struct a64_instruction *in)
{
	static const uint8_t counts[16] = {
		[0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2
	};

	return bit(in, 21) ? 0 : counts[bits(in, 15, 12)] * (bit(in, 30) ? 16 : 8);
}

/* The same, of one lane of each. */
static unsigned bytes_of_lanes(const struct a64_instruction *in)
{
	unsigned count = (bit(in, 13) << 1 | bit(in, 21)) + 1;
	unsigned scale = bits(in, 15, 14);

	if (scale == 3)
		return bit(in, 22) ? count << bits(in, 11, 10) : 0;
	return count << (scale + (scale == 2 && bit(in, 10)));
}

static enum a64_kind decode_structures(struct a64_instruction *in)
{
	in->size = bit(in, 24) ? bytes_of_lanes(in) : bytes_of_vectors(in);
	if (!in->size || bit(in, 31) || (!bit(in, 23) && bits(in, 20, 16)))
		return A64_UNKNOWN;
	if (bit(in, 23)) {
		in->writeback = A64_POST_INDEX;
		if (register_or_zero(in, RM) == A64_ZERO)
			in->offset = in->size;
		else
			in->index = register_or_zero(in, RM);
	}
	return load_or_store(in);
}

static uint8_t next_register(uint8_t number)
{
	return number == A64_LINK ? A64_ZERO : number + 1;
}

static enum a64_kind decode_compare_swap(struct a64_instruction *in)
{
	in->result = register_or_zero(in, RS);
	in->data = register_or_zero(in, RT);
	in->acquires = bit(in, 22);
	in->releases = bit(in, 15);
	if (bits(in, 14, 10) != 31 || (in->is_pair && (bit(in, RS) || bit(in, RT))))
		return A64_UNKNOWN;
	if (in->is_pair) {
		in->data2 = next_register(in->data);
		in->writes = a64_bit(next_register(in->result));
	}
	in->reads = in->writes | a64_bit(in->result) | a64_bit(in->data) | a64_bit(in->data2);
	return A64_COMPARE_SWAP;
}

static enum a64_kind decode_exclusive_or_ordered(struct a64_instruction *in)
{
	bool loads = bit(in, 22);
	bool is_ordered = bit(in, 23);

	in->is_pair = !is_ordered && bit(in, 21);
	set_size(in, in->is_pair ? 2U + bit(in, 30) : bits(in, 31, 30));
	if (bit(in, 21) && (is_ordered || !bit(in, 31)))
		return decode_compare_swap(in);
	in->acquires = loads && (is_ordered || bit(in, 15));
	in->releases = !loads && (is_ordered || bit(in, 15));
	if (is_ordered)
		return load_or_store(in);
	if (loads)
		return loading(in, A64_LOAD_EXCLUSIVE);
	in->result = register_or_zero(in, RS);
	return storing(in, A64_STORE_EXCLUSIVE);
}

static enum a64_kind decode_literal(struct a64_instruction *in)
{
	unsigned opc = bits(in, 31, 30);

	in->base = A64_NONE;
	in->target = in->address + a64_signed(bits(in, 23, 5), 19) * A64_BYTES;
	if (opc == 3)
		return in->is_vector ? A64_UNKNOWN : A64_LOAD_LITERAL;
	in->extends_sign = opc == 2 && !in->is_vector;
	set_size(in, in->extends_sign ? 2 : 2 + opc);
	in->is_64_bit |= in->extends_sign;
	return loading(in, A64_LOAD_LITERAL);
}

static enum a64_kind decode_pair(struct a64_instruction *in)
{
	unsigned opc = bits(in, 31, 30);
	unsigned form = bits(in, 24, 23);

	in->is_pair = true;
	in->extends_sign = opc == 1 && !in->is_vector;
	if (opc == 3 || (in->extends_sign && (!bit(in, 22) || !form)))
		return A64_UNKNOWN;
	set_size(in, 2 + (in->is_vector ? opc : opc / 2));
	in->is_64_bit |= in->extends_sign;
	in->offset = (int64_t)a64_signed(bits(in, 21, 15), 7) * in->size;
	in->writeback = form == 1 ? A64_POST_INDEX : form == 3 ? A64_PRE_INDEX : A64_NO_WRITEBACK;
	return load_or_store(in);
}

/* The size and the direction, which all ways to address one register encode alike. */
static enum a64_kind decode_transfer(struct a64_instruction *in)
{
	unsigned size = bits(in, 31, 30);

	if (in->is_vector && bit(in, 23)) {
		set_size(in, 4);
		return size ? A64_UNKNOWN : load_or_store(in);
	}
	set_size(in, size);
	if (!bit(in, 23))
		return load_or_store(in);
	if (size >= 2 && bit(in, 22))
		return A64_UNKNOWN;
	in->extends_sign = size != 3;
	in->is_64_bit = in->extends_sign && !bit(in, 22);
	if (size == 3)
		return in->writeback ? A64_UNKNOWN : A64_PREFETCH;
	return loading(in, A64_LOAD);
}

/* LDAPUR and STLUR. */
static enum a64_kind decode_ordered_with_offset(struct a64_instruction *in)
{
	if (in->is_vector || bit(in, 21) || bits(in, 11, 10))
		return A64_UNKNOWN;

	enum a64_kind kind = decode_transfer(in);

	in->offset = (int64_t)a64_signed(bits(in, 20, 12), 9);
	in->acquires = kind == A64_LOAD;
	in->releases = kind == A64_STORE;
	return kind == A64_PREFETCH ? A64_UNKNOWN : kind;
}

static enum a64_kind decode_atomic(struct a64_instruction *in)
{
	unsigned operation = bits(in, 15, 12);

	set_size(in, bits(in, 31, 30));
	if ((in->word & 0x3ffffc00) == 0x38bfc000) { /* LDAPR */
		in->acquires = true;
		return loading(in, A64_LOAD);
	}
	if (in->is_vector || operation > A64_ATOMIC_SWAP)
		return A64_UNKNOWN;
	in->operation = operation;
	in->data = register_or_zero(in, RS);
	in->result = register_or_zero(in, RT);
	in->reads = a64_bit(in->data);
	/* With nowhere to put the old value, it does not count as a load. */
	in->acquires = bit(in, 23) && in->result != A64_ZERO;
	in->releases = bit(in, 22);
	return A64_ATOMIC;
}

/* LDRAA and LDRAB. */
static enum a64_kind decode_authenticated_load(struct a64_instruction *in)
{
	set_size(in, 3);
	in->authenticates = true;
	in->offset = (int64_t)a64_signed(bit(in, 22) << 9 | bits(in, 20, 12), 10) * 8;
	in->writeback = bit(in, 11) ? A64_PRE_INDEX : A64_NO_WRITEBACK;
	return in->is_vector || bits(in, 31, 30) != 3 ? A64_UNKNOWN : loading(in, A64_LOAD);
}

static enum a64_kind decode_indexed(struct a64_instruction *in)
{
	enum a64_kind kind = decode_transfer(in);

	in->index = register_or_zero(in, RM);
	in->modifier = bits(in, 15, 13) == 3 ? A64_LSL : A64_UXTB + bits(in, 15, 13);
	in->shift = bit(in, 12) ? __builtin_ctz(in->size) : 0;
	return bit(in, 14) ? kind : A64_UNKNOWN;
}

static enum a64_kind decode_single(struct a64_instruction *in)
{
	unsigned form = bits(in, 11, 10);

	if (bit(in, 24)) {
		enum a64_kind kind = decode_transfer(in);

		in->offset = (int64_t)bits(in, 21, 10) * in->size;
		return kind;
	}
	if (bit(in, 21) && form & 1)
		return decode_authenticated_load(in);
	if (bit(in, 21))
		return form ? decode_indexed(in) : decode_atomic(in);
	in->offset = (int64_t)a64_signed(bits(in, 20, 12), 9);
	in->writeback = form == 1 ? A64_POST_INDEX : form == 3 ? A64_PRE_INDEX : A64_NO_WRITEBACK;

	enum a64_kind kind = decode_transfer(in);

	/* The unprivileged form has no vectors and no prefetch. */
	return form == 2 && (in->is_vector || kind == A64_PREFETCH) ? A64_UNKNOWN : kind;
}

enum a64_kind a64_decode_memory(struct a64_instruction *in)
{
	in->base = register_or_stack(in, RN);
	in->is_vector = bit(in, 26);
	switch (bits(in, 29, 28)) {
	case 0:
		if (in->is_vector)
			return decode_structures(in);
		return bit(in, 24) ? A64_UNKNOWN : decode_exclusive_or_ordered(in);
	case 1:
		return bit(in, 24) ? decode_ordered_with_offset(in) : decode_literal(in);
	case 2:
		return decode_pair(in);
	default:
		return decode_single(in);
	}
}
