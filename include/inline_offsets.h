/* inline.h for the assembler. stubs_x86_64.c checks that the two agree. */
#pragma once

#define RC_PROBE_TAG_OBJECT 0
#define RC_PROBE_TAG_IMMORTAL 8
#define RC_PROBE_TAG_NOTHING 16
#define RC_PROBE_HASH 32
#define RC_PROBE_POINTER_MASK 40
#define RC_PROBE_IMMORTAL_BITS 48
#define RC_PROBE_BYTES 144

#define RC_ENTRY_OWNER 0
#define RC_ENTRY_TYPE 8
#define RC_ENTRY_CALLS 16
#define RC_ENTRY_SIZE_SHIFT 6
#define RC_ENTRY_INDEX_SHIFT 48
