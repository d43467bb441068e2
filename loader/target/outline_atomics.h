/*
 * Code for arm64 may call a small function in the place of an atomic instruction. All of a file's
 * code shares those, so their time is their caller's. arch/CPU/outline_atomics.c implements it.
 */
#pragma once

#include <stdint.h>

struct rc_module;

#define RC_LARGEST_OUTLINE_ATOMIC 64

/* A bit for each register that it never changes. 0 unless such a function starts there. */
uint32_t rc_outline_atomic_keeps(const struct rc_module *module, uint64_t address);
