/*
 * Walking the stack from within the target, where a bad read is fatal. So a walk reads only between
 * the stack pointer and the end of the thread's stack. A coroutine's or a signal handler's stack
 * has no known end, and is read to the end of the current page. Async contexts are on the heap, and
 * are read only from pages that the kernel has just found readable.
 */
#pragma once

#include "inline_ring.h"

#define SMALLEST_PAGE 4096
#define LARGEST_GLUE_FRAME 16384
#define LOWEST_ADDRESS 65536
#define LARGEST_STACK (1ULL << 36)
#define LARGEST_DESCRIPTOR 16384
#define LONGEST_STACK_CHAIN 64
#define CONTEXT_ALIGNMENT 16

INLINE const struct rc_rule *find_rule(const struct rc_rule_slot *rules, __u64 count, __u64 address)
{
	for (__u64 probe = 0; probe < RC_RULE_PROBES; probe++) {
		const struct rc_rule_slot *slot = &rules[(RC_RULE_HASH(address) + probe) % count];
		/* The loader adds rules while we run, each before its key. */
		__u64 key = __atomic_load_n(&slot->key, __ATOMIC_ACQUIRE);

		if (!key || key == address)
			return key ? &slot->rule : 0;
	}
	return 0;
}

/* Whether a forwarder's or glue's frame is surely there, as the call itself will return through it.
 */
INLINE int is_sure_frame(const struct rc_unwind_cursor *cursor, struct rc_rule rule, __u64 end)
{
	return end && !(rule.flags & (RC_RULE_OUTERMOST | RC_RULE_UNSURE)) &&
	       end - cursor->stack_pointer - 8 <= LARGEST_GLUE_FRAME &&
	       (!rule.frame_slot || rc_frame_has_slot(cursor, end, rule.frame_slot));
}

/* Whether the two words there are the start and size of a block from `stack` to the descriptor. */
INLINE int describes_stack(__u64 field, __u64 descriptor, __u64 stack)
{
	__u64 start = load(field);
	__u64 size = load(field + 8);
	__u64 above = start + size - descriptor - 1;

	return start >= LOWEST_ADDRESS && start <= stack && size <= LARGEST_STACK &&
	       (above < LARGEST_DESCRIPTOR ||
		(HAS_DATA_ABOVE_THREAD_POINTER && start % SMALLEST_PAGE == 0 && above < size));
}

/*
 * The end of the thread's stack, or 0 if it is running on another. glibc and musl keep a thread's
 * descriptor at the top of its stack's block, and the block's extent somewhere in the descriptor.
 */
OUT_OF_LINE __u64 end_of_stack(struct rc_inline_common *common, __u64 stack)
{
	__u64 descriptor = thread_pointer();

	if (stack >= common->main_stack[0] && stack < common->main_stack[1])
		return common->main_stack[1];
	if (stack >= descriptor)
		return 0;

	__u64 latest = __atomic_load_n(&common->stack_field, __ATOMIC_RELAXED) % SMALLEST_PAGE;
	__u64 start, end;

	find_descriptor(&common->descriptor_layout, &start, &end);
	if (start + latest + 16 <= end && describes_stack(start + latest, descriptor, stack))
		return descriptor;
	for (__u64 offset = 0; start + offset + 16 <= end; offset += 8) {
		if (describes_stack(start + offset, descriptor, stack)) {
			__atomic_store_n(&common->stack_field, offset, __ATOMIC_RELAXED);
			return descriptor;
		}
	}
	return 0;
}

struct walk {
	struct rc_unwind_cursor start;
	__u64 end_of_stack;
	__u64 hash[2];
	__u64 count;
	/* Where in the ring its words go. A stack is first walked with no room, for its hash. */
	__u64 position;
	__u64 room;
};

INLINE void add_word(struct rc_inline_common *common, struct walk *walk, __u64 word)
{
	rc_hash_word(walk->hash, word);
	if (walk->count < walk->room)
		put_word(common, walk->position + walk->count, word);
	walk->count++;
}

INLINE int has_role(const struct rc_inline_common *common, __u64 address, __u32 role)
{
	const struct rc_rule *rule = find_rule(common->rules, RC_STACK_RULES, address);

	return address == RC_ADDRESS_OF(address) && address >= LOWEST_ADDRESS && rule &&
	       (rule->flags & role);
}

/*
 * The cursor is in an async function, which keeps its context just below its frame pointer. That
 * names its caller's context, and so on. The frame pointer must prove to be right: only one frame
 * on a stack returns to the executor.
 */
INLINE int follow_awaits(struct rc_inline_common *common, struct walk *walk,
			 const struct rc_unwind_cursor *cursor, __u64 limit)
{
	__u64 frame = cursor->frame_pointer;

	if (frame % 8 || frame < cursor->stack_pointer + 8 || frame > limit - 16 ||
	    !has_role(common, without_signature(load(frame + 8)), RC_RULE_RUNS_ASYNC))
		return 0;

	__u64 context = load(frame - 8);
	__u64 readable_page = 0;

	for (int found = 0; walk->count < RC_MAX_STACK - 1; found = 1) {
		if (context < LOWEST_ADDRESS || context % CONTEXT_ALIGNMENT ||
		    (context & ~TAG_BITS) >> ADDRESS_BITS ||
		    (context / SMALLEST_PAGE != readable_page && !can_read(context)))
			return found;
		readable_page = context / SMALLEST_PAGE;

		__u64 resume = RC_ADDRESS_OF(load(context + RC_CONTEXT_RESUME) + 1);

		if (!has_role(common, resume, RC_RULE_RESUMES))
			return found;
		add_word(common, walk, resume);
		context = load(context + RC_CONTEXT_PARENT);
	}
	return 0;
}

