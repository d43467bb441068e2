/*
 * Walking the target's stack by the loader's rules, and by frame pointers where there is none. It
 * copies the stack a window at a time, as each read of user memory costs more than a step does.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "atomics.bpf.h"
#include "count.h"
#include "loops.bpf.h"
#include "registers.bpf.h"

#define WINDOW_BYTES 512
#define SITE_WINDOW_BYTES 32
#define CANDIDATES 16
#define STEPS_AT_ONCE (RC_MAX_SEEN_THROUGH + 1)
#define WALKERS_TRIED 8

const volatile __u32 by_path;
const volatile __u32 whole_stacks;
/* Set for an image that shares the rules of another with the same modules, as workers do. */
volatile __u16 rule_spaces[RC_MAX_IMAGES];
const volatile __u32 rule_mask;
const volatile __u64 signature_bits;
/* The kernel has atomics that fetch. The verifier removes them if not. */
const volatile __u32 can_fetch;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, __u32);
	__type(value, struct rc_rule_slot);
} rules SEC(".maps");

struct walker {
	__u32 busy;
	__u32 space;
	struct rc_unwind_cursor cursor;
	struct rc_rule rule;
	struct rc_caller_search search;
	__u64 context;
	/* What the register of an async context may have held, the outermost last. */
	__u64 candidates[CANDIDATES];
	__u64 candidate_count;
	__u64 window_address;
	__u64 window[WINDOW_BYTES / 8];
	struct rc_new_stack stack;
};

/* Not one for each CPU, as a uprobe can be preempted by another. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, __u32);
	__type(value, struct walker);
} walkers SEC(".maps");

enum progress {
	GO_ON,
	AWAITED,
	WHOLE,
	CUT,
};

/*
 * Global, so that the verifier checks each once rather than for each turn of a loop. A call costs
 * as much as a step where returns are guarded against speculation, so the usual cases are inline.
 */
int search_rules(struct walker *walker, __u64 key, __u32 skipped);
int step_frames(struct walker *walker);
int step_context(struct walker *walker);
int walk_stack(struct walker *walker);

static __always_inline const struct rc_rule_slot *rule_slot(__u64 key, __u32 probe)
{
	__u32 index = (RC_RULE_HASH(key) + probe) & rule_mask;

	return bpf_map_lookup_elem(&rules, &index);
}

__noinline int search_rules(struct walker *walker, __u64 key, __u32 skipped)
{
	for (loop_counter probe = 0; walker && probe < RC_RULE_PROBES; probe++) {
		const struct rc_rule_slot *slot = rule_slot(key, skipped + probe);

		if (!slot || !slot->key)
			break;
		if (slot->key == key) {
			walker->rule = slot->rule;
			return 1;
		}
	}
	return 0;
}

/* Sets walker->rule. False if the address has none. */
static __always_inline int find_rule(struct walker *walker, __u64 address)
{
	__u64 key = RC_RULE_KEY(walker->space, address);
	const struct rc_rule_slot *slot = rule_slot(key, 0);

	if (slot && slot->key == key) {
		walker->rule = slot->rule;
		return 1;
	}
	walker->rule = RC_FRAME_POINTER_RULE;
	return slot && slot->key && search_rules(walker, key, 1);
}

/* 0 if it is unreadable. */
static __always_inline __u64 stack_word(void *context, __u64 address)
{
	struct walker *walker = context;
	__u64 size = whole_stacks ? WINDOW_BYTES : SITE_WINDOW_BYTES;
	__u64 start = address & -size;

	if (walker->window_address != start) {
		walker->window_address = start;
		bpf_probe_read_user(walker->window, size, (void *)start);
	}
	return walker->window[(address & (size - 1)) / 8];
}

static __always_inline void add_candidate(struct walker *walker, __u64 value)
{
	walker->candidates[walker->candidate_count++ % CANDIDATES] = value;
}

static __always_inline void add_word(struct walker *walker, __u64 word)
{
	rc_hash_word(walker->stack.key.path, word);
	walker->stack.words[walker->stack.count++ % RC_MAX_STACK] = word;
}

/* Leaves the current frame by walker->rule. */
static __always_inline int leave_frame(struct walker *walker)
{
	struct rc_rule rule = walker->rule;
	struct rc_unwind_cursor *cursor = &walker->cursor;
	__u64 end = rc_frame_end(cursor, rule);

	if (HAS_LINK_REGISTER && (rule.flags & RC_RULE_LINKED)) {
		rc_unwind_linked(cursor, rule, stack_word, walker);
		cursor->address &= ~signature_bits;
		return cursor->address != 0;
	}
	if (!end)
		return 0;
	if (whole_stacks && rc_frame_has_slot(cursor, end, rule.context_slot)) {
		add_candidate(walker, stack_word(walker, end - 8ULL * rule.context_slot));
	} else if (!HAS_LINK_REGISTER && whole_stacks && (rule.flags & RC_RULE_FROM_FRAME)) {
		/* It is the first or the second to be pushed after the frame pointer, if at all. */
		add_candidate(walker, stack_word(walker, end - 32));
		add_candidate(walker, stack_word(walker, end - 24));
	}
	rc_unwind_step(cursor, rule, end, stack_word, walker);
	if (HAS_LINK_REGISTER)
		cursor->address &= ~signature_bits;
	return cursor->address && cursor->address == RC_ADDRESS_OF(cursor->address);
}

