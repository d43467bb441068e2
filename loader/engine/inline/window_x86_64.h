/* Choosing the instructions of a function that a jump can safely replace. */
#pragma once

#include "engine/inline/stubs.h"
#include "target/listing_x86_64.h"

/* A function may keep data below its stack pointer. A stub inside one skips that, and saves rdi. */
#define RED_ZONE_BYTES 128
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
const char *window_at_entry(const struct rc_listing *listing, uint64_t end,
			    struct rc_inline_probe *probe, struct window *window);
const char *window_inside(const struct rc_listing *listing, uint64_t end,
			  const struct rc_inner_point *inner, struct rc_inline_probe *probe,
			  struct window *window);
