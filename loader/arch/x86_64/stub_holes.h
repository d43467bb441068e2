/* What stub_templates.S leaves for stubs.c to fill in. */
#pragma once

#include "engine/inline/stub_offsets.h"

/* These are relative to the hole's end: */
#define RC_HOLE_COUNTER 0
#define RC_HOLE_GATE 1 /* one more byte follows it */
#define RC_HOLE_TABLE 2
#define RC_HOLE_WRAPPER 3
/* and these are numbers. */
#define RC_HOLE_RETURN 4 /* from the stack pointer in a fast path to the return address */
#define RC_HOLE_COUNT 5	 /* from an object to its count */
#define RC_HOLES 6
