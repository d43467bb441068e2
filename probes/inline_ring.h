/* The writers' side of the ring, which any thread or signal handler may enter at any time. */
#pragma once

#include "cpu_thread.h"
#include "inline_basics.h"

#define NO_ROOM (~0ULL)

/* If the loader has shown no sign of life for a second, it may be dead. */
OUT_OF_LINE int await_room(const volatile struct rc_inline_control *control, __u64 tail)
{
	volatile struct rc_inline_common *common = control->common;
	__u64 busy = common->busy_rounds;

	for (__u64 start = ticks(); common->patient && control->open; relax()) {
		if (common->tail != tail || common->busy_rounds != busy)
			return 1;
		if ((__s64)(ticks() - start) > (__s64)ticks_a_second())
			common->patient = 0;
	}
	return 0;
}

/* Returns the position of the record's header. */
INLINE __u64 reserve(const volatile struct rc_inline_control *control, __u64 words)
{
	struct rc_inline_common *common = control->common;

	for (;;) {
		__u64 tail = __atomic_load_n(&common->tail, __ATOMIC_ACQUIRE);
		__u64 head = __atomic_load_n(&common->head, __ATOMIC_RELAXED);

		if (head - tail + words > common->ring_mask) {
			if (!await_room(control, tail))
				return NO_ROOM;
		} else if (__atomic_compare_exchange_n(&common->head, &head, head + 1 + words, 0,
						       __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
			return head;
		}
	}
}

INLINE void put_word(struct rc_inline_common *common, __u64 position, __u64 word)
{
	__atomic_store_n(&common->ring[position & common->ring_mask], word, __ATOMIC_RELAXED);
}

/* A reader that sees it sees the record's words. */
INLINE void put_header(struct rc_inline_common *common, __u64 position, enum rc_record_kind kind,
		       __u64 words)
{
	__atomic_store_n(&common->ring[position & common->ring_mask],
			 RC_RECORD_HEADER(position, kind, words), __ATOMIC_RELEASE);
}

INLINE void note_loss(struct rc_inline_common *common, __u64 address)
{
	common->any_loss = 1;
	__atomic_fetch_add(&common->loss_slots[RC_LOSS_SLOT(address)], 1, __ATOMIC_RELAXED);
}

/* Sends the first `bytes` of it. False if there was no room. */
OUT_OF_LINE int put_event(const volatile struct rc_inline_control *control,
			  const struct rc_inline_event *event, __u64 bytes)
{
	typedef __u64 __attribute__((may_alias)) word;
	__u64 position = reserve(control, bytes / 8);

	if (position == NO_ROOM)
		return 0;
	for (__u64 i = 0; i < bytes / 8; i++)
		put_word(control->common, position + 1 + i, ((const word *)event)[i]);
	put_header(control->common, position, RC_RECORD_EVENT, bytes / 8);
	return 1;
}

/* For a sink. */
OUT_OF_LINE int put_call(const volatile struct rc_inline_control *control,
			 struct rc_inline_event *event)
{
	struct rc_inline_common *common = control->common;
	__u64 address = event->call.address;

	event->call.thread = thread_id(&common->descriptor_layout);
	event->call.losses = common->any_loss ? common->loss_slots[RC_LOSS_SLOT(address)] : 0;
	if (put_event(control, event, sizeof(*event)))
		return 1;
	note_loss(common, address);
	return 0;
}

/* The compiler would call memset for an assignment. */
INLINE void clear_event(struct rc_inline_event *event)
{
	typedef volatile __u64 __attribute__((may_alias)) word;

	for (__u64 i = 0; i < sizeof(*event) / 8; i++)
		((word *)event)[i] = 0;
}
