/* Whether work will fit in memory. Running out could get the target killed in our place. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Fails unless the machine, and each cgroup that we are in, have that many bytes available. */
RC_MUST_CHECK struct rc_error *rc_require_free_memory(uint64_t bytes, const char *what);
