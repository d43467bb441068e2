/* What the counter inside a target shares with the loader and with the stubs in assembly. */
#pragma once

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
#define RC_TAG_SHIFT 48
#define RC_TAG(point, operand)                                                                     \
	((1 + (__u64)(point)*RC_OPERAND_KINDS + (operand)) * ((1ULL << RC_TAG_SHIFT) + 0x278dc0))
#define RC_TAG_INDEX(tag) (((tag) >> RC_TAG_SHIFT) - 1)
#define RC_TAGS (RC_INLINE_POINTS * RC_OPERAND_KINDS)

/* A cache line, so that threads do not share one. */
struct rc_inline_entry {
	__u64 owner; /* the tag; in a private entry, plus the thread pointer */
	__u64 type;
	__u64 calls;
	__u64 weight; /* kept only for weighted points */
	__u64 detail;
	__u64 next;    /* in a bucket's chain: an index plus one */
	__u64 site[2]; /* see rc_symbolizer_add_site; zeros unless sites are wanted */
};

/*
 * Mapped by the target and the loader, so that the counts outlive the target. Any thread adds to a
 * shared entry, atomically. One that does so often takes a private entry and needs no atomics. When
 * those run out, counting is slower and as exact, so no number of threads can fill the table.
 */
struct rc_inline_table {
	struct rc_inline_entry private_entries[RC_PRIVATE_ENTRIES];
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
	struct rc_inline_table *table;
	__u64 open;  /* only its low byte changes, so no write can tear it */
	__u64 owner; /* the process that opened it */
};

/* The constants at the start of an entry point's stub. */
struct rc_inline_probe {
	__u64 tags[RC_OPERAND_KINDS];

	struct rc_layout layout;
	__u64 detail_type; /* the one type whose objects need a detail */
	const volatile struct rc_inline_control *control;
	struct rc_point point;
	__u8 sites;
	/* In words above the stack pointer at the jump: where the function's return address is, */
	__u8 return_slot;
	/* and its caller's frame pointer, plus one; 0 if that is still in its register. */
	__u8 frame_slot;
	__u8 from_frame; /* both count from the frame pointer instead */
};
