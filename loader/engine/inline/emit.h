/* Appending machine code to a region. */
#pragma once

#include "engine/inline/stubs.h"
#include "window.h"

/* Empties it. */
void stubs_clear(struct stubs *stubs, uint64_t region);
uint64_t here(const struct stubs *stubs);
void emit(struct stubs *stubs, const void *bytes, size_t size);
/* To the next cache line. */
void emit_alignment(struct stubs *stubs);

/*
 * A window is the instructions of a function that a jump can safely replace. arch/CPU/window.c
 * implements these three. They return why there is no window, or null. `end` is the end of the
 * function. When counting by site, they also record in `probe` where the return address is.
 */
const char *window_at_entry(const struct rc_disassembly *listing, uint64_t end,
			    struct rc_inline_probe *probe, struct window *window);
/* For a hook, which takes back the first instruction, and runs it again. */
const char *window_after_first(const struct rc_disassembly *listing, uint64_t end,
			       unsigned arguments, struct window *window);
const char *window_inside(const struct rc_disassembly *listing, uint64_t end,
			  const struct rc_inner_point *inner, struct rc_inline_probe *probe,
			  struct window *window);

/* arch/CPU/emit.c implements the rest. This byte, repeated, traps. */
extern const uint8_t trap_byte;

void emit_jump(struct stubs *stubs, uint64_t target);
void emit_return(struct stubs *stubs);
/* Runs the function's first instruction again. */
void emit_first(struct stubs *stubs, const struct rc_disassembly *listing);
/* Runs the window's instructions and returns to the function. */
void emit_window(struct stubs *stubs, const struct window *window);
/* Adds to the stack pointer, and keeps the flags. */
void emit_stack_move(struct stubs *stubs, int32_t bytes);
void add_jump(struct stubs *stubs, const struct window *window, uint64_t entry);
