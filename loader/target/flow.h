/* Which registers still hold a function's first argument, at each of its instructions. */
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
	uint64_t callee; /* of a direct call, or of a jump out of the function; or 0 */
	bool is_call;
};

size_t rc_follow_argument(const uint8_t *code, size_t size, uint64_t address, rc_registers at_entry,
			  struct rc_flow_step **steps);
