#include "model/stacks.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/order.h"

void rc_stacks_init(struct rc_stacks *stacks)
{
	static const struct rc_link root = { RC_NOT_FOUND, 0 };

	*stacks = (struct rc_stacks){
		.frames = RC_SET_OF(struct rc_frame),
		.stacks = RC_INDEX_OF(struct rc_stack),
		.places = RC_SET_OF(struct rc_link),
	};
	rc_stacks_frame(stacks, &(struct rc_frame){ "", "", "", 0, 0, NULL });
	rc_index_add(&stacks->stacks, &root, NULL);
	rc_index_add(&stacks->places, &root, NULL);
}

void rc_stacks_destroy(struct rc_stacks *stacks)
{
	rc_index_clear(&stacks->frames);
	rc_index_clear(&stacks->stacks);
	rc_index_clear(&stacks->places);
}

bool rc_frame_is_in(const struct rc_frame *frame, const char *glob)
{
	/* Glue without a line belongs to its caller. */
	if (!*frame->binary || (!frame->line && (frame->flags & RC_FRAME_GLUE)))
		return false;
	return !fnmatch(glob, frame->module ?: basename(frame->binary), 0);
}

uint32_t rc_stacks_frame(struct rc_stacks *stacks, const struct rc_frame *frame)
{
	struct rc_frame key;

	/* Copied member by member, as padding would be part of the key. */
	memset(&key, 0, sizeof(key));
	key.function = frame->function;
	key.file = frame->file;
	key.binary = frame->binary;
	key.line = frame->line;
	key.flags = frame->flags & ~(stacks->own_glob_count ? RC_FRAME_OWN : 0);
	key.module = frame->module;
	for (size_t i = 0; i < stacks->own_glob_count; i++)
		key.flags |= rc_frame_is_in(frame, stacks->own_globs[i]) ? RC_FRAME_OWN : 0;
	return rc_index_add(&stacks->frames, &key, NULL);
}

uint32_t rc_stacks_push(struct rc_stacks *stacks, uint32_t caller, uint32_t frame)
{
	bool added;
	uint32_t number = rc_index_add(&stacks->stacks, &(struct rc_link){ caller, frame }, &added);

	if (!added)
		return number;

	struct rc_stack *stack = rc_index_at(&stacks->stacks, number);
	const struct rc_stack *outer = rc_stack_at(stacks, caller);
	const struct rc_frame *top = rc_frame_at(stacks, frame);
	struct rc_link place = { top->flags & RC_FRAME_INLINED ? outer->place : 0, frame };
	bool marker = !caller && !strcmp(top->function, RC_CUT_SHORT);
	bool defers = !top->line && (top->flags & (RC_FRAME_INLINED | RC_FRAME_GLUE));

	stack->depth = outer->depth + 1;
	stack->cut_short = marker || outer->cut_short;
	stack->place = marker ? 0 : rc_index_add(&stacks->places, &place, NULL);
	stack->site = defers && outer->site ? outer->site : stack->place;

	/* Where its binary has lines, a function with none is the compiler's, as an accessor is. */
	const struct rc_frame *own = rc_place_frame(stacks, outer->own_site);

	defers |= !top->line && own->line && own->binary == top->binary;
	stack->own_site = (top->flags & RC_FRAME_OWN) && !(defers && outer->own_site)
				  ? stack->place
				  : outer->own_site;
	return number;
}

uint32_t *rc_stacks_own_lines(const struct rc_stacks *stacks)
{
	struct line {
		uint64_t key[3];
		uint32_t place;
	};
	struct rc_index lines = RC_INDEX_OF(struct line);
	uint32_t *firsts = rc_calloc(stacks->places.count, sizeof(*firsts));

	for (uint32_t place = 0; place < stacks->places.count; place++) {
		const struct rc_frame *frame = rc_place_frame(stacks, place);
		uint64_t key[] = { (uintptr_t)frame->function, (uintptr_t)frame->file,
				   frame->line };
		bool added;
		struct line *line = rc_index_item(&lines, key, &added);

		firsts[place] = line->place = added ? place : line->place;
	}
	rc_index_clear(&lines);
	return firsts;
}

int rc_frames_compare(const struct rc_frame *left, const struct rc_frame *right)
{
	int order = strcmp(left->function, right->function) ?: strcmp(left->file, right->file);

	order = order ?: RC_ASCENDING(left->line, right->line);
	order = order ?: strcmp(left->binary, right->binary);
	return order ?: RC_ASCENDING(left->flags, right->flags);
}

int rc_places_compare(const struct rc_stacks *stacks, uint32_t left, uint32_t right)
{
	int order = 0;

	while (!order && left != right) {
		if (!left || !right)
			return RC_ASCENDING(left, right);
		order = rc_frames_compare(rc_place_frame(stacks, left),
					  rc_place_frame(stacks, right));
		left = rc_place_at(stacks, left)->caller;
		right = rc_place_at(stacks, right)->caller;
	}
	return order;
}

char *rc_location_text(const char *file, uint32_t line)
{
	return line ? rc_format("%s:%u", file, line) : rc_strdup("");
}
