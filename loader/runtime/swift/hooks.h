/* The functions of Swift's runtime that give allocations their types, and that precede a copy. */
#pragma once

#include "runtime/runtime.h"

extern const struct rc_runtime_ops rc_swift_alloc_hooks;
extern const struct rc_runtime_ops rc_swift_copy_hooks;
