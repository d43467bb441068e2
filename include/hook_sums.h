/* What the hooks in a target add up for one stack and type, and how a runtime explains it. */
#pragma once

#include <linux/types.h>

/* Which functions a run hooks, in place of counting references. */
enum rc_hook_set {
	RC_HOOKS_NONE,
	RC_HOOKS_ALLOCS,
	RC_HOOKS_COPIES,
};

/* A sample may stand for a fraction of an allocation, so numbers of those are in fixed point. */
#define RC_FRACTION_BITS 16

enum rc_alloc_sum {
	RC_SUM_FREED,
	RC_SUM_FREED_BYTES,
	RC_SUM_MADE,
	RC_SUM_MADE_BYTES,
};

enum rc_copy_sum {
	RC_SUM_COPIES,
	RC_SUM_ELEMENTS,   /* the old object's first field */
	RC_SUM_LENGTH,	   /* the low 48 bits of its second */
	RC_SUM_SIZE,	   /* of the new object */
	RC_SUM_NEXT_BLOCK, /* the size of a plain block that was allocated right after it */
	RC_SUM_OWN_BLOCK,  /* the same, or right before, if a field of the old one has that size */
};

#define RC_HOOK_SUMS 6

/* Where the bytes of a copy-on-write buffer are. */
enum rc_buffer_kind {
	RC_BUFFER_OBJECT,   /* any class: itself, and a block of its own */
	RC_BUFFER_ELEMENTS, /* after its header, `stride` bytes each */
	RC_BUFFER_TEXT,	    /* after its header */
	RC_BUFFER_BLOCK,    /* in a block that it allocates at once */
};

struct rc_buffer_layout {
	enum rc_buffer_kind kind;
	__u64 header;
	__u64 stride;
	/* Globs for functions that replace a shared buffer without copying it, up to a null. */
	const char *const *discarders;
	/*
	 * If not null: for those that only make an empty buffer. Every function that copies is out
	 * of line, so a call of these straight from the user's code is a discarder, inlined.
	 */
	const char *const *makers;
};
