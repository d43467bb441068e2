/*
 * Counting with stacks. A call either goes through the ring with its stack, or is counted in the
 * table, and then a random few of those send their stack as a sample.
 */
#pragma once

#include "inline_entries.h"
#include "inline_walk.h"
#include "inline_watch.h"

/*
 * The mean gap between samples grows with the process's events, which bounds their cost. It grows
 * no faster than the events of the type and entry point do, so a rare one still gets many samples.
 */
#define EVENTS_PER_GAP 8192
#define OWN_EVENTS_PER_GAP 256
#define LONGEST_GAP 2048

/* The call in hand. */
struct hook {
	const struct rc_inline_probe *probe;
	struct rc_inline_common *common;
	struct rc_inline_frame *frame;
	__u64 frame_pointer;
};

/* The entries of a call, and of its type. */
struct shared {
	struct rc_inline_entry *entry;
	struct rc_inline_entry *type;
};

INLINE struct shared find_shared(const struct hook *hook, const struct call *call)
{
	const struct rc_inline_probe *probe = hook->probe;
	struct rc_inline_table *table = probe->control->table;
	struct rc_inline_entry *type = shared_entry(table, RC_TYPE_TAG(probe->point.form), call, 0);

	return (struct shared){ shared_entry(table, probe->tags[call->operand], call, 0), type };
}

INLINE void describe_call(struct hook *hook, const struct call *call, __u32 gap)
{
	const struct rc_inline_probe *probe = hook->probe;
	struct rc_inline_event *event = &hook->frame->event;

	event->key = (struct rc_type_key){ call->type, call->detail, probe->point.form };
	event->stack =
		take_stack(probe->control, first_cursor(probe, hook->frame, hook->frame_pointer));
	event->runtime = probe->runtime;
	event->entry = probe->entry;
	event->immortal = call->operand == RC_OPERAND_IMMORTAL;
	event->weight = weight_of(probe, hook->frame);
	event->gap = gap;
}

INLINE __u64 smaller(__u64 left, __u64 right)
{
	return left < right ? left : right;
}

INLINE __u64 mean_gap(const struct hook *hook, struct shared shared)
{
	__u64 gap = smaller(smaller(hook->common->seen / EVENTS_PER_GAP, LONGEST_GAP),
			    shared.entry->seen / OWN_EVENTS_PER_GAP);

	/* A type that found no room has no name to take stacks for. */
	if (!shared.entry->owner || !shared.type->owner)
		return LONGEST_GAP;
	if (shared.type->seen < RC_EXACT_EVENTS || shared.entry->seen < OWN_EVENTS_PER_GAP)
		return 1;
	return gap < 2 ? 2 : gap;
}

/* The calls to pass over, if each is a sample with the probability 1 / gap. */
INLINE __u64 calls_to_skip(__u64 random, __u64 gap)
{
	/* The first terms of -1 / ln(1 - 1 / gap), with 16 bits after the point. */
	__u64 mean =
		(gap << 16) - 32768 - 5461 / gap - 2731 / (gap * gap) - 1729 / (gap * gap * gap);

	return random_gap(random, mean) >> 16;
}

OUT_OF_LINE void send_sample(struct hook *hook, const struct call *call,
			     const struct shared *shared, __u64 gap)
{
	const struct rc_inline_event *event = &hook->frame->event;

	if (!shared->entry->owner)
		return;
	describe_call(hook, call, gap);
	__atomic_fetch_add(&hook->common->seen, gap, __ATOMIC_RELAXED);
	__atomic_fetch_add(&shared->entry->seen, gap, __ATOMIC_RELAXED);
	/* The loader reads an entry's key once it has seen this count, or that of losses. */
	if (shared->type->seen < RC_EXACT_EVENTS)
		__atomic_fetch_add(&shared->type->seen, gap, __ATOMIC_RELEASE);
	/* A sample that is lost only widens the margin. */
	if (!put_event(hook->probe->control, event,
		       __builtin_offsetof(struct rc_inline_event, call)) &&
	    gap == 1)
		__atomic_fetch_add(&shared->entry->lost, event->weight, __ATOMIC_RELEASE);
}

INLINE void count_sampling(struct hook *hook, const struct call *call, struct place place,
			   struct rc_inline_entry *own)
{
	struct shared shared = find_shared(hook, call);
	__u64 gap = mean_gap(hook, shared);

	if (gap == 1) {
		send_sample(hook, call, &shared, 1);
		return;
	}

	/* The clock alone may be coarse, and the counts alone are the same in every run. */
	__u64 random = random_word(
		ticks() + random_word(place.owner + shared.entry->calls + (own ? own->calls : 0)));

	/* The countdown has ended on this call; but a new entry has had none. */
	if (own && own->gap)
		send_sample(hook, call, &shared, own->gap);
	else if ((unsigned __int128)random * gap >> 64 == 0)
		send_sample(hook, call, &shared, gap);
	if (own) {
		count_private(own, hook->probe, hook->frame);
		own->gap = gap;
		own->limit = own->calls + calls_to_skip(random_word(random), gap);
	} else {
		count_shared(hook->probe->control->table, shared.entry, place, call,
			     weight_of(hook->probe, hook->frame));
	}
}

