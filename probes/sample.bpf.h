/* The sampler's kernel side: is this CPU in a target, in reference counting, and on which type? */
#pragma once

#include "cpu_time.bpf.h"

volatile struct rc_sampled_process sampled[RC_MAX_SAMPLED];

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, struct rc_visit_key);
	__type(value, struct rc_instruction);
} instructions SEC(".maps");

__u32 sampled_image(void);

/* The open image that the current thread belongs to, or 0. */
__noinline __u32 sampled_image(void)
{
	for (loop_counter i = 0; i < RC_MAX_SAMPLED; i++) {
		__u32 image = sampled[i].image;
		struct bpf_pidns_info ids;

		if (image && gates[image % RC_MAX_IMAGES] == image &&
		    !bpf_get_ns_current_pid_tgid(sampled[i].namespace_device,
						 sampled[i].namespace_inode, &ids, sizeof(ids)) &&
		    ids.tgid == sampled[i].pid)
			return image;
	}
	return 0;
}

/* The register holds the object or the address of its count word, which no type looks like. */
static __always_inline enum outcome identify_held(const volatile struct rc_layout *layout,
						  __u64 value, struct call *call)
{
	if ((__s64)value <= 0)
		return NO_OBJECT;
	call->object = value & layout->pointer_mask;
	for (int attempt = 0; attempt < 2; attempt++, call->object -= 8) {
		if (read_target(&call->key.type, sizeof(call->key.type), call->object))
			return UNREADABLE;
		if (call->key.type == (call->key.type & layout->pointer_mask))
			return COUNTS;
	}
	return UNREADABLE;
}

/*
 * The link register holds the return address of a call to an outline atomic only in that, and in
 * its caller, whose instructions are found first.
 */
static __always_inline const struct rc_instruction *
find_instruction(const struct bpf_perf_event_data *sample, struct rc_visit_key *place)
{
	const struct rc_instruction *instruction = bpf_map_lookup_elem(&instructions, place);

	if (!HAS_LINK_REGISTER || instruction)
		return instruction;

	struct rc_visit_key call = { .address = RC_IN_CALLEE_OF(PT_REGS_RET(&sample->regs)),
				     .image = place->image };

	return bpf_map_lookup_elem(&instructions, &call);
}

int take_sample(struct bpf_perf_event_data *sample);

SEC("perf_event")
int take_sample(struct bpf_perf_event_data *sample)
{
	struct rc_visit_key place = { .address = PT_REGS_IP(&sample->regs),
				      .image = sampled_image() };
	const struct rc_instruction *instruction =
		place.image ? find_instruction(sample, &place) : NULL;
	__u32 activity = instruction ? instruction->activity % RC_EVENT_KINDS : RC_ELSEWHERE;
	struct rc_point_stats *stats = bpf_map_lookup_elem(&point_stats, &activity);

	if (!place.image || !stats)
		return 0;
	if (!instruction) {
		send_other_sample(sample, place.image);
		return 0;
	}

	const volatile struct rc_probe *probe = &probes[instruction->probe % RC_MAX_POINTS];
	struct call call = {
		.key = { .image = place.image,
			 .runtime = probe->runtime,
			 .form = instruction->form },
	};
	__u64 value = register_value(&sample->regs, instruction->holder);
	enum outcome outcome = instruction->holder == RC_NO_REGISTER ? UNREADABLE : COUNTS;

	if (instruction->subject == RC_SUBJECT_TYPE)
		call.key.type = value;
	else if (outcome == COUNTS && probe->layout.header != RC_HEADER_TYPE_AND_COUNT)
		outcome = read_type(&probe->layout, value, &call);
	else if (outcome == COUNTS)
		outcome = identify_held(&probe->layout, value, &call);
	/* Time spent on no object, or on an unknown one, has a site too. */
	if (outcome != COUNTS)
		call = (struct call){ .key = { .image = place.image,
					       .runtime = probe->runtime,
					       .form = outcome == NO_OBJECT ? RC_FORM_NO_OBJECT
									    : RC_FORM_UNKNOWN } };

	struct walker *walker = by_path ? take_walk((const struct pt_regs *)&sample->regs,
						    place.image, instruction->rule)
					: NULL;

	outcome = find_traffic(&probe->layout, &call, walker, stats);
	if (walker && whole_stacks)
		send_sample(&walker->stack, walker->stack.count, place.image, place.address,
			    activity);
	else
		send_bare_sample(place.image, place.address, activity);
	end_walk(walker);
	if (outcome == COUNTS && call.entry)
		ADD(call.entry->counts.events[instruction->activity % RC_EVENT_KINDS], 1);
	else
		ADD(stats->untyped, 1);
	if (outcome == MAP_FULL)
		ADD(stats->dropped, 1);
	return 0;
}
