/* Pointers that a loop has left in registers. */
#pragma once

#include "target/binary.h"
#include "target/space.h"

/*
 * A loop that loses one object in each turn still has the last in a register while it waits, or on
 * the stack where a callee has saved that. Clears, in the copy, each such value that the loop is
 * certain to overwrite before it reads it. `pid` is as for rc_binary_of.
 */
void rc_clear_stale_registers(struct rc_space *space, struct rc_binaries *binaries, pid_t pid);