/* Leaves a frame, and notes its caller's. */
static __always_inline enum progress step_frame(struct walker *walker)
{
	if (!leave_frame(walker))
		return CUT;

	int has_rule = find_rule(walker, walker->cursor.address);
	__u32 flags = walker->rule.flags;
	__u64 word = rc_stack_word(&walker->search, walker->cursor.address, has_rule, flags,
				   walker->stack.count);

	if (!word)
		return GO_ON;
	if (!whole_stacks) {
		walker->stack.key.path[walker->search.has_caller ? 1 : 0] = walker->cursor.address;
		return walker->search.has_caller ? WHOLE : GO_ON;
	}
	add_word(walker, word);
	if (flags & RC_RULE_OUTERMOST)
		return WHOLE;
	if (!(flags & RC_RULE_ASYNC))
		return GO_ON;
	/* With a frame pointer, it keeps its context just below that. */
	if (flags & RC_RULE_FROM_FRAME)
		add_candidate(walker, stack_word(walker, walker->cursor.frame_pointer - 8));
	return AWAITED;
}

__noinline int step_frames(struct walker *walker)
{
	enum progress progress = walker ? GO_ON : CUT;

#pragma nounroll
	for (loop_counter i = 0; progress == GO_ON && i < STEPS_AT_ONCE; i++)
		progress = step_frame(walker);
	return progress;
}

/* Notes the function that awaits walker->context, and moves to that one's context. */
__noinline int step_context(struct walker *walker)
{
	__u64 context[2];

	if (!walker || bpf_probe_read_user(context, sizeof(context), (void *)walker->context))
		return 0;

	__u64 resume = RC_ADDRESS_OF(context[RC_CONTEXT_RESUME / 8] + 1);

	if (!find_rule(walker, resume) || !(walker->rule.flags & RC_RULE_RESUMES))
		return 0;
	add_word(walker, resume);
	walker->context = context[RC_CONTEXT_PARENT / 8];
	return 1;
}

static __always_inline enum progress follow_awaits(struct walker *walker)
{
	int found = 0;

	for (loop_counter tried = 0;
	     !found && tried < CANDIDATES && tried < walker->candidate_count; tried++) {
		walker->context =
			walker->candidates[(walker->candidate_count - 1 - tried) % CANDIDATES];
		found = step_context(walker);
	}
	for (loop_counter i = 0;
	     found && i < RC_MAX_STACK && walker->stack.count < RC_MAX_STACK - 1; i++)
		if (!step_context(walker))
			return WHOLE;
	return CUT;
}

__noinline int walk_stack(struct walker *walker)
{
	enum progress progress = GO_ON;

	if (!walker)
		return 0;
	for (loop_counter i = 0;
	     progress == GO_ON && i < (whole_stacks ? RC_MAX_WALK_STEPS / STEPS_AT_ONCE : 1); i++)
		progress = step_frames(walker);
	if (progress == AWAITED)
		progress = follow_awaits(walker);
	if (whole_stacks && progress != WHOLE)
		add_word(walker, RC_WORD_CUT);
	return 0;
}

static __always_inline void start_walk_at(struct walker *walker, const struct pt_regs *registers)
{
	walker->cursor.stack_pointer = PT_REGS_SP(registers);
	walker->cursor.frame_pointer = PT_REGS_FP(registers);
	walker->candidates[0] = ASYNC_CONTEXT(registers);
	if (HAS_LINK_REGISTER) {
		/* An async function tags the frame pointer just before it saves it. */
		walker->cursor.frame_pointer = RC_ADDRESS_OF(walker->cursor.frame_pointer);
		walker->cursor.address = PT_REGS_RET(registers);
	}
}

/* Null if all are busy. */
static __always_inline struct walker *take_walker(const struct pt_regs *registers, __u32 image)
{
	__u32 thread = bpf_get_current_pid_tgid();
	struct walker *walker = NULL;

	for (loop_counter tried = 0; !walker && tried < WALKERS_TRIED; tried++) {
		__u32 index = (thread + tried * 131) % RC_WALKERS;

		walker = bpf_map_lookup_elem(&walkers, &index);
		if (walker && !try_lock(&walker->busy))
			walker = NULL;
	}
	if (!walker)
		return NULL;
	walker->space = rule_spaces[image % RC_MAX_IMAGES] ?: RC_RULE_SPACE(image);
	start_walk_at(walker, registers);
	walker->candidate_count = 1;
	walker->search.seen_through = walker->search.has_caller = walker->stack.count = 0;
	walker->stack.key.path[0] = walker->stack.key.path[1] = 0;
	walker->window_address = 1;
	return walker;
}

/* `rule` is that of the instruction at which the registers were taken. */
static __always_inline struct walker *take_walk(const struct pt_regs *registers, __u32 image,
						struct rc_rule rule)
{
	struct walker *walker = take_walker(registers, image);

	if (walker) {
		walker->rule = rule;
		walk_stack(walker);
	}
	return walker;
}

/*
 * On arm64 a plain add may be seen before the walk's last stores, which would then land in the next
 * holder's walk. One that fetches is a barrier, and stays one only if its result is used.
 */
static __always_inline void end_walk(struct walker *walker)
{
	if (!walker)
		return;
#ifdef __aarch64__
	if (can_fetch) {
		__asm__ volatile("" ::"r"(__sync_fetch_and_add(&walker->busy, -1)) : "memory");
		return;
	}
#endif
	unlock(&walker->busy);
}
