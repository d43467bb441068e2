/* inline.h for the assembler. stub_checks.c checks that the two agree. */
#pragma once

#define RC_PROBE_TAG_IMMORTAL 8
#define RC_PROBE_TAG_NOTHING 16
#define RC_PROBE_USUAL_TAG 32
#define RC_PROBE_POINTER_MASK 40
#define RC_PROBE_IMMORTAL_BITS 48
#define RC_PROBE_DYING_BITS 56
#define RC_PROBE_TAG_MASK 116
#define RC_PROBE_FRAME_SLOT 177
#define RC_PROBE_BYTES 208

/* What a stub is given: an object, by the values of enum rc_header, or a type. */
#define RC_STUB_TYPE_AND_COUNT 0
#define RC_STUB_TYPE 1
#define RC_STUB_CLASS 2
#define RC_STUB_NO_OBJECT 3

#define RC_STUB_BY_TYPE 0
#define RC_STUB_BY_SITE 1
#define RC_STUB_BY_STACK 2

/* What else it does. */
#define RC_STUB_PLAIN 0
#define RC_STUB_WEIGHTED 1
#define RC_STUB_UNLESS_DYING 2

#define RC_ENTRY_OWNER 0
#define RC_ENTRY_TYPE 8
#define RC_ENTRY_CALLS 16
#define RC_ENTRY_WEIGHT 24
#define RC_ENTRY_GLUE 48
#define RC_ENTRY_CALLER 56
#define RC_ENTRY_LIMIT 48
#define RC_TABLE_STEPS 0x400000

#define RC_FRAME_RESULT 48
#define RC_FRAME_SCRATCH 64
#define RC_FRAME_END 216

/* A hole in a template is four bytes that start out as this plus its kind: see stub_holes.h. */
#define RC_HOLE 0x7f5a3c00