/* Returns whether it reached the stack's start. */
INLINE int walk_frames(struct rc_inline_common *common, struct walk *walk)
{
	struct rc_unwind_cursor cursor = walk->start;
	__u64 end_known = walk->end_of_stack;
	__u64 limit = end_known ?: ((cursor.stack_pointer - 1) | (SMALLEST_PAGE - 1)) + 1;
	struct rc_caller_search search = { 0 };

	for (int step = 0; step < RC_MAX_WALK_STEPS; step++) {
		cursor.address = without_signature(cursor.address);
		if (!cursor.address || cursor.address != RC_ADDRESS_OF(cursor.address))
			return 0;

		const struct rc_rule *found =
			find_rule(common->rules, RC_STACK_RULES, cursor.address);
		struct rc_rule rule = found ? *found : RC_FRAME_POINTER_RULE;
		__u64 word =
			rc_stack_word(&search, cursor.address, found != 0, rule.flags, walk->count);

		if (word) {
			add_word(common, walk, word);
			if (rule.flags & RC_RULE_OUTERMOST)
				return 1;
			if (rule.flags & RC_RULE_ASYNC)
				return (rule.flags & RC_RULE_FROM_FRAME) &&
				       follow_awaits(common, walk, &cursor, limit);
		}

		__u64 end = rc_frame_end(&cursor, rule);

		if (end > limit && !end_known && !search.has_caller &&
		    is_sure_frame(&cursor, rule, end))
			limit = ((end - 1) | (SMALLEST_PAGE - 1)) + 1;
		if (!end || end > limit || end - 8 < cursor.stack_pointer)
			return 0;
		rc_unwind_step(&cursor, rule, end, load_stack, 0);
	}
	return 0;
}

OUT_OF_LINE void walk_stack(struct rc_inline_common *common, struct walk *result)
{
	struct walk walk = { result->start, result->end_of_stack, .position = result->position,
			     .room = result->room };
	/* A load with the wrong tag faults even on a page that can be read. */
	int has_checks = TAG_CHECK_CAPABILITY && common->has_tag_checks;
	__u64 checks = has_checks ? set_tag_checks(NO_TAG_CHECKS) : 0;

	if (!walk_frames(common, &walk))
		add_word(common, &walk, RC_WORD_CUT);
	if (has_checks)
		set_tag_checks(checks);
	result->hash[0] = walk.hash[0];
	result->hash[1] = walk.hash[1];
	result->count = walk.count;
}

/* Its record is in the ring before any other thread can learn its id. */
INLINE __u32 add_stack(const volatile struct rc_inline_control *control, struct walk *walk,
		       __u32 *bucket)
{
	struct rc_inline_common *common = control->common;
	__u64 words = 1 + walk->count;
	__u64 position =
		common->stack_count < common->stack_limit ? reserve(control, words) : NO_ROOM;

	if (position == NO_ROOM)
		return 0;

	__u64 id = __atomic_add_fetch(&common->stack_count, 1, __ATOMIC_RELAXED);

	walk->position = position + 2;
	walk->room = walk->count;
	walk_stack(common, walk);
	/* The loader may have changed the rules in between. */
	if (id > common->stack_limit || walk->count != walk->room)
		id = 0;
	put_word(common, position + 1, id);
	put_header(common, position, RC_RECORD_STACK, words);
	if (!id)
		return 0;

	struct rc_inline_stack *stack = &common->stacks[(id - 1) % RC_INLINE_STACKS];
	__u32 head = __atomic_load_n(bucket, __ATOMIC_RELAXED);

	stack->hash[0] = walk->hash[0];
	stack->hash[1] = walk->hash[1];
	do
		stack->next = head;
	while (!__atomic_compare_exchange_n(bucket, &head, id, 0, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED));
	return id;
}

/* Returns its id, or 0 if there is no room for it. */
OUT_OF_LINE __u32 take_stack(const volatile struct rc_inline_control *control,
			     struct rc_unwind_cursor cursor)
{
	struct rc_inline_common *common = control->common;
	struct walk walk = { cursor,
			     .end_of_stack = end_of_stack(common, cursor.stack_pointer - 8) };

	walk_stack(common, &walk);

	__u32 *bucket = &common->stack_buckets[walk.hash[0] % RC_STACK_BUCKETS];
	__u64 id = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);

	for (int step = 0; id && step < LONGEST_STACK_CHAIN; step++) {
		const struct rc_inline_stack *stack = &common->stacks[(id - 1) % RC_INLINE_STACKS];

		if (stack->hash[0] == walk.hash[0] && stack->hash[1] == walk.hash[1])
			return id;
		id = stack->next;
	}
	return add_stack(control, &walk, bucket);
}
