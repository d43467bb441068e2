/* Choosing the instructions of a function that a jump can safely replace. */
#pragma once

#include "arch/x86_64/disassembly.h"
#include "engine/inline/stubs.h"

/* A stub inside a function skips the red zone, and saves rdi. */
#define INNER_STUB_WORDS (RED_ZONE_BYTES / 8 + 1)

struct window {
	const cs_insn *first;
	const cs_insn *end;
	bool repeats_test; /* the one before it sets flags that it needs, and that a stub loses */
	int64_t reserved;  /* the bytes of stack that the function's first instruction takes */
};

/*
 * These return why there is none, or null. `end` is the function's. For sites, they also tell the
 * probe where its return address is.
 */
const char *window_at_entry(const struct rc_disassembly *listing, uint64_t end,
			    struct rc_inline_probe *probe, struct window *window);
const char *window_inside(const struct rc_disassembly *listing, uint64_t end,
			  const struct rc_inner_point *inner, struct rc_inline_probe *probe,
			  struct window *window);
