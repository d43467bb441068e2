/* An A64 decoder. Capstone 4, which some systems have, knows no LSE atomics, PAC or BTI. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "arch/aarch64/instruction.h"

/* Takes any word. One that no CPU accepts may get the kind of its neighbours in the encoding. */
struct a64_instruction a64_decode(uint32_t word, uint64_t address);

/* Quick tests, for scans of whole files. */
#define A64_IS_B(word) (((word)&0xfc000000) == 0x14000000)
#define A64_IS_BL(word) (((word)&0xfc000000) == 0x94000000)
/* These three include the forms that authenticate the pointer. */
#define A64_IS_BR(word) (((word)&0xfeff0000) == 0xd61f0000)
#define A64_IS_BLR(word) (((word)&0xfeff0000) == 0xd63f0000)
#define A64_IS_RET(word) (((word)&0xffff0000) == 0xd65f0000)
#define A64_IS_ADR(word) (((word)&0x9f000000) == 0x10000000)
#define A64_IS_ADRP(word) (((word)&0x9f000000) == 0x90000000)
/* Of 64 bits, with an unsigned immediate, which a load scales by 8. */
#define A64_IS_ADD(word) (((word)&0xffc00000) == 0x91000000)
#define A64_IS_LDR(word) (((word)&0xffc00000) == 0xf9400000)

#define A64_DESTINATION(word) ((word)&31)
#define A64_SOURCE(word) ((word) >> 5 & 31)
#define A64_IMMEDIATE(word) ((uint64_t)((word) >> 10 & 0xfff))

static inline uint32_t a64_word(const uint8_t *code)
{
	uint32_t word;

	memcpy(&word, code, sizeof(word));
	return word;
}

/* Of B or BL. */
static inline uint64_t a64_branch_target(uint32_t word, uint64_t address)
{
	return address + a64_signed(word, 26) * A64_BYTES;
}

/* What ADR or ADRP puts in its register. */
static inline uint64_t a64_relative(uint32_t word, uint64_t address)
{
	uint64_t offset = a64_signed((word >> 5) << 2 | (word >> 29 & 3), 21);

	return A64_IS_ADRP(word) ? (address & ~0xfffULL) + (offset << 12) : address + offset;
}

/* An address that an ADR makes, or an ADRP and the ADD that soon follows it. */
struct a64_address {
	uint64_t value; /* 0 if the code starts with no such thing */
	uint32_t holder;
};

static inline struct a64_address a64_address_made(const uint8_t *code, size_t size,
						  uint64_t address)
{
	const size_t reach = 16 * A64_BYTES;
	uint32_t first = a64_word(code);

	if (A64_IS_ADR(first))
		return (struct a64_address){ a64_relative(first, address), A64_DESTINATION(first) };
	for (size_t at = A64_BYTES; A64_IS_ADRP(first) && at + A64_BYTES <= size && at < reach;
	     at += A64_BYTES) {
		uint32_t word = a64_word(code + at);

		if (A64_IS_ADD(word) && A64_SOURCE(word) == A64_DESTINATION(first))
			return (struct a64_address){ a64_relative(first, address) +
							     A64_IMMEDIATE(word),
						     A64_DESTINATION(word) };
		/* Nearly every instruction that writes a register names it there. */
		if (A64_DESTINATION(word) == A64_DESTINATION(first))
			break;
	}
	return (struct a64_address){ 0 };
}
