/* What the parts of the decoder share. Fields have the names that the Arm manual gives them. */
#pragma once

#include "arch/aarch64/instruction.h"

static inline unsigned bits(const struct a64_instruction *instruction, int high, int low)
{
	return instruction->word >> low & ((2U << (high - low)) - 1);
}

static inline bool bit(const struct a64_instruction *instruction, int number)
{
	return bits(instruction, number, number);
}

/* Where each register's number starts. */
enum register_field {
	RD = 0,
	RT = 0,
	RN = 5,
	RA = 10,
	RT2 = 10,
	RM = 16,
	RS = 16,
};

/* Number 31 is the stack pointer in some operands, and the zero register in the rest. */
static inline uint8_t register_or_stack(const struct a64_instruction *instruction,
					enum register_field field)
{
	return instruction->word >> field & 31;
}

static inline uint8_t register_or_zero(const struct a64_instruction *instruction,
				       enum register_field field)
{
	uint8_t number = register_or_stack(instruction, field);

	return number == A64_STACK_POINTER ? A64_ZERO : number;
}

/* Each of these fills in the operands of one group of encodings, and returns the kind. */
enum a64_kind a64_decode_control(struct a64_instruction *instruction);
enum a64_kind a64_decode_memory(struct a64_instruction *instruction);
