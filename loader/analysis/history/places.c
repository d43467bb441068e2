/* Which frame of a stack stands for it. */
#include <string.h>

#include "analysis/history/objects.h"

uint32_t rc_history_place(const struct rc_history *history, uint32_t stack)
{
	const struct rc_stack *top = rc_stack_at(&history->profile->stacks, stack);

	return top->own_site ?: top->site;
}

uint32_t rc_history_caller(const struct rc_history *history, uint32_t stack, uint32_t place)
{
	const struct rc_stacks *stacks = &history->profile->stacks;

	while (stack && rc_stack_at(stacks, stack)->place != place)
		stack = rc_stack_at(stacks, stack)->key.caller;
	return stack ? rc_stack_at(stacks, stack)->key.caller : RC_NO_STACK;
}

/* A function of the type itself, in which the alloc has no line of its own. */
static bool is_constructor(const struct rc_frame *frame, const char *type)
{
	size_t length = strcspn(type, "<");

	return (!frame->line || (frame->flags & RC_FRAME_APPROXIMATE)) && length &&
	       !strncmp(frame->function, type, length) && frame->function[length] == '.';
}

uint32_t rc_history_alloc_place(const struct rc_history *history, uint32_t type, uint32_t stack)
{
	const struct rc_profile *profile = history->profile;
	uint32_t place = rc_history_place(history, stack);

	if (!is_constructor(rc_place_frame(&profile->stacks, place),
			    profile->type_list[type]->name))
		return place;
	return rc_history_place(history, rc_history_caller(history, stack, place)) ?: place;
}
