/* What depends on the CPU. arch/CPU/arch.c implements it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

extern const uint16_t rc_arch_elf_machine;
extern const uint8_t rc_arch_breakpoint;

/*
 * Where in a function a uprobe is cheapest: the offset of an instruction that the kernel emulates
 * rather than single-steps, and that runs once for each call with the first two arguments and the
 * stack intact. 0 if there is none. `argument` is the index of the argument that is counted. If it
 * is not 0, the function may already have written to the object that its first argument points to.
 */
size_t rc_arch_cheapest_probe(const uint8_t *code, size_t size, unsigned argument);

/* The register's number in instruction encodings. */
uint8_t rc_arch_argument_register(unsigned argument);

enum rc_access {
	RC_TAKES_ADDRESS, /* of an array */
	RC_LOADS_POINTER, /* from a variable */
	RC_LOADS_NUMBER,  /* of 32 bits, from a field */
};

/* The variable's address or the field's offset, if the function has exactly one such use; or 0. */
uint64_t rc_arch_sole_use(const uint8_t *code, size_t size, uint64_t address, enum rc_access use);

/* The address that the function passes as the first argument of its first call, or 0. */
uint64_t rc_arch_first_argument(const uint8_t *code, size_t size, uint64_t address);

/* Does nothing, and starts with an instruction that the kernel emulates. */
void rc_arch_probe_dummy(const void *argument);
