/* Whether work will fit in memory. Running out could get the target killed in our place. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* The least that is available in the machine and in each cgroup that we are in. */
uint64_t rc_free_memory(void);
/* Fails unless that many bytes are available, and a little more. */
RC_MUST_CHECK struct rc_error *rc_require_free_memory(uint64_t bytes, const char *what);
