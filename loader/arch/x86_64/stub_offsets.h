/* inline.h for the assembler. stubs.c checks that the two agree. */
#pragma once

#define RC_PROBE_TAG_OBJECT 0
#define RC_PROBE_TAG_IMMORTAL 8
#define RC_PROBE_TAG_NOTHING 16
#define RC_PROBE_POINTER_MASK 32
#define RC_PROBE_IMMORTAL_BITS 40
#define RC_PROBE_TAG_MASK 108
#define RC_PROBE_RETURN_SLOT 171
#define RC_PROBE_BYTES 176

/* The values of enum rc_header. */
#define RC_STUB_TYPE_AND_COUNT 0
#define RC_STUB_TYPE 1
#define RC_STUB_CLASS 2

#define RC_ENTRY_OWNER 0
#define RC_ENTRY_TYPE 8
#define RC_ENTRY_CALLS 16
#define RC_ENTRY_GLUE 48
#define RC_ENTRY_CALLER 56
