/* The uprobe engine's kernel side: turns each call of an entry point into counts under a type. */
#include "events.bpf.h"
#include "sample.bpf.h"
#include "stacks.bpf.h"

#define HOT_AFTER 1024

/* The kernel offers the helpers that read user memory only to GPL-compatible programs. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct rc_place places[RC_MAX_PLACES];

struct header {
	__u64 type;
	__u64 count;
};

static __always_inline int is_immortal(const volatile struct rc_layout *layout, __u64 count)
{
	return layout->immortal_bits && (count & layout->immortal_bits) == layout->immortal_bits;
}

static __always_inline enum outcome check_alive(const volatile struct rc_layout *layout,
						__u64 side_table)
{
	__u64 count;

	if (read_target(&count, sizeof(count), side_table + layout->side_table_count_offset))
		return UNREADABLE;
	return (count & layout->dying_bits) ? NO_OBJECT : COUNTS;
}

static __always_inline enum outcome find_object(const volatile struct rc_probe *probe,
						__u64 *object)
{
	if (probe->point.subject != RC_SUBJECT_OBJECT &&
	    read_target(object, sizeof(*object), *object))
		return UNREADABLE;
	if ((__s64)*object <= 0)
		return NO_OBJECT;
	*object &= probe->layout.pointer_mask;
	if (probe->point.subject != RC_SUBJECT_WEAK_SLOT)
		return COUNTS;

	/* A side table outlives its object, so ask it before following it. */
	enum outcome outcome = check_alive(&probe->layout, *object);

	if (outcome == COUNTS && read_target(object, sizeof(*object), *object))
		return UNREADABLE;
	return outcome;
}

static __always_inline enum outcome check_guard(const volatile struct rc_probe *probe, __u64 count)
{
	const volatile struct rc_layout *layout = &probe->layout;

	if (probe->point.guard == RC_IF_SHARED)
		return (count & layout->shared_bits) ? COUNTS : CHANGES_NOTHING;
	if (probe->point.guard != RC_UNLESS_DYING || is_immortal(layout, count))
		return COUNTS;
	if (count & layout->side_table_bit)
		return check_alive(layout, count << layout->side_table_shift);
	return (count & layout->dying_bits) ? NO_OBJECT : COUNTS;
}

static __always_inline enum outcome identify_by_type(const volatile struct rc_probe *probe,
						     __u64 subject, struct call *call)
{
	if (probe->point.subject != RC_SUBJECT_OBJECT && subject &&
	    read_target(&subject, sizeof(subject), subject))
		return UNREADABLE;

	enum outcome outcome = read_type(&probe->layout, subject, call);

	if (outcome != COUNTS || call->immortal)
		return outcome;
	if (probe->point.guard == RC_IF_UNCOUNTED)
		return (call->type_flags & probe->layout.uncounted_flags) ? COUNTS
									  : CHANGES_NOTHING;

	__u64 count = call->object + probe->point.count_offset;

	if (probe->point.guard == RC_UNLESS_DYING)
		return read_target(&call->count, sizeof(call->count), count)
			       ? UNREADABLE
			       : check_guard(probe, call->count);
	if (with_events && probe->point.count_offset &&
	    read_target(&call->count, sizeof(__u32), count))
		return UNREADABLE;
	return COUNTS;
}

static __always_inline enum outcome identify(const volatile struct rc_probe *probe, __u64 subject,
					     struct call *call)
{
	struct header header;

	if (probe->point.subject == RC_SUBJECT_NONE)
		return COUNTS;
	if (probe->point.subject == RC_SUBJECT_TYPE) {
		call->key.type = subject;
		return COUNTS;
	}

	if (probe->layout.header != RC_HEADER_TYPE_AND_COUNT)
		return identify_by_type(probe, subject, call);

	enum outcome outcome = find_object(probe, &subject);

	if (outcome != COUNTS)
		return outcome;
	if (read_target(&header, sizeof(header), subject))
		return UNREADABLE;
	call->key.type = header.type;
	call->object = subject;
	call->count = header.count;
	call->immortal = is_immortal(&probe->layout, header.count);
	return check_guard(probe, header.count);
}

static __always_inline void try_hot_slot(struct rc_count_value *entry)
{
	__u32 slot = ++next_hot_slot % RC_HOT_SLOTS;

	if (!slot || !try_lock(&hot_slot_taken[slot]))
		return;
	if (try_lock(&entry->slot_lock))
		entry->hot_slot = slot;
	else
		unlock(&hot_slot_taken[slot]);
}

