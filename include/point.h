/* How a runtime describes its entry points and object headers, so that no engine has to know it. */
#pragma once

#include <linux/types.h>

enum rc_event {
	RC_RETAIN,
	RC_RELEASE,
	RC_ALLOC,
	RC_FREE,
	RC_EVENT_KINDS,
};

#define RC_EVENT_BIT(event) (1U << (event))

/* What a sample finds a thread doing. A sampled profile keeps these in the places of the events. */
enum rc_activity {
	RC_IN_RETAIN,
	RC_IN_RELEASE,
	RC_IN_ALLOCATION,
	RC_IN_WEAK,
	RC_ELSEWHERE,
};

/* What the first argument of an entry point is. */
enum rc_subject {
	RC_SUBJECT_OBJECT,
	RC_SUBJECT_OBJECT_SLOT, /* points to a pointer to the object */
	RC_SUBJECT_WEAK_SLOT,	/* points to a pointer to the object's side table */
	RC_SUBJECT_TYPE,
	RC_SUBJECT_NONE, /* the point's form alone names the type */
};

/* When a call changes the strong count. */
enum rc_guard {
	RC_ALWAYS,
	RC_UNLESS_DYING,
	RC_IF_SHARED,
};

struct rc_point {
	__u8 events; /* RC_EVENT_BITs */
	__u8 subject;
	__u8 guard;
	__u8 weighted;	       /* the second argument says how many references */
	__u8 on_stack;	       /* the object is born on the stack */
	__u8 born_in_argument; /* an alloc's object is its first argument, not its result */
	__u8 form;	       /* goes into the type key; only the runtime's namer interprets it */
};

/* Which routine copies a new type's description out of the target. */
enum rc_capture {
	RC_CAPTURE_NONE,
	RC_CAPTURE_SWIFT,
};

/* An object starts with its type word and its count word. */
struct rc_layout {
	__u64 pointer_mask;
	__u64 immortal_bits;  /* all set in the count word of an object that is never freed */
	__u64 dying_bits;     /* any set once the object's deinit has begun */
	__u64 shared_bits;    /* any set unless there is exactly one strong reference */
	__u64 side_table_bit; /* set when the count word, shifted, points to a side table */
	__u64 side_table_shift;
	__u64 side_table_count_offset; /* the object's address is at offset 0 */
	/*
	 * A type whose first word is detail_tag stands for many: the word at detail_offset in the
	 * object tells which. That word is unset at allocation, so a point of another form has to
	 * count those.
	 */
	__u64 detail_tag;
	__u64 detail_offset;
	__u64 capture;
	/* The strong count is (count word >> shift & mask) + bias; unknown if the mask is 0. */
	__u64 strong_shift;
	__u64 strong_mask;
	__u64 strong_bias;
};

/* Forms that are no runtime's, for samples. */
#define RC_FORM_NO_OBJECT 0xfe
#define RC_FORM_UNKNOWN 0xff

/* Identifies a type within one address space. */
struct rc_type_key {
	__u64 type;
	__u64 detail;
	__u64 form;
};

struct rc_counts {
	__u64 events[RC_EVENT_KINDS];
	__u64 immortal; /* the retains and releases that were of immortal objects */
	__u64 on_stack; /* the allocs that were on the stack */
};
