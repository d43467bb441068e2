/* The instructions of a function that a jump replaces: see engine/inline/emit.h. */
#pragma once

#include "arch/x86_64/disassembly.h"
#include "cpu.h"

/* A stub inside a function skips the red zone, and saves rdi. */
#define INNER_STUB_WORDS (RED_ZONE_BYTES / 8 + 1)

struct window {
	uint64_t address;
	uint64_t end_address;
	const cs_insn *first;
	const cs_insn *end;
	bool repeats_test;	 /* the stub clobbers flags, so it repeats the comparison before */
	bool uses_scratch;	 /* an instruction before the window writes rax, r10 or r11 */
	bool sets_frame_pointer; /* before the window; known only for a point that wraps */
	int64_t reserved; /* the bytes of stack that the function's first instruction takes */
};

/* Whether a hook must take back the function's first instruction, and cannot just repeat it. */
static inline bool window_is_undone(const struct window *window)
{
	return window->reserved;
}
