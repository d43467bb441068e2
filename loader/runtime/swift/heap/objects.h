#pragma once

#include "runtime/heap_ops.h"

extern const struct rc_heap_ops rc_swift_heap_ops;
