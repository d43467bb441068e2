/* What arm64 adds to engine/inline/emit.h. */
#pragma once

#include "engine/inline/emit.h"

#define A64_NOP_WORD 0xd503201f
#define A64_XPACLRI 0xd50320ff
#define A64_B 0x14000000
#define A64_BL 0x94000000
#define A64_ADR_WORD(to) (0x10000000 | (to))
#define A64_CBNZ_W(tested) (0x35000000 | (tested))
#define A64_CBZ(tested) (0xb4000000 | (tested))
#define A64_LDR_LITERAL_W(to) (0x18000000 | (to))
#define A64_LDR_LITERAL(to) (0x58000000 | (to))

/* In these, 31 is the stack pointer, except as what is loaded or stored. Offsets are in bytes. */
#define A64_ADD_WORD(to, from, number) (0x91000000 | (uint32_t)(number) << 10 | (from) << 5 | (to))
#define A64_SUB_WORD(to, from, number) (A64_ADD_WORD(to, from, number) | 0x40000000)
#define A64_STR(data, base, offset)                                                                \
	(0xf9000000 | (uint32_t)(offset) / 8 << 10 | (base) << 5 | (data))
#define A64_LDR(data, base, offset) (A64_STR(data, base, offset) | 0x00400000)
/* stp FIRST, SECOND, [sp, #-16]! and its reverse. */
#define A64_PUSH(first, second) (0xa9bf03e0 | (second) << 10 | (first))
#define A64_POP(first, second) (0xa8c103e0 | (second) << 10 | (first))

void emit_word(struct stubs *stubs, uint32_t word);
void put_word(struct stubs *stubs, uint64_t address, uint32_t word);
/* Makes the branch, ADR or literal load at `address` in the region refer to `target`. */
void aim(struct stubs *stubs, uint64_t address, uint64_t target);
void emit_aimed(struct stubs *stubs, uint32_t word, uint64_t target);
void emit_call(struct stubs *stubs, uint64_t target);
/* Puts an address that is within 4 GiB into a register. */
void emit_address(struct stubs *stubs, unsigned to, uint64_t value);
/* Anything but a call. */
void emit_relocated(struct stubs *stubs, const struct a64_instruction *instruction);
/* The instruction that takes back the function's first, as far as window_is_undone; or a NOP. */
uint32_t undo_word(const struct window *window);
void emit_undo(struct stubs *stubs, const struct window *window);
