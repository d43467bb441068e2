/* What a function does with the registers that calls preserve. See arch/CPU/register_uses.c. */
#pragma once

#include "target/binary.h"

#define RC_MOST_PRESERVED 11
#define RC_NO_DESTINATION SIZE_MAX

struct rc_preserved_register {
	uint8_t in_dwarf;
	uint8_t in_ptrace;
};

/* The frame pointer is first. A set of them has a bit for each, in this order. */
extern const struct rc_preserved_register rc_preserved[];
extern const size_t rc_preserved_count;
/* Those that a Swift function which may throw need not save. Its caller passes null in them. */
extern const uint16_t rc_preserved_unless_thrown;
extern const unsigned rc_stack_pointer_in_dwarf;

/* Of one instruction. */
struct rc_register_use {
	uint64_t address;
	uint16_t read;
	uint16_t passed; /* what the function that it calls may read */
	uint16_t overwritten;
	bool goes_on;
	bool jumps;
	size_t destination; /* the index of what it jumps to, or RC_NO_DESTINATION */
};

/* `code` is at `address` in the binary. The list ends early at what cannot be decoded. */
size_t rc_list_register_uses(struct rc_binary *binary, const uint8_t *code, size_t size,
			     uint64_t address, struct rc_register_use **uses);
