/* Where a function's result can be seen. arch/CPU/exits.c implements it. */
#pragma once

#include "target/binary.h"

/* The addresses of its return instructions. None unless they can all be found and probed. */
size_t rc_list_exits(const struct rc_module *module, struct rc_function function, uint64_t **exits);

/*
 * The kernel single-steps a probed return, at several times the cost of a branch. If the function
 * returns the result of its only call, this finds a branch in the callee at which that result is
 * ready and both functions have frame pointers. Else 0.
 */
uint64_t rc_find_early_exit(struct rc_binary *binary, struct rc_function function);
