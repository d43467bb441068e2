/*
 * Data-flow analysis: which registers hold a function's first argument at each of its instructions.
 * arch/CPU/flow.c implements it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A set of registers, by their number in instruction encodings. */
typedef uint16_t rc_registers;

extern const rc_registers rc_first_argument;

struct rc_flow_step {
	uint64_t address;
	/* On every path here, these hold the argument: perhaps masked, perhaps with 8 added. */
	rc_registers holders;
	rc_registers copies; /* those of them that hold it unchanged */
	uint64_t callee;     /* of a direct call, or of a jump out of the function; or 0 */
	bool is_call;
};

size_t rc_follow_argument(const uint8_t *code, size_t size, uint64_t address, rc_registers at_entry,
			  struct rc_flow_step **steps);

/* Where a function loads a pointer from its first argument and branches on whether it is null. */
struct rc_field_test {
	uint64_t load; /* the flags are dead here */
	uint64_t branch;
	uint8_t holder; /* the register that has the argument at both instructions */
};

/* False unless the field at `offset` is loaded exactly once, and then tested in that way. */
bool rc_find_field_test(const uint8_t *code, size_t size, uint64_t address, int64_t offset,
			struct rc_field_test *test);
