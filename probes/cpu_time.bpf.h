/* Sending every sample to the loader, which finds its cause: with its stack, from any instruction.
 */
#pragma once

#include <linux/bpf_perf_event.h>

#include "stacks.bpf.h"

/* Without BTF, the registers of a thread that is in the kernel cannot be found. */
const volatile __u32 has_btf;
__u64 samples_lost;

static __always_inline void send_sample(struct rc_new_stack *sample, __u64 words, __u32 image,
					__u64 address, __u64 activity)
{
	__u64 size = offsetof(struct rc_new_stack, words) + 8 * words;

	sample->key.type.image = image;
	sample->key.type.form = RC_FORM_SAMPLE;
	sample->key.path[0] = address;
	sample->key.path[1] = activity;
	if (size > sizeof(*sample) || !send_record(sample, size))
		ADD(samples_lost, 1);
}

static __always_inline void send_bare_sample(__u32 image, __u64 address, __u64 activity)
{
	__u64 head[__builtin_offsetof(struct rc_new_stack, words) / 8] = { 0 };

	send_sample((void *)head, 0, image, address, activity);
}

/*
 * On x86-64, a function with a frame pointer has no rules, and the stubs of the PLT have no usable
 * one. False unless the instruction is one at which the frame pointer is not set up.
 */
static __always_inline int correct_rule(struct walker *walker, __u64 address)
{
#if HAS_LINK_REGISTER
	(void)walker, (void)address;
	return 0;
#else
	unsigned char code[5] = { 0 };

	bpf_probe_read_user(code, sizeof(code), (void *)address - 1);

	__u32 unsure = RC_RULE_FROM_FRAME | RC_RULE_OPAQUE;
	int words = walker->rule.flags & unsure ? words_without_frame(code) : 0;

	if (words) {
		walker->rule.end_offset = 8 * words;
		walker->rule.frame_slot = walker->rule.context_slot = 0;
		walker->rule.flags &= ~unsure;
	}
	return words;
#endif
}

int walk_from_instruction(struct walker *walker, __u64 address);

__noinline int walk_from_instruction(struct walker *walker, __u64 address)
{
	int found = 0;

	if (!walker)
		return 0;
	for (loop_counter back = 0; !found && back <= address % RC_RULE_STRIDE;
	     back += RC_INSTRUCTION_ALIGNMENT)
		found = search_rules(walker, RC_RULE_KEY(walker->space, address + 1 - back), 0);
	/* The mark of a continuation has taken the place of its first instruction's rule. */
	if (!found || (walker->rule.flags & RC_RULE_RESUMES)) {
		walker->rule = HAS_LINK_REGISTER && found ? RC_ENTRY_RULE : RC_FRAME_POINTER_RULE;
		walker->rule.flags |= found ? RC_RULE_ASYNC : 0;
	}
	found |= correct_rule(walker, address);
	/* Here the runtime's own frames are wanted too. */
	walker->search.has_caller = 1;
	add_word(walker, (address + 1) | (found ? 0 : RC_WORD_GUESSED));
	if (walker->rule.flags & RC_RULE_OUTERMOST)
		return 0;
	if (!(walker->rule.flags & RC_RULE_ASYNC))
		return walk_stack(walker);
	if (walker->rule.flags & RC_RULE_FROM_FRAME)
		add_candidate(walker, stack_word(walker, walker->cursor.frame_pointer - 8));
	if (follow_awaits(walker) != WHOLE)
		add_word(walker, RC_WORD_CUT);
	return 0;
}

/* For a sample that is not in reference counting. */
static __noinline void send_other_sample(struct bpf_perf_event_data *sample, __u32 image)
{
	__u64 address = PT_REGS_IP(&sample->regs);
	int in_kernel = (__s64)address < 0;
	__u64 activity = RC_SAMPLE_WORD(in_kernel ? RC_IN_KERNEL : RC_ELSEWHERE,
					HAS_LINK_REGISTER ? PT_REGS_RET(&sample->regs) : 0);
	struct walker *walker = whole_stacks && (has_btf || !in_kernel)
					? take_walker((const struct pt_regs *)&sample->regs, image)
					: NULL;

	if (!walker) {
		send_bare_sample(image, address, activity);
		return;
	}
	if (has_btf && in_kernel) {
		/* The window is not in use yet, and old kernels have no room on the stack. */
		saved_registers *user = (void *)walker->window;

		bpf_probe_read_kernel(user, sizeof(*user),
				      (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
		start_walk_at(walker, (const struct pt_regs *)user);
		address = PT_REGS_IP(user);
	}
	walk_from_instruction(walker, RC_ADDRESS_OF(address));
	send_sample(&walker->stack, walker->stack.count, image, address, activity);
	end_walk(walker);
}
