/* The functions of glibc, jemalloc and mimalloc that allocate and free. */
#pragma once

#include "runtime/runtime.h"

extern const struct rc_runtime_ops rc_malloc_hooks;
/* Only those that a copy may take its bytes from. */
extern const struct rc_runtime_ops rc_malloc_copy_hooks;
