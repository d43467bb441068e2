/* What a binary's code says about its calls. arch/CPU/calls.c and arch/CPU/frames.c implement it.
 */
#pragma once

#include "target/binary.h"
#include "unwind.h"

/* Larger functions are not looked into. */
#define RC_LARGEST_FUNCTION (16U << 20)

struct rc_callee {
	uint64_t address;   /* 0 if it is imported */
	const char *symbol; /* may be null */
};

/* The call that returns to the address. False if it goes through a pointer. */
bool rc_callee_before(struct rc_binary *binary, uint64_t return_address, struct rc_callee *callee);

enum rc_branch_kind {
	RC_CALL,
	RC_TAIL_JUMP,
};

/* The last byte of the first call or jump after `start` to a wanted symbol; or 0. */
uint64_t rc_find_branch(struct rc_binary *binary, struct rc_function function, uint64_t start,
			enum rc_branch_kind kind, bool (*wanted)(const char *symbol));

/* A superset of the return addresses of the function's calls. */
size_t rc_list_returns(const struct rc_binary *binary, struct rc_function function,
		       const uint8_t *code, uint64_t **addresses);

/* A superset of where the code calls or jumps to, or else of the addresses that it takes. */
size_t rc_list_targets(const uint8_t *code, size_t size, uint64_t address, bool taken,
		       uint64_t **targets);

/* Whether it starts by setting up a frame pointer, which it then keeps at all of its calls. */
bool rc_sets_frame_pointer(const uint8_t *code, size_t size);

struct rc_reference {
	uint64_t data;
	uint64_t code;
};

/* The instructions that take the address of `data`, in their order. */
size_t rc_find_references(struct rc_binary *binary, uint64_t data,
			  const struct rc_reference **references);

/*
 * The rule in force at an instruction, and the first address after it with another. On x86-64, for
 * a function that has a frame pointer and no .eh_frame, it holds only at calls.
 */
struct rc_rule rc_rule_at(struct rc_binary *binary, uint64_t address, uint64_t *end);

static inline bool rc_rule_keeps_frame_pointer(struct rc_rule rule)
{
	return (rule.flags & RC_RULE_FROM_FRAME) &&
	       rule.end_offset == RC_FRAME_POINTER_RULE.end_offset &&
	       rule.frame_slot == RC_FRAME_POINTER_RULE.frame_slot && RC_RETURN_SLOT(rule) == 1;
}