/* GLib changes an object's class between initialisers, and key-value observing at any time. */
INLINE int may_change_class(const struct rc_inline_probe *probe)
{
	return probe->layout.header != RC_HEADER_TYPE_AND_COUNT;
}

/* Such an object must not drop out of a history, or it would never be seen to die. */
INLINE int has_new_class(const struct hook *hook, const struct call *call)
{
	const struct rc_watched *first = find_watched(hook->common, call->object);
	int changed = first && first->first_class != call->type;

	if (first && (hook->probe->point.events & RC_FREES))
		unwatch(hook->common, call->object);
	return changed;
}

INLINE void read_count(const struct hook *hook, const struct call *call,
		       struct rc_call_record *record)
{
	const struct rc_inline_probe *probe = hook->probe;
	const struct rc_layout *layout = &probe->layout;
	__u64 address = call->object + probe->point.count_offset;
	__u64 word;

	if (!layout->strong_mask || call->operand == RC_OPERAND_IMMORTAL ||
	    (may_change_class(probe) && !probe->point.count_offset &&
	     probe->count_source != RC_COUNT_IN_RESULT)) {
		record->flags |= RC_EVENT_NO_COUNT;
		return;
	}
	if (probe->count_source == RC_COUNT_IN_RESULT)
		word = hook->frame->result;
	else if (!may_change_class(probe))
		word = load(call->object + 8);
	else if (probe->point.guard == RC_UNLESS_DYING)
		word = load(address);
	else
		word = *(const volatile __u32 *)address;
	if (word & layout->side_table_bit)
		word = load((word << layout->side_table_shift) + layout->side_table_count_offset);
	record->count = (word >> layout->strong_shift & layout->strong_mask) +
			(word & layout->dying_bits ? 0 : layout->strong_bias) -
			(probe->count_source == RC_COUNT_RAISED);
}

OUT_OF_LINE void send_call(const struct hook *hook, __u64 address)
{
	const struct rc_inline_probe *probe = hook->probe;
	struct rc_inline_event *event = &hook->frame->event;
	struct call call = { .operand = event->immortal ? RC_OPERAND_IMMORTAL : RC_OPERAND_OBJECT,
			     .type = event->key.type,
			     .detail = event->key.detail };

	if (may_change_class(probe) && !(probe->point.events & RC_FREES))
		watch(hook->common, address, call.type);
	event->call.address = address;
	if (!put_call(probe->control, event))
		__atomic_fetch_add(&find_shared(hook, &call).entry->lost, event->weight,
				   __ATOMIC_RELEASE);
}

/* Returns whether the event must wait for the function's result. */
INLINE int begin_call(struct hook *hook, const struct call *call, __u32 flags)
{
	const struct rc_point *point = &hook->probe->point;
	struct rc_call_record *record = &hook->frame->event.call;

	clear_event(&hook->frame->event);
	record->time = ticks();
	describe_call(hook, call, 1);
	record->weight = weight_of(hook->probe, hook->frame);
	record->events = point->events;
	record->flags = flags | (call->operand == RC_OPERAND_IMMORTAL ? RC_EVENT_IMMORTAL : 0) |
			(point->on_stack ? RC_EVENT_ON_STACK : 0);
	if (call->object)
		read_count(hook, call, record);
	if (hook->probe->wraps)
		return 1;
	send_call(hook, point->born_in_argument
				? hook->frame->arguments[(point->born_in_argument - 1) % 2]
				: call->object);
	return 0;
}

/* A type sends its calls until the loader has named it and left it out, so that none is missed. */
INLINE int count_sending(struct hook *hook, const struct call *call, struct place place,
			 struct rc_inline_entry *own, int new_class)
{
	struct shared shared = find_shared(hook, call);

	if (!shared.entry->owner || !shared.type->owner) {
		note_loss(hook->common, call->object);
	} else if (new_class || !shared.type->left_out) {
		/* The loader names only types that are in use, as others may have been unloaded. */
		if (!shared.type->seen)
			__atomic_store_n(&shared.type->seen, 1, __ATOMIC_RELEASE);
		return begin_call(hook, call, new_class ? RC_EVENT_NEW_CLASS : 0);
	}
	if (own) {
		count_private(own, hook->probe, hook->frame);
		own->limit = ~0ULL;
	} else {
		count_shared(hook->probe->control->table, shared.entry, place, call,
			     weight_of(hook->probe, hook->frame));
	}
	return 0;
}

/* For a call on an object. Returns whether it needs the function's result. */
OUT_OF_LINE int count_with_stack(struct hook *hook, const struct call *call)
{
	const struct rc_inline_probe *probe = hook->probe;
	struct place place = place_of(probe->tags[call->operand], call);
	struct rc_inline_entry *own = private_entry(probe->control->table, place, call, 0);
	int new_class = probe->sends && may_change_class(probe) && has_new_class(hook, call);

	if (own && own->calls < own->limit && !new_class)
		count_private(own, probe, hook->frame);
	else if (probe->sends)
		return count_sending(hook, call, place, own, new_class);
	else
		count_sampling(hook, call, place, own);
	return 0;
}
