#include "arch/aarch64/emit.h"
#include "engine/inline/hook_templates.h"

void hook_aim(struct stubs *stubs, uint64_t hole, uint64_t target)
{
	aim(stubs, hole - A64_BYTES, target);
}

uint32_t hook_undo(const struct window *window)
{
	return undo_word(window);
}

/* A window never follows an instruction that writes x16 or x17. */
bool hook_repeats_first(const struct window *window)
{
	return window->before.sets_flags || (window->before.writes & (a64_bit(14) | a64_bit(15)));
}

bool hook_misses_null(const struct window *window)
{
	return a64_is_conditional(&window->before);
}
