#include "arch/x86_64/emit.h"
#include "base/alloc.h"
#include "engine/inline/hook_templates.h"

void hook_aim(struct stubs *stubs, uint64_t hole, uint64_t target)
{
	point_at(stubs, hole, target);
}

uint32_t hook_undo(const struct window *window)
{
	return window->reserved;
}

bool hook_repeats_first(const struct window *window)
{
	return !window->reserved;
}

bool hook_misses_null(const struct window *window RC_UNUSED)
{
	return false;
}
