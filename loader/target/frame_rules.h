/* Unwind rules from .eh_frame, and from the code where that is silent. rc_rule_at is in calls.h. */
#pragma once

#include "target/calls.h"

/* As rc_rule_at, but cheaper, as it need hold only at calls. */
struct rc_rule rc_rule_at_call(struct rc_binary *binary, uint64_t address, uint64_t *end);

/* Opaque unless the code shows a frame pointer there, even if .eh_frame makes no use of it. */
struct rc_rule rc_rule_by_frame_pointer(struct rc_binary *binary, uint64_t address);

/* What .eh_frame says there. False if it says nothing. */
bool rc_described_rule(struct rc_binary *binary, uint64_t address, struct rc_rule *rule,
		       uint64_t *end);

/* The stubs through which the binary calls others. Empty on x86-64, where each is one jump. */
struct rc_function rc_linkage_stubs(const struct rc_binary *binary);

/*
 * Whether its start shows that RC_FRAME_POINTER_RULE holds at all its calls. On arm64 most frame
 * pointers are further from their frame's end.
 */
static inline bool rc_has_usual_frame(const uint8_t *code, size_t size)
{
	return !HAS_LINK_REGISTER && rc_sets_frame_pointer(code, size);
}

/* Whether following the frame pointer finds the caller, though perhaps not its stack pointer. */
static inline bool rc_rule_has_frame_record(struct rc_rule rule)
{
	return (rule.flags & RC_RULE_FROM_FRAME) && rule.end_offset == 8U * rule.frame_slot &&
	       RC_RETURN_SLOT(rule) + 1 == rule.frame_slot;
}

/* Those in which this machine signs return addresses. They depend on its kernel's address size. */
uint64_t rc_signature_bits(void);
