/* What stub_templates.S leaves for stubs.c to fill in. Each hole is one instruction. */
#pragma once

#include "engine/inline/stub_offsets.h"

#define RC_HOLE_COUNTER 0 /* bl enter_call */
#define RC_HOLE_WRAPPER 1 /* a branch to the wrapper, if there is one */
#define RC_HOLE_GATE 2	  /* w14 = the gate */
#define RC_HOLE_TABLE 3	  /* x14 = the table */
#define RC_HOLE_COUNT 4	  /* x16 += the offset of an object's count */
/* Of the function's caller, in a fast path that counts by site: */
#define RC_HOLE_RETURN 5 /* x13 = the return address */
#define RC_HOLE_STACK 6	 /* x9 = the stack pointer */
#define RC_HOLE_FRAME 7	 /* x10 = the frame pointer */
#define RC_HOLES 8

/* What that path has pushed by the first of those, and by the other two. */
#define RC_SITE_BYTES 48
#define RC_THROUGH_BYTES (RC_SITE_BYTES + 16)
