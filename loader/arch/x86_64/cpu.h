/* Constants of x86-64. The Makefile puts one CPU's folder on the include path. */
#pragma once

/* The unwind rule at a function's first instruction. */
#define RC_ENTRY_RULE ((struct rc_rule){ .end_offset = 8 })
/* The other bits of a pointer to a Swift object are spare, and may hold tags. */
#define SWIFT_POINTER_MASK 0x00fffffffffffff8ULL
/* How far below its stack pointer a function may keep data. */
#define RED_ZONE_BYTES 128

/* The jump that the inline engine writes into a function. */
#define JUMP_BYTES 5
#define INSTRUCTION_ALIGNMENT 1
/* How far that jump reaches, and how far an instruction can refer to data. */
#define JUMP_REACH 0x7fffffffULL
#define DATA_REACH 0x7fffffffULL
/* The region of engine/inline/stubs.h, and its last part, which is whole pages of any size. */
#define REGION_BYTES 65536
#define WIPED_BYTES 4096
/* A stub's frame: see struct rc_inline_frame. */
#define RC_FRAME_BYTES 224
/*
 * Functions that may have a struct detour. The first is the C library's. The last are the runtimes'
 * own, for a command that has not mapped that yet.
 */
#define DETOUR_HOSTS "printf", "fprintf", "snprintf", "g_object_set", "g_signal_emit", "NSLog"
/* The code and data of target/remote.h. */
#define RC_TRAMPOLINE_BYTES 208
