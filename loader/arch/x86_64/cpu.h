/* Constants of x86-64. The Makefile puts one CPU's folder on the include path. */
#pragma once

/* The unwind rule at a function's first instruction. */
#define RC_ENTRY_RULE ((struct rc_rule){ .end_offset = 8 })
/* The other bits of a pointer to a Swift object are spare, and may hold tags. */
#define SWIFT_POINTER_MASK 0x00fffffffffffff8ULL
/* How far below its stack pointer a function may keep data. */
#define RED_ZONE_BYTES 128

/* Whether the runtimes that are recognised by their machine code are: all but Swift. */
#define RC_HAS_ALL_RUNTIMES 1
/* What a user is told when uprobes slow the target. */
#define RC_CHEAPER_THAN_UPROBES                                                                    \
	"--engine inline counts the same for far less; `rcprobe sample` shows where the time "     \
	"goes for next to nothing."

/* The jump that the inline engine writes into a function. */
#define JUMP_BYTES 5
/* The code and data of target/remote.h. */
#define RC_TRAMPOLINE_BYTES 208
