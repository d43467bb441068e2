/*
 * Unwind rules from the code itself. Swift gives value witnesses and other helpers no .eh_frame.
 * arch/CPU/frames.c says what each instruction does to its frame.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "unwind.h"

/* The registers that unwinding needs. */
enum rc_saved {
	RC_SAVED_FRAME,
	RC_SAVED_RETURN,
	RC_SAVED_CONTEXT,
	RC_SAVED_COUNT
};

extern const int rc_dwarf_numbers[RC_SAVED_COUNT];
extern const int rc_dwarf_stack_pointer;

struct rc_frame_change {
	enum rc_frame_change_kind {
		RC_GROWS_STACK, /* by `bytes`, which may be negative */
		RC_LOSES_STACK, /* the stack pointer moves by an unknown amount */
		RC_OVERWRITES,
		/* These three are at the stack pointer plus `bytes`. */
		RC_SAVES,
		RC_RESTORES,
		RC_SETS_FRAME,
	} kind;
	enum rc_saved saved;
	int64_t bytes;
};

struct rc_frame_step {
	uint64_t offset; /* first, so that a listing can be searched by it */
	uint64_t target; /* of a direct jump or call */
	uint8_t size;
	bool jumps;
	bool jumps_by_table;
	bool falls_through;
	bool may_not_return; /* a call, which unrelated code follows if it does not */
	uint8_t change_count;
	struct rc_frame_change changes[3];
};

/* It ends before what cannot be decoded. */
size_t rc_list_frame_steps(const uint8_t *code, size_t size, struct rc_frame_step **steps);

/* For code with no symbol and no .eh_frame: whether a function may start at that offset into it. */
bool rc_may_start_function(const uint8_t *code, size_t size, size_t offset);

static inline void rc_add_frame_change(struct rc_frame_step *step, enum rc_frame_change_kind kind,
				       enum rc_saved saved, int64_t bytes)
{
	step->changes[step->change_count++] = (struct rc_frame_change){ kind, saved, bytes };
}

#define RC_OPAQUE_RULE ((struct rc_rule){ .flags = RC_RULE_OPAQUE })

/* Opaque if a rule has no room for these numbers. A return address in no slot is in its register.
 */
struct rc_rule rc_make_rule(uint64_t end_offset, bool from_frame, const int slots[RC_SAVED_COUNT]);

/* The rules of one function. Each holds up to the next, and the last is opaque. */
struct rc_code_rules {
	uint64_t address; /* for the caller's use */
	size_t count;
	struct rc_code_rule {
		uint64_t offset;
		struct rc_rule rule; /* opaque unless every path there agrees */
	} items[];
};

/* Free the result. */
struct rc_code_rules *rc_rules_from_code(const uint8_t *code, size_t size);
/* The same for the functions that start at these offsets, and for those that they call directly. */
struct rc_code_rules *rc_rules_from_entries(const uint8_t *code, size_t size,
					    const uint64_t *entries, size_t count);
/* As rc_rule_at, with offsets into the function. */
struct rc_rule rc_code_rule_at(const struct rc_code_rules *rules, uint64_t offset, uint64_t *end);
