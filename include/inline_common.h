/*
 * What all patches of a process share when stacks are taken: a ring of events, the stacks seen so
 * far, the unwind rules, and the objects that a sink follows. It follows the first patch's table.
 */
#pragma once

#include "event.h"
#include "unwind.h"

#define RC_INLINE_STACKS (1U << 20)
#define RC_STACK_BUCKETS (1U << 18)
#define RC_STACK_RULES (1U << 20)
#define RC_WATCH_BUCKETS (1U << 18)
#define RC_WATCH_WAYS 8

/* Every stack is taken for this many events of a type. */
#define RC_EXACT_EVENTS 10000

struct rc_inline_stack {
	__u64 hash[2];
	__u64 next; /* in a bucket's chain: its id, which is its index plus one */
};

struct rc_watched {
	__u64 address;
	__u64 first_class;
};

/* A call, as it goes through the ring. */
struct rc_inline_event {
	struct rc_type_key key;
	__u32 stack; /* an id, or 0 */
	__u8 runtime;
	__u8 entry; /* the entry point's number in the runtime's table */
	__u16 immortal;
	__u32 weight;
	__u32 gap; /* 1, and it is in no entry's count; or it is a sample of one call in so many */
	/* Only for a sink. Its time is in the CPU's ticks, and its thread has no name yet. */
	struct rc_call_record call;
};

/*
 * A record in the ring is a header and words. The header is written last, and holds its own
 * position, so the ring needs no clearing. A stack's words are its id and its frames.
 */
enum rc_record_kind {
	RC_RECORD_EVENT,
	RC_RECORD_STACK,
};

#define RC_RECORD_MARK(position) (0xa5ULL << 56 | ((position) & ((1ULL << 46) - 1)) << 10)
#define RC_RECORD_HEADER(position, kind, words) (RC_RECORD_MARK(position) | (kind) << 9 | (words))
#define RC_RECORD_IS_AT(header, position) (((header) & ~0x3ffULL) == RC_RECORD_MARK(position))
#define RC_RECORD_KIND(header) ((header) >> 9 & 1)
#define RC_RECORD_WORDS(header) ((header)&0x1ff)

#define RC_OWN_LINE __attribute__((aligned(64)))

struct rc_inline_common {
	/* Set by the loader. */
	__u64 ring_mask; /* its words, less one */
	__u64 patient;	 /* a thread waits for room in the ring, and loses nothing */
	__u64 stack_limit;
	__u64 main_stack[2];  /* where the main thread's stack may be */
	__u64 has_tag_checks; /* the CPU can check a pointer's tag against the memory's */

	__u64 stack_field;	 /* where a thread's descriptor was last found to have its stack */
	__u64 descriptor_layout; /* see cpu_thread.h */
	__u64 any_loss;

	RC_OWN_LINE __u64 head; /* words reserved */
	__u64 seen;		/* an estimate of all counted events */
	__u64 stack_count;
	RC_OWN_LINE __u64 tail; /* words read */
	__u64 busy_rounds;	/* in which the loader had no room for more */

	RC_OWN_LINE __u32 stack_buckets[RC_STACK_BUCKETS];
	struct rc_inline_stack stacks[RC_INLINE_STACKS];
	struct rc_rule_slot rules[RC_STACK_RULES];
	__u64 loss_slots[RC_LOSS_SLOTS];
	__u8 watch_filter[RC_WATCH_BUCKETS];
	struct rc_watched watched[RC_WATCH_BUCKETS][RC_WATCH_WAYS];
	__u64 ring[];
};
