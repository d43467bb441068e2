#include "stack/native.h"

#include <string.h>

#include "stack/frames.h"
#include "target/frame_rules.h"

/* How far above the stack pointer a lost frame pointer is looked for, and how often. */
#define LARGEST_FRAME 65536
#define MAX_ATTEMPTS 32

struct walk {
	const struct rc_program *program;
	struct rc_space *space;
	uint64_t *frames;
	size_t limit;
	size_t count;
	uint64_t address_mask;
};

static __u64 read_word(void *space, __u64 address)
{
	return rc_space_word(space, address);
}

/*
 * Code that is in no file, as the vDSO is, is taken to keep a frame pointer. On arm64 that does not
 * say where its frame ends, so the next rule must do without the stack pointer.
 */
static struct rc_rule rule_before(const struct rc_program *program, uint64_t address,
				  bool *has_stack_pointer)
{
	struct rc_file_address at = rc_program_locate(program, address - 1);
	struct rc_rule rule = at.binary ? rc_rule_at(at.binary, at.address, &(uint64_t){ 0 })
					: RC_FRAME_POINTER_RULE;

	if (!*has_stack_pointer && !(rule.flags & (RC_RULE_FROM_FRAME | RC_RULE_OUTERMOST)))
		rule = rc_rule_by_frame_pointer(at.binary, at.address);
	*has_stack_pointer = at.binary || !HAS_LINK_REGISTER;
	return rule;
}

/* Adds frames, and leaves the cursor at the last. Returns whether that is the thread's first. */
static bool walk_frames(struct walk *walk, struct rc_unwind_cursor *cursor, uint64_t link)
{
	for (bool has_stack_pointer = true; walk->count < walk->limit; link = 0) {
		struct rc_rule rule =
			rule_before(walk->program, cursor->address, &has_stack_pointer);
		uint64_t end = rc_frame_end(cursor, rule);
		struct rc_unwind_cursor caller = { cursor->stack_pointer, cursor->frame_pointer,
						   link };

		walk->frames[walk->count++] = cursor->address;
		if (rule.flags & RC_RULE_LINKED)
			rc_unwind_linked(&caller, rule, read_word, walk->space);
		else if (end && !(rule.flags & RC_RULE_OUTERMOST))
			rc_unwind_step(&caller, rule, end, read_word, walk->space);
		else
			return rule.flags & RC_RULE_OUTERMOST;
		caller.address &= walk->address_mask;
		if (!rc_space_module_at(walk->space, caller.address, PF_X))
			return false;
		*cursor = caller;
	}
	return true;
}

/*
 * A return address is signed in the bits that the kernel leaves out of addresses. A core's kernel
 * may not be ours, but each puts a stack or a library in the upper half of what it has.
 */
static uint64_t address_mask(const struct rc_program *program, const struct rc_thread_state *thread)
{
	uint64_t used = thread->stack_pointer | UINT32_MAX;

	for (size_t i = 0; i < program->module_count; i++)
		used |= program->modules[i]->bias;
	return RC_ADDRESS_OF(HAS_LINK_REGISTER ? UINT64_MAX >> __builtin_clzll(used) : UINT64_MAX);
}

/*
 * The registers of a thread that was left asleep are unknown. The frame pointer is the lowest place
 * that holds an outer one, and from which the stack unwinds to its start.
 */
static void walk_without_frame_pointer(struct walk *walk, struct rc_unwind_cursor cursor)
{
	size_t known = walk->count;
	int attempts = 0;

	for (uint64_t at = cursor.stack_pointer;
	     at < cursor.stack_pointer + LARGEST_FRAME && attempts < MAX_ATTEMPTS; at += 8) {
		struct rc_unwind_cursor guess = { cursor.stack_pointer, at, cursor.address };

		if (!rc_space_module_at(walk->space,
					rc_space_word(walk->space, at + 8) & walk->address_mask,
					PF_X))
			continue;
		attempts++;
		walk->count = known - 1;
		if (walk_frames(walk, &guess, 0))
			return;
	}
	walk->count = known;
}

size_t rc_unwind_thread(const struct rc_program *program, struct rc_space *space,
			const struct rc_thread_state *thread, uint64_t *frames, size_t limit)
{
	struct walk walk = { program, space, frames, limit, 0, address_mask(program, thread) };
	/* One byte on, it is looked up as a return address is. */
	struct rc_unwind_cursor cursor = { thread->stack_pointer, thread->frame_pointer,
					   thread->program_counter + 1 };

	if (!walk_frames(&walk, &cursor, thread->link) && !cursor.frame_pointer)
		walk_without_frame_pointer(&walk, cursor);
	return walk.count;
}

size_t rc_frames_at(const struct rc_program *program, struct rc_pool *texts, uint64_t address,
		    struct rc_frame *frames)
{
	struct rc_frame_list list;

	_Static_assert(sizeof(list.frames) <= RC_MAX_FRAMES_AT * sizeof(*frames),
		       "too many frames");
	rc_frames_of(program, texts, address, &list);
	memcpy(frames, list.frames, list.count * sizeof(*frames));
	return list.count;
}
