#include "analysis/copies/copies.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"

static uint64_t bytes_of(const struct rc_buffer_layout *layout, const uint64_t *sums)
{
	uint64_t headers = sums[RC_SUM_COPIES] * layout->header;
	uint64_t room = sums[RC_SUM_SIZE] > headers ? sums[RC_SUM_SIZE] - headers : 0;
	uint64_t held = layout->kind == RC_BUFFER_TEXT ? sums[RC_SUM_LENGTH]
						       : sums[RC_SUM_ELEMENTS] * layout->stride;

	if (layout->kind == RC_BUFFER_OBJECT)
		return room + sums[RC_SUM_OWN_BLOCK];
	if (layout->kind == RC_BUFFER_BLOCK)
		return sums[RC_SUM_NEXT_BLOCK];
	/* A slice copies only its own part of the old buffer. */
	return held < room ? held : room;
}

static bool matches(const struct rc_frame *frame, const char *const *globs)
{
	for (; globs && *globs; globs++)
		if (!fnmatch(*globs, frame->function, 0))
			return true;
	return false;
}

/* Looks only below the user's code, which may call its own functions what it likes. */
static bool is_in_any(const struct rc_stacks *stacks, uint32_t stack, const char *const *globs)
{
	for (; stack; stack = rc_stack_at(stacks, stack)->key.caller) {
		const struct rc_frame *frame = rc_stack_frame(stacks, stack);

		if (frame->flags & RC_FRAME_OWN)
			break;
		if (matches(frame, globs))
			return true;
	}
	return false;
}

/* For a program that has symbols, but no debug information to show what was inlined. */
static bool only_makes(const struct rc_stacks *stacks, uint32_t stack, const char *const *makers)
{
	while (stack && matches(rc_stack_frame(stacks, stack), makers))
		stack = rc_stack_at(stacks, stack)->key.caller;

	const struct rc_frame *frame = rc_stack_frame(stacks, stack);

	return makers && (frame->flags & RC_FRAME_OWN) && frame->module && !frame->line;
}

/* "App.Grid<Swift.Int>.Storage" gives "App.Grid.Storage.". */
static char *member_prefix(const char *type)
{
	char *prefix = rc_calloc(strlen(type) + 2, 1);
	char *end = prefix;
	int depth = 0;

	for (const char *at = type; *at; at++) {
		depth += *at == '<';
		if (!depth)
			*end++ = *at;
		depth -= *at == '>' && depth && at[-1] != '-';
	}
	*end = '.';
	return prefix;
}

/* A buffer's own initializer or copy() is never the line to change, so its caller takes the copy.
 */
static uint32_t outside_of(const struct rc_stacks *stacks, uint32_t stack, const char *type)
{
	RC_AUTO_FREE char *prefix = member_prefix(type);
	uint32_t outside = stack;

	for (uint32_t at = stack; at; at = rc_stack_at(stacks, at)->key.caller) {
		const struct rc_frame *frame = rc_stack_frame(stacks, at);

		if (!(frame->flags & RC_FRAME_OWN))
			continue;
		if (!strstr(frame->function, prefix))
			return outside;
		outside = rc_stack_at(stacks, at)->key.caller;
	}
	return stack;
}

static void add_sums(struct rc_profile *profile, const struct rc_named_sums *sums)
{
	const struct rc_stacks *stacks = &profile->stacks;
	const struct rc_buffer_layout *layout = sums->buffer;
	struct rc_counts change = { 0 };

	if (is_in_any(stacks, sums->stack, layout->discarders) ||
	    is_in_any(stacks, sums->check, layout->discarders) ||
	    only_makes(stacks, sums->stack, layout->makers))
		return;
	change.events[RC_COPIED] = sums->now[RC_SUM_COPIES] - sums->before[RC_SUM_COPIES];
	change.events[RC_COPIED_BYTES] =
		bytes_of(layout, sums->now) - bytes_of(layout, sums->before);
	rc_profile_count(profile, sums->type, outside_of(stacks, sums->stack, sums->type->name),
			 &change);
}

const struct rc_analysis_ops rc_copies_ops = {
	.name = "copies",
	.depth = RC_STACKS,
	.hooks = RC_HOOKS_COPIES,
	.tally = RC_TALLY_COPIES,
	.add_sums = add_sums,
};
