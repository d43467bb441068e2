/*
 * Keeping in a file what does not fit in memory. The file has no name, only its owner can open it,
 * and it is on a disk: one in tmpfs would take the memory that it is meant to save.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/*
 * For something that grows from `held` bytes in memory to `size`. Sets `fd` to a file of that size,
 * or to -1 if it may stay in memory. The error's code is ENOMEM if it fits nowhere.
 */
RC_MUST_CHECK struct rc_error *rc_spill_if_needed(uint64_t held, uint64_t size, const char *what,
						  int *fd);
RC_MUST_CHECK struct rc_error *rc_spill_extend(int fd, uint64_t size, const char *what);

/* From now on, the big blocks of base/alloc.h spill too. If one fits nowhere, the program ends. */
void rc_spill_large_blocks(void);
bool rc_has_spilled(void);
