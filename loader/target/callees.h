/* The portable half of calls.h, and what it needs from arch/CPU/calls.c. */
#pragma once

#include "target/calls.h"

#define RC_STUB_BYTES 16
#define RC_SCAN_BYTES (1U << 20)
/* A scan is given this much of what follows, for a reference that starts at its end. */
#define RC_SCAN_OVERLAP 64

/* False unless the slot of the GOT is that of an imported symbol. */
bool rc_callee_in_slot(struct rc_binary *binary, uint64_t slot, struct rc_callee *callee);
/* False unless a function or a stub of the PLT starts there. */
bool rc_callee_at(struct rc_binary *binary, uint64_t target, struct rc_callee *callee);
void rc_add_reference(struct rc_binary *binary, uint64_t data, uint64_t code);

/* The slot that a stub of the PLT jumps through, or 0 if it is no stub. */
uint64_t rc_stub_slot(const uint8_t stub[RC_STUB_BYTES], uint64_t address);
/* Adds the references that start in the first RC_SCAN_BYTES. */
void rc_scan_references(struct rc_binary *binary, uint64_t address, const uint8_t *code,
			size_t size);