static __always_inline struct rc_counts *counts_of(struct rc_count_value *entry)
{
	__u32 slot = entry->hot_slot;
	const __u64 *events = entry->counts.events;

	if (slot)
		return bpf_map_lookup_elem(&hot_slots, &slot) ?: &entry->counts;
	/* Tried only now and then, so that running out of slots costs nothing. */
	if ((events[RC_RETAIN] + events[RC_RELEASE]) % HOT_AFTER == HOT_AFTER - 1)
		try_hot_slot(entry);
	return &entry->counts;
}

static __always_inline void add_events(struct rc_counts *counts,
				       const volatile struct rc_point *point, __u64 weight,
				       int immortal)
{
	__u32 events = point->events;

#pragma unroll
	for (int event = 0; event < RC_EVENT_KINDS; event++)
		if (events & RC_EVENT_BIT(event))
			ADD(counts->events[event], weight);
	if (immortal && (events & (RC_EVENT_BIT(RC_RETAIN) | RC_EVENT_BIT(RC_RELEASE))))
		ADD(counts->immortal, weight);
	if (point->on_stack)
		ADD(counts->on_stack, weight);
}

static __always_inline __u64 subject_at(const struct pt_regs *registers, __u64 cookie)
{
	const struct rc_place *place = &places[RC_COOKIE_PLACE_INDEX(cookie)];

	return RC_COOKIE_PLACE_INDEX(cookie)
		       ? register_value(registers, place->holder) + place->offset
		       : PT_REGS_PARM1(registers);
}

/* Nearly all probes are at a function's entry, before it has a frame. */
static __always_inline struct rc_rule rule_at(__u64 cookie)
{
	return RC_COOKIE_PLACE_INDEX(cookie) ? places[RC_COOKIE_PLACE_INDEX(cookie)].rule
					     : RC_ENTRY_RULE;
}

static __always_inline int has_same_exec_id(__u32 image)
{
	volatile struct rc_exec_id *exec_id = &exec_ids[image % RC_MAX_IMAGES];
	__u64 value;

	return !bpf_probe_read_user(&value, sizeof(value), (void *)exec_id->address) &&
	       value == exec_id->value;
}

int count_call(struct pt_regs *registers);

SEC("uprobe")
int count_call(struct pt_regs *registers)
{
	__u64 cookie = bpf_get_attach_cookie(registers);
	__u32 image = cookie >> 32;
	__u32 index = cookie % RC_MAX_POINTS;
	__u32 gate = gates[image % RC_MAX_IMAGES];
	const volatile struct rc_probe *probe = &probes[index];
	struct rc_point_stats *stats = bpf_map_lookup_elem(&point_stats, &index);

	if (!stats)
		return 0;
	if (gate != image) {
		if (gate == (image | RC_GATE_STALE))
			ADD(stats->missed, 1);
		return 0;
	}

	/*
	 * A probed file's first instruction runs as a program starts: this one, if we came early,
	 * or the next. The probes may survive an exec, but the old addresses of types mean nothing
	 * then.
	 */
	if (index == RC_EXEC_POINT) {
		if (!has_same_exec_id(image))
			gates[image % RC_MAX_IMAGES] = image | RC_GATE_STALE;
		return 0;
	}

	struct call call = {
		.key = { .image = image, .runtime = probe->runtime, .form = probe->point.form }
	};

	if (probe->point.guard == RC_IF_SWAPPED) {
		const struct rc_swap_result *swap = &places[RC_COOKIE_PLACE_INDEX(cookie)].swap;

		call.count = register_value(registers, swap->old);
		if (!HAS_SWAPPED(registers, swap, call.count))
			return 0;
	}

	__u64 second = PT_REGS_PARM2(registers);
	__u64 weight = probe->point.weighted ? (__u32)second : 1;
	enum outcome outcome = identify(probe, subject_at(registers, cookie), &call);

	if (outcome == NO_OBJECT) {
		ADD(stats->ignored, 1);
		return 0;
	}
	ADD(stats->calls, 1);
	if (with_events && outcome == COUNTS && !passes_filter(probe, &call))
		return 0;
	if (with_events && outcome == UNREADABLE)
		note_loss(subject_at(registers, cookie) & probe->layout.pointer_mask);
	if (outcome == COUNTS) {
		struct walker *walker =
			by_path ? take_walk(registers, image, rule_at(cookie)) : NULL;

		outcome = find_traffic(&probe->layout, &call, walker, stats);
		if (with_events)
			send_event(registers, probe, &call, walker, outcome, weight);
		end_walk(walker);
	}
	if (outcome == COUNTS && call.entry)
		add_events(counts_of(call.entry), &probe->point, weight, call.immortal);
	if (outcome == UNREADABLE)
		ADD(stats->unreadable, 1);
	if (outcome == MAP_FULL)
		ADD(stats->dropped, 1);
	if (outcome == UNREADABLE || outcome == MAP_FULL)
		ADD(stats->untyped, weight);
	return 0;
}
