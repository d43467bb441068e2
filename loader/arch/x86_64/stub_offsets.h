/* inline.h for the assembler. stub_checks.c checks that the two agree. */
#pragma once

#define RC_PROBE_TAG_OBJECT 0
#define RC_PROBE_TAG_IMMORTAL 8
#define RC_PROBE_TAG_NOTHING 16
#define RC_PROBE_POINTER_MASK 32
#define RC_PROBE_IMMORTAL_BITS 40
#define RC_PROBE_TAG_MASK 108
#define RC_PROBE_RETURN_SLOT 160
#define RC_PROBE_BYTES 200

/* What a counting stub is given: an object, by the values of enum rc_header, or a type. */
#define RC_STUB_TYPE_AND_COUNT 0
#define RC_STUB_TYPE 1
#define RC_STUB_CLASS 2
#define RC_STUB_NO_OBJECT 3

#define RC_STUB_BY_TYPE 0
#define RC_STUB_BY_SITE 1
#define RC_STUB_BY_STACK 2

#define RC_ENTRY_OWNER 0
#define RC_ENTRY_TYPE 8
#define RC_ENTRY_CALLS 16
#define RC_ENTRY_WEIGHT 24
#define RC_ENTRY_GLUE 48
#define RC_ENTRY_CALLER 56
#define RC_ENTRY_LIMIT 48

#define RC_FRAME_BYTES 224
#define RC_FRAME_REGISTERS rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11
