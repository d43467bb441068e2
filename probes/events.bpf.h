/* For an analysis with a sink: each call on an object of a wanted type goes to the loader. */
#pragma once

#include "event.h"
#include "stacks.bpf.h"

const volatile __u32 with_events;
const volatile __u32 event_ring_bytes;
/* The loader's PID namespace. */
const volatile __u64 namespace_device;
const volatile __u64 namespace_inode;

__u64 events_offered;
__u64 events_lost;
__u64 allocs_lost;
__u32 any_loss;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096); /* set by the loader */
} object_events SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, struct rc_count_key);
	__type(value, struct rc_type_filter);
} type_filters SEC(".maps");

/* An alloc waits here for its address. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, struct rc_pending_key);
	__type(value, struct rc_pending_alloc);
} pending_allocs SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, __u32);
	__type(value, __u64);
} loss_slots SEC(".maps");

/*
 * The class that each followed object was first seen with. GLib changes it between initialisers,
 * and key-value observing at any time. The object must not drop out of the filter then, or it would
 * never be seen to die.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, struct rc_followed_key);
	__type(value, __u64);
} first_classes SEC(".maps");

static const struct rc_type_filter default_filter;
static const struct rc_pending_alloc blank_alloc;

/* One look-up, in place of the one that plain counting makes. */
static __always_inline int is_left_out(const volatile struct rc_layout *layout,
				       const struct call *call)
{
	const struct rc_type_filter *filter = bpf_map_lookup_elem(&type_filters, &call->key);

	if (filter || !layout->detail_offset || !call->object)
		return filter && filter->left_out;

	struct rc_count_key key = call->key;
	const struct rc_count_value *entry = bpf_map_lookup_elem(&types, &key);

	if (!entry || !entry->needs_detail ||
	    read_target(&key.detail, sizeof(key.detail), call->object + layout->detail_offset))
		return 0;
	filter = bpf_map_lookup_elem(&type_filters, &key);
	return filter && filter->left_out;
}

static __always_inline int may_change_class(const volatile struct rc_probe *probe)
{
	return probe->layout.header != RC_HEADER_TYPE_AND_COUNT;
}

static __always_inline void remember_class(const struct rc_count_key *type, __u64 address)
{
	struct rc_followed_key key = { type->image, address };
	__u64 class = type->type;

	if (!bpf_map_lookup_elem(&first_classes, &key))
		bpf_map_update_elem(&first_classes, &key, &class, BPF_NOEXIST);
}

/* Whether the call goes to the loader: its type is not left out, or its object had another. */
static __always_inline int passes_filter(const volatile struct rc_probe *probe, struct call *call)
{
	if (may_change_class(probe) && call->object) {
		struct rc_followed_key key = { call->key.image, call->object };
		const __u64 *first = bpf_map_lookup_elem(&first_classes, &key);

		call->new_class = first && *first != call->key.type;
		if (first && (probe->point.events & RC_FREES))
			bpf_map_delete_elem(&first_classes, &key);
	}
	return call->new_class || !is_left_out(&probe->layout, call);
}

static __always_inline __u64 *loss_slot(__u64 address)
{
	__u32 slot = RC_LOSS_SLOT(address);

	return bpf_map_lookup_elem(&loss_slots, &slot);
}

static __always_inline void note_loss(__u64 address)
{
	__u64 *slot = loss_slot(address);

	any_loss = 1;
	if (slot)
		ADD(*slot, 1);
}

static __always_inline struct rc_probed_event *reserve_event(const struct rc_count_key *type,
							     __u64 address)
{
	struct rc_probed_event *event = bpf_ringbuf_reserve(&object_events, sizeof(*event), 0);

	ADD(events_offered, 1);
	if (event)
		return event;
	note_loss(address);

	struct rc_type_filter *filter = bpf_map_lookup_elem(&type_filters, type);

	if (!filter) {
		bpf_map_update_elem(&type_filters, type, &default_filter, BPF_NOEXIST);
		filter = bpf_map_lookup_elem(&type_filters, type);
	}
	if (filter)
		ADD(filter->lost, 1);
	ADD(events_lost, 1);
	return NULL;
}

