/* Where a function's first argument is at each of its instructions, and where the function leads.
 */
#pragma once

#include "target/operations.h"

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
	uint64_t load; /* on x86-64, the flags are dead here */
	uint64_t branch;
	uint8_t holder; /* the register that has the argument at both instructions */
};

/* False unless the field at `offset` is loaded exactly once, and then tested in that way. */
bool rc_find_field_test(const uint8_t *code, size_t size, uint64_t address, int64_t offset,
			struct rc_field_test *test);

/* Where a function that does nothing but jump leads, or 0. */
uint64_t rc_forwards_to(const uint8_t *code, size_t size, uint64_t address);

/* The target of its first call or unconditional jump; 0 unless that is direct. */
uint64_t rc_first_callee(const uint8_t *code, size_t size, uint64_t address);
