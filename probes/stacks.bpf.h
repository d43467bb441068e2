/* Counting by site or by stack: a second map, keyed by a type and the path that led to the call. */
#pragma once

#include "types.bpf.h"
#include "walk.bpf.h"

const volatile __u32 max_traffic;
__u64 traffic_entries;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, struct rc_traffic_key);
	__type(value, struct rc_count_value);
} traffic SEC(".maps");

/* A stack's frames are sent once, when it gets its entry. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096); /* set by the loader */
} new_stacks SEC(".maps");

static __always_inline int send_record(struct rc_new_stack *record, __u64 size)
{
	__u64 waiting = bpf_ringbuf_query(&new_stacks, BPF_RB_AVAIL_DATA);

	/* The loader also drains the ring on a timer. */
	return !bpf_ringbuf_output(&new_stacks, record, size,
				   waiting > RC_STACK_RING_BYTES / 16 ? BPF_RB_FORCE_WAKEUP
								      : BPF_RB_NO_WAKEUP);
}

static __always_inline int send_stack(struct walker *walker)
{
	__u64 size = offsetof(struct rc_new_stack, words) + 8ULL * walker->stack.count;

	return size <= sizeof(walker->stack) && send_record(&walker->stack, size);
}

static __always_inline struct rc_count_value *add_traffic(struct walker *walker)
{
	if (traffic_entries >= max_traffic || (whole_stacks && !send_stack(walker)))
		return NULL;
	if (!bpf_map_update_elem(&traffic, &walker->stack.key, &new_type, BPF_NOEXIST))
		ADD(traffic_entries, 1);
	return bpf_map_lookup_elem(&traffic, &walker->stack.key);
}

/*
 * As find_entry, after a walk, or with a null walker if there was none. A call whose path finds no
 * room gets its type's own entry.
 */
static __always_inline enum outcome find_traffic(const volatile struct rc_layout *layout,
						 struct call *call, struct walker *walker,
						 struct rc_point_stats *stats)
{
	struct rc_count_value *entry = NULL;

	if (walker) {
		walker->stack.key.type = call->key;
		call->entry = bpf_map_lookup_elem(&traffic, &walker->stack.key);
		if (call->entry)
			return COUNTS;
	}

	enum outcome outcome = find_entry(layout, call);

	if (outcome != COUNTS || !by_path)
		return outcome;
	if (walker) {
		walker->stack.key.type = call->key;
		entry = bpf_map_lookup_elem(&traffic, &walker->stack.key) ?: add_traffic(walker);
	}
	if (entry)
		call->entry = entry;
	else
		ADD(stats->stackless, 1);
	return COUNTS;
}
