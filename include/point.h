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
#define RC_RETAINS RC_EVENT_BIT(RC_RETAIN)
#define RC_RELEASES RC_EVENT_BIT(RC_RELEASE)
#define RC_ALLOCS RC_EVENT_BIT(RC_ALLOC)
#define RC_FREES RC_EVENT_BIT(RC_FREE)

/* What a sample finds a thread doing. A sampled profile keeps these in the places of the events. */
enum rc_activity {
	RC_IN_RETAIN,
	RC_IN_RELEASE,
	RC_IN_ALLOCATION,
	RC_IN_WEAK,
	RC_ELSEWHERE,
};

/* What an entry point is given. */
enum rc_subject {
	RC_SUBJECT_OBJECT,
	RC_SUBJECT_OBJECT_SLOT, /* points to a pointer to the object */
	RC_SUBJECT_WEAK_SLOT,	/* the same, or to its side table if the layout has those */
	RC_SUBJECT_TYPE,
	RC_SUBJECT_NONE, /* the point's form alone names the type */
};

/* When a call changes the strong count. */
enum rc_guard {
	RC_ALWAYS,
	RC_UNLESS_DYING,
	RC_IF_SHARED,
	RC_IF_SWAPPED,	 /* the compare-and-swap just before the point succeeded */
	RC_IF_UNCOUNTED, /* never; but a call counts if its object has no count to change */
};

/*
 * The registers that tell what a compare-and-swap has just done, on a CPU with no flag for that. It
 * succeeded if `proof` is one more than `old`; or with `has_status`, if its low 32 bits are zero.
 */
struct rc_swap_result {
	__u8 old; /* has the word that it found */
	__u8 proof;
	__u8 has_status;
};

/* What a function does that an analysis of allocations or copies hooks. */
enum rc_hooked_call {
	RC_HOOKED_NONE,
	/* These allocate. All but the first may call one another. */
	RC_HOOKED_MALLOC,
	RC_HOOKED_ALLOCATE,	  /* `argument` is the size */
	RC_HOOKED_ALLOCATE_ARRAY, /* it and the next are multiplied */
	RC_HOOKED_ALLOCATE_INTO,  /* as posix_memalign */
	RC_HOOKED_DUPLICATE,	  /* as strdup, or strndup if it has two arguments */
	RC_HOOKED_NEW,		  /* as malloc, but it may throw */
	RC_HOOKED_REALLOCATE,
	RC_HOOKED_REALLOCATE_ARRAY,
	RC_HOOKED_FREE,
	/* These are given a type, which the next allocation of the right size has. */
	RC_HOOKED_OBJECT,
	RC_HOOKED_BOX,
	RC_HOOKED_DETAIL, /* of the next object of the layout's detail_tag */
	/* For copies. */
	RC_HOOKED_CHECK, /* asks whether an object is shared */
	RC_HOOKED_COPY_OBJECT,
	RC_HOOKED_COPY_BLOCK,
	RC_HOOKED_COPY_BLOCK_ARRAY,
	RC_HOOKED_CALLS,
};

struct rc_point {
	__u8 events; /* RC_EVENT_BITs */
	__u8 subject;
	__u8 guard;
	__u8 weighted;	       /* the second argument says how many references */
	__u8 on_stack;	       /* the object is born on the stack */
	__u8 born_in_argument; /* which has an alloc's object: 1 or 2; 0 for its result */
	__u8 form;	       /* goes into the type key; only the runtime's namer interprets it */
	__u8 argument;	       /* which one is the subject, from 0 */
	__u8 inner;	       /* it is in the middle of a function: see struct rc_inner_point */
	__s8 count_offset; /* for a header without a count: where the object has 32 bits of it, or
			      64 if the point has a guard */
	__u8 may_throw;	   /* it runs the program's code, which an exception can leave */
	__u8 hook;
	__u8 arguments; /* how many a hooked function takes */
};

/* Which routine copies a new type's description out of the target. */
enum rc_capture {
	RC_CAPTURE_NONE,
	RC_CAPTURE_SWIFT,
	RC_CAPTURE_OBJC,
	RC_CAPTURE_GTYPE,
};

/* What an object starts with. No more than that is sure to be readable. */
enum rc_header {
	RC_HEADER_TYPE_AND_COUNT,
	RC_HEADER_TYPE,
	RC_HEADER_CLASS, /* a pointer to a word with the type; null once the object is freed */
};

/* A pointer with any of a layout's tag bits is itself the object. This is its type. */
#define RC_TAGGED_TYPE(tag) ((tag) << 3)

#define RC_MAX_HIDDEN_TYPES 4 /* above one another */

struct rc_layout {
	__u64 pointer_mask;
	/* These five are for a header with a count. */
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
	__u16 capture;
	__u16 header;
	__u32 tag_mask;
	/* The strong count is (count word >> shift & mask) + bias; unknown if the mask is 0. */
	__u64 strong_shift;
	__u64 strong_mask;
	__u64 strong_bias;
	/* These four are for a type that has flags, and a parent; zeros otherwise. */
	__u16 flags_offset;
	__u16 parent_offset;
	__u16 hidden_flags; /* it lives and dies with one object, which counts under its parent */
	__u16 uncounted_flags; /* its objects have no count */
};

/* Where one process keeps what names a runtime's types, as far as it is known. */
struct rc_anchors {
	__u64 small_types;	  /* an array of what the keys that are no addresses stand for */
	__u64 texts;		  /* a pointer to an array of names */
	__u64 text_number_offset; /* in a type's description: its name's place in that array */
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
