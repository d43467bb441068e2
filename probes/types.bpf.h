/* The maps of counts, and finding a type's entry in them. */
#pragma once

#include <asm/ptrace.h>
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "atomics.bpf.h"
#include "capture_names.bpf.h"
#include "capture_swift.bpf.h"
#include "count.h"
#include "registers.bpf.h"

const volatile struct rc_probe probes[RC_MAX_POINTS];
const volatile __u32 may_fault;

volatile __u32 gates[RC_MAX_IMAGES];
volatile struct rc_exec_id exec_ids[RC_MAX_IMAGES];
__u64 types_seen;
__u32 hot_slot_taken[RC_HOT_SLOTS];
__u32 next_hot_slot;

/* One entry for each type. Memory grows with the types seen, whatever the number of CPUs. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, struct rc_count_key);
	__type(value, struct rc_count_value);
} types SEC(".maps");

/* A busy type moves its counting here, so that CPUs do not fight over its counters. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, RC_HOT_SLOTS);
	__type(key, __u32);
	__type(value, struct rc_counts);
} hot_slots SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, RC_MAX_POINTS);
	__type(key, __u32);
	__type(value, struct rc_point_stats);
} point_stats SEC(".maps");

static const struct rc_count_value new_type;
static const struct rc_count_value new_type_with_detail = { .needs_detail = 1 };

enum outcome {
	COUNTS,
	CHANGES_NOTHING,
	NO_OBJECT,
	UNREADABLE,
	MAP_FULL,
};

/* Only for what the runtime is about to read itself: a fault here is one it would have taken. */
static __always_inline long read_target(void *buffer, __u32 size, __u64 address)
{
	if (may_fault)
		return bpf_copy_from_user(buffer, size, (void *)address);
	return bpf_probe_read_user(buffer, size, (void *)address);
}

static __always_inline int needs_detail(const volatile struct rc_layout *layout, __u64 type)
{
	__u64 tag;

	return layout->detail_offset && !read_target(&tag, sizeof(tag), type) &&
	       tag == layout->detail_tag;
}

/* What one call is about. */
struct call {
	struct rc_count_key key;
	__u64 object; /* 0 at an allocation */
	__u64 count;  /* its count word */
	__u64 type_flags;
	int immortal;
	int new_class; /* the object was first seen with another */
	struct rc_count_value *entry;
};

static __always_inline enum outcome skip_hidden(const volatile struct rc_layout *layout,
						struct call *call)
{
	__u64 *type = &call->key.type;

	for (loop_counter i = 0; layout->flags_offset && i < RC_MAX_HIDDEN_TYPES; i++) {
		if (read_target(&call->type_flags, sizeof(call->type_flags),
				*type + layout->flags_offset))
			return UNREADABLE;
		if (!(call->type_flags & layout->hidden_flags))
			break;
		if (read_target(type, sizeof(*type), *type + layout->parent_offset))
			return UNREADABLE;
	}
	return COUNTS;
}

/* For a header without a count. */
static __always_inline enum outcome read_type(const volatile struct rc_layout *layout,
					      __u64 pointer, struct call *call)
{
	__u64 *type = &call->key.type;

	if (pointer & layout->tag_mask) {
		*type = RC_TAGGED_TYPE(pointer & layout->tag_mask);
		call->immortal = 1;
		return COUNTS;
	}
	call->object = pointer & layout->pointer_mask;
	if ((__s64)call->object <= 0)
		return NO_OBJECT;
	if (read_target(type, sizeof(*type), call->object))
		return UNREADABLE;
	if (layout->header != RC_HEADER_CLASS)
		return skip_hidden(layout, call);
	if (!*type)
		return NO_OBJECT;
	return read_target(type, sizeof(*type), *type) ? UNREADABLE : COUNTS;
}

static __always_inline enum outcome add_type(const volatile struct rc_layout *layout,
					     struct call *call)
{
	/* Losing the race to another thread is fine: that one does the copying. */
	if (!bpf_map_update_elem(&types, &call->key, &new_type, BPF_NOEXIST)) {
		if (layout->capture == RC_CAPTURE_SWIFT)
			capture_swift(call->key.image, call->key.type, call->key.detail);
		else if (layout->capture == RC_CAPTURE_OBJC)
			capture_objc(call->key.image, call->key.runtime, call->key.type);
		else if (layout->capture == RC_CAPTURE_GTYPE)
			capture_gtype(call->key.image, call->key.runtime, call->key.type);
		ADD(types_seen, 1);
	}
	call->entry = bpf_map_lookup_elem(&types, &call->key);
	return call->entry ? COUNTS : MAP_FULL;
}

/* A read of the target costs more than a look-up, so the map remembers who needs a detail. */
static __always_inline enum outcome find_entry(const volatile struct rc_layout *layout,
					       struct call *call)
{
	call->entry = bpf_map_lookup_elem(&types, &call->key);
	if (call->entry && !call->entry->needs_detail)
		return COUNTS;
	if (!call->entry) {
		if (!needs_detail(layout, call->key.type))
			return add_type(layout, call);
		bpf_map_update_elem(&types, &call->key, &new_type_with_detail, BPF_NOEXIST);
	}
	if (!call->object)
		return CHANGES_NOTHING;
	if (read_target(&call->key.detail, sizeof(call->key.detail),
			call->object + layout->detail_offset) ||
	    !call->key.detail)
		return UNREADABLE;
	call->entry = bpf_map_lookup_elem(&types, &call->key);
	return call->entry ? COUNTS : add_type(layout, call);
}
