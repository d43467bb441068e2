/* What the counter inside a target shares with the loader and with the stubs in assembly. */
#pragma once

#include "inline_common.h"
#include "inline_hash.h"
#include "point.h"
#include "unwind.h"

#define RC_INLINE_POINTS 64
#define RC_PRIVATE_ENTRIES (1U << 16)
#define RC_SHARED_ENTRIES (1U << 19)
#define RC_SHARED_BUCKETS (1U << 18)
#define RC_INLINE_RULES (1U << 18)
#define RC_INLINE_HASH 0x9e3779b97f4a7c15ULL

/* What a call's argument turned out to be. */
enum rc_operand {
	RC_OPERAND_OBJECT,
	RC_OPERAND_IMMORTAL,
	RC_OPERAND_NOTHING,
	RC_OPERAND_UNCHANGED, /* an object, whose count the call leaves as it is */
	RC_OPERAND_KINDS,
};

/*
 * A tag identifies an entry point and a kind of operand. Its high bits are never 0 and lie above
 * any thread pointer, so the sum of the two identifies both. Its low bits only spread the entries.
 */
#define RC_TAG_SHIFT 53
#define RC_TAG(point, operand)                                                                     \
	((1 + (__u64)(point)*RC_OPERAND_KINDS + (operand)) * ((1ULL << RC_TAG_SHIFT) + 0x278dc0))
#define RC_TAG_INDEX(tag) (((tag) >> RC_TAG_SHIFT) - 1)
#define RC_TAGS (RC_INLINE_POINTS * RC_OPERAND_KINDS)
/* In place of a tag, for the one entry that describes a type when stacks are taken. */
#define RC_TYPE_TAG(form) ((1ULL + RC_TAGS + (form)) << RC_TAG_SHIFT)

/* A cache line, so that threads do not share one. */
struct rc_inline_entry {
	__u64 owner; /* the tag; in a private entry, plus the thread pointer */
	__u64 type;
	__u64 calls;
	__u64 weight; /* read only for weighted points */
	__u64 detail;
	__u64 next; /* in a bucket's chain: an index plus one */
	union {
		__u64 site[2]; /* see rc_symbolizer_add_site; zeros if only types are wanted */
		/* The rest are for when stacks are taken. In a private entry: */
		struct {
			__u64 limit; /* the value of `calls` at which the next stack is due */
			__u64 gap;   /* the mean that it was drawn with */
		};
		/* In a shared entry, and in a type's: */
		struct {
			__u64 seen; /* an estimate of its events in all threads */
			union {
				__u64 lost;	/* events that found no room in the ring */
				__u64 left_out; /* no sink wants the type */
			};
		};
	};
};

/*
 * Mapped by the target and the loader, so that the counts outlive the target. Any thread adds to a
 * shared entry, atomically. One that does so often takes a private entry and needs no atomics. When
 * those run out, counting is slower and as exact, so no number of threads can fill the table.
 */
struct rc_inline_table {
	struct rc_inline_entry private_entries[RC_PRIVATE_ENTRIES];
	__u64 steps[RC_STEPS];
	struct rc_inline_entry shared_entries[RC_SHARED_ENTRIES];
	struct rc_inline_entry overflow[RC_TAGS];
	struct rc_rule_slot rules[RC_INLINE_RULES];
	__u32 buckets[RC_SHARED_BUCKETS];
	__u32 taken[RC_PRIVATE_ENTRIES]; /* the private entries in use: indexes plus one */
	__u64 taken_count;
	__u64 shared_count;
	__u64 shared_limit;
};

/*
 * From `open` on, it lies in a page that a fork wipes, so that a child does not count. The table's
 * address stays: a child forked in a signal handler can find itself past the gate.
 */
struct rc_inline_control {
	void *extra; /* for the hooks of an analysis: see rc_engine_options.hook_bytes */
	struct rc_inline_common *common; /* null unless stacks are taken */
	struct rc_inline_table *table;
	__u64 open;  /* only its low byte changes, so no write can tear it */
	__u64 owner; /* the process that opened it */
};

/* Where a strong count from before the call is found. */
enum rc_count_source {
	RC_COUNT_IN_OBJECT,
	RC_COUNT_RAISED, /* there too, but the call has been made */
	RC_COUNT_IN_RESULT,
};

/* The constants at the start of an entry point's stub. */
struct rc_inline_probe {
	__u64 tags[RC_OPERAND_KINDS];
	__u64 usual_tag; /* for an object that the fast path finds nothing special in */

	struct rc_layout layout;
	__u64 detail_type; /* the one type whose objects need a detail */
	const volatile struct rc_inline_control *control;
	struct rc_rule rule; /* of the function's frame at the jump, if there is a link register */
	/* If not, in words above the stack pointer there: where its return address is, */
	__u8 return_slot;
	/* and its caller's frame pointer, plus one; 0 if that is still in its register. */
	__u8 frame_slot;
	__u8 from_frame; /* both count from the frame pointer instead */
	__u8 sites;
	__u8 stacks;
	__u8 sends; /* every call on a wanted type goes to a sink */
	__u8 wraps; /* and the object is the function's result */
	__u8 count_source;
	__u8 runtime;
	__u8 entry; /* its number in the runtime's table */
	struct rc_point point;
};

/*
 * What a stub puts on the stack for the counter, at the bottom of RC_FRAME_BYTES. It stays there
 * while a wrapped function runs.
 */
struct rc_inline_frame {
	__u64 arguments[6]; /* the first two and the subject are as the caller passed them */
	__u64 result;
	__u64 link; /* the link register, if there is one */
	__u64 scratch;
	__u64 run; /* the control block's owner when the function was entered */
	struct rc_inline_event event;
};