static __always_inline void submit_event(struct rc_probed_event *event, __u64 address)
{
	const __u64 *slot = any_loss ? loss_slot(address) : NULL;
	/* A wake-up costs more than the event, and the loader also drains the ring on a timer. */
	__u64 waiting = bpf_ringbuf_query(&object_events, BPF_RB_AVAIL_DATA);
	__u64 wake = waiting % (event_ring_bytes / 4) < sizeof(*event) + BPF_RINGBUF_HDR_SZ &&
		     waiting >= event_ring_bytes / 4;

	event->call.address = address;
	event->call.losses = slot ? *slot : 0;
	bpf_ringbuf_submit(event, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* As the loader sees it, if the thread is in its namespace; else as the host does. */
static __always_inline __u32 thread_id(void)
{
	struct bpf_pidns_info ids;

	if (bpf_get_ns_current_pid_tgid(namespace_device, namespace_inode, &ids, sizeof(ids)))
		return bpf_get_current_pid_tgid();
	return ids.pid;
}

static __always_inline void read_count(const volatile struct rc_layout *layout, __u64 word,
				       struct rc_probed_event *event)
{
	if (!layout->strong_mask || (event->call.flags & RC_EVENT_IMMORTAL) ||
	    ((word & layout->side_table_bit) &&
	     read_target(&word, sizeof(word),
			 (word << layout->side_table_shift) + layout->side_table_count_offset)))
		event->call.flags |= RC_EVENT_NO_COUNT;
	else
		event->call.count = (word >> layout->strong_shift & layout->strong_mask) +
				    (word & layout->dying_bits ? 0 : layout->strong_bias);
}

static __always_inline void describe_event(struct rc_probed_event *event,
					   const volatile struct rc_probe *probe,
					   const struct call *call, const struct walker *walker,
					   __u32 weight)
{
	event->key.type = call->key;
	event->key.path[0] = walker ? walker->stack.key.path[0] : 0;
	event->key.path[1] = walker ? walker->stack.key.path[1] : 0;
	event->call.time = bpf_ktime_get_ns();
	event->call.thread = thread_id();
	event->call.weight = weight;
	event->call.count = 0;
	event->call.events = probe->point.events;
	event->call.flags = (call->immortal ? RC_EVENT_IMMORTAL : 0) |
			    (call->new_class ? RC_EVENT_NEW_CLASS : 0) |
			    (probe->point.on_stack ? RC_EVENT_ON_STACK : 0);
	bpf_get_current_comm(event->call.thread_name, sizeof(event->call.thread_name));
	if (call->object && may_change_class(probe) && !probe->point.count_offset &&
	    probe->point.guard != RC_IF_SWAPPED)
		event->call.flags |= RC_EVENT_NO_COUNT;
	else if (call->object)
		read_count(&probe->layout, call->count, event);
}

static __always_inline struct rc_probed_event *begin_alloc(const struct pt_regs *registers,
							   const volatile struct rc_probe *probe)
{
	struct rc_pending_key key = { bpf_get_current_pid_tgid(), PT_REGS_SP(registers) };

	/* If one is there already, its call left by a way that has no probe. */
	if (bpf_map_update_elem(&pending_allocs, &key, &blank_alloc, BPF_NOEXIST))
		ADD(allocs_lost, 1);

	struct rc_pending_alloc *pending = bpf_map_lookup_elem(&pending_allocs, &key);

	if (!pending)
		return NULL;
	pending->point_bit = RC_POINT_BIT(bpf_get_attach_cookie((void *)registers));
	pending->may_change_class = may_change_class(probe);
	return &pending->event;
}

/* After find_traffic, which gave `outcome`. */
static __always_inline void send_event(const struct pt_regs *registers,
				       const volatile struct rc_probe *probe,
				       const struct call *call, const struct walker *walker,
				       enum outcome outcome, __u32 weight)
{
	/* Volatile, or the compiler picks between two pointers, which the verifier refuses. */
	__u64 first = *(const volatile __u64 *)&PT_REGS_PARM1(registers);
	__u64 second = *(const volatile __u64 *)&PT_REGS_PARM2(registers);
	__u32 argument = probe->point.born_in_argument;
	/* An allocator that is given an object copies it. */
	__u64 object = (probe->point.events & RC_ALLOCS) ? 0 : call->object;
	__u64 address = argument == 1 ? first : argument == 2 ? second : object;
	struct rc_probed_event *event;

	if (outcome != COUNTS) {
		if (address && outcome != CHANGES_NOTHING)
			note_loss(address);
	} else if (address) {
		if (may_change_class(probe) && !(probe->point.events & RC_FREES))
			remember_class(&call->key, address);
		event = reserve_event(&call->key, address);
		if (!event)
			return;
		describe_event(event, probe, call, walker, weight);
		submit_event(event, address);
	} else if (probe->point.events & RC_EVENT_BIT(RC_ALLOC)) {
		event = begin_alloc(registers, probe);
		if (event)
			describe_event(event, probe, call, walker, weight);
	}
}

int finish_alloc(struct pt_regs *registers);

/*
 * On the way out of a function that allocates. It is an ordinary probe on one of the function's
 * instructions: the kernel's return probes rewrite the stack, and have killed confined processes.
 */
SEC("uprobe")
int finish_alloc(struct pt_regs *registers)
{
	struct rc_pending_key key = { bpf_get_current_pid_tgid(), PT_REGS_SP(registers) };
	__u64 callers = bpf_get_attach_cookie(registers);
	__u64 address = PT_REGS_RC(registers);

	/* The caller's frame pointer points just below its return address. */
	if (callers) {
		read_target(&key.stack_pointer, sizeof(key.stack_pointer), PT_REGS_FP(registers));
		key.stack_pointer += sizeof(__u64);
	}

	const struct rc_pending_alloc *pending = bpf_map_lookup_elem(&pending_allocs, &key);

	if (!pending || (callers && !(callers & pending->point_bit)))
		return 0;
	if (address && pending->may_change_class)
		remember_class(&pending->event.key.type, address);

	struct rc_probed_event *event =
		address ? reserve_event(&pending->event.key.type, address) : NULL;

	if (event) {
		*event = pending->event;
		submit_event(event, address);
	}
	bpf_map_delete_elem(&pending_allocs, &key);
	return 0;
}
