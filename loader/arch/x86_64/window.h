/* Chooses a window: the instructions of a function that a jump can safely replace. */
#pragma once

#include "arch/x86_64/disassembly.h"
#include "engine/inline/stubs.h"

/* A stub inside a function skips the red zone, and saves rdi. */
#define INNER_STUB_WORDS (RED_ZONE_BYTES / 8 + 1)

struct window {
	const cs_insn *first;
	const cs_insn *end;
	bool repeats_test;	 /* the stub clobbers flags, so it repeats the comparison before */
	bool uses_scratch;	 /* an instruction before the window writes rax, r10 or r11 */
	bool sets_frame_pointer; /* before the window; known only for a point that wraps */
	int64_t reserved; /* the bytes of stack that the function's first instruction takes */
};

/*
 * These return why there is no window, or null. `end` is the end of the function. When counting by
 * site, they also record in `probe` where the return address is.
 */
const char *window_at_entry(const struct rc_disassembly *listing, uint64_t end,
			    struct rc_inline_probe *probe, struct window *window);
/* For a hook, which takes back the first instruction, and runs it again. */
const char *window_after_first(const struct rc_disassembly *listing, uint64_t end,
			       unsigned arguments, struct window *window);
const char *window_inside(const struct rc_disassembly *listing, uint64_t end,
			  const struct rc_inner_point *inner, struct rc_inline_probe *probe,
			  struct window *window);
