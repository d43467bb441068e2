/* What a CPU provides for hook_stubs.c, in arch/CPU/hook_templates.S and hook_holes.c. */
#pragma once

#include "engine/inline/emit.h"

/* The numbers are offsets into `code`. That of a hole is the end of its instruction. */
struct hook_template {
	const uint8_t *code;
	uint64_t fast, size, undo_hole, slow_hole, gate_hole, table_hole;
};

extern const struct hook_template rc_hook_always, rc_hook_malloc, rc_hook_free, rc_hook_object,
	rc_hook_after_check, rc_hook_check;
extern const uint8_t rc_hook_code[], rc_hook_code_end[];
extern const uint8_t rc_hook_slow_path[], rc_hook_slow_path_end[];

/* Makes the instruction that ends at `hole` refer to `target`. */
void hook_aim(struct stubs *stubs, uint64_t hole, uint64_t target);
/* The bytes before the undo hole, which take back the function's first instruction. */
uint32_t hook_undo(const struct window *window);
/* Whether a fast path may lose what that instruction has left in a register or the flags. */
bool hook_repeats_first(const struct window *window);
/* Whether it branches around the window if the first argument is 0. */
bool hook_misses_null(const struct window *window);
