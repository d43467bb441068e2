/*
 * The atomic instructions came with Armv8.1. Code for any CPU has a loop around an exclusive load
 * and store in their place, or calls a function that picks one of the two.
 */
#pragma once

#include "arch/aarch64/decode.h"

struct rc_module;

/* What such a function may change, besides its result. */
#define A64_OUTLINE_SCRATCH (a64_bit(15) | a64_bit(16) | a64_bit(17) | a64_bit(A64_LINK))

/*
 * Whether the code is __aarch64_cas8_relax or one of its kin, which have no names in a stripped
 * file. If so, gives the one instruction that it stands for.
 */
bool a64_outline_atomic(const struct rc_module *module, uint64_t address,
			struct a64_instruction *atomic);

/*
 * If the code starts with an exclusive load of one register, in a loop that does what an atomic
 * instruction does: gives that instruction, and returns how many the loop has. Else 0. For a swap,
 * `first` is the register with the word that it expects.
 */
size_t a64_exclusive_loop(const uint8_t *code, size_t size, uint64_t address,
			  struct a64_instruction *atomic);
