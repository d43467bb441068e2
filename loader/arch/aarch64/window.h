/* The one instruction of a function that a jump replaces: see engine/inline/emit.h. */
#pragma once

#include "arch/aarch64/decode.h"

/* Instructions have one length, so each is decoded when it is needed. */
struct rc_disassembly {
	const uint8_t *code;
	size_t count;
	uint64_t address;
};

#define RC_AUTO_DISASSEMBLY

static inline struct rc_disassembly rc_disassemble(const uint8_t *code, size_t size,
						   uint64_t address)
{
	return (struct rc_disassembly){ code, size / A64_BYTES, address };
}

static inline struct a64_instruction instruction_at(const struct rc_disassembly *listing,
						    size_t index)
{
	return a64_decode(a64_word(listing->code + index * A64_BYTES),
			  listing->address + index * A64_BYTES);
}

#define A64_PACIASP 0xd503233f
#define A64_PACIBSP 0xd503237f

/* A stub inside a function saves x0 and x1. */
#define INNER_STUB_BYTES 16

struct window {
	uint64_t address;
	uint64_t end_address;
	struct a64_instruction first;
	/* The rest is about the function's first instruction, for a window that follows it. */
	struct a64_instruction before;
	int64_t reserved;  /* the bytes of stack that it takes */
	bool signs;	   /* the return address */
	bool uses_scratch; /* of no consequence, as these stubs keep every register */
};

/* Whether a stub that calls the function must take back its first instruction. */
static inline bool window_is_undone(const struct window *window)
{
	return window->reserved || window->signs;
}
