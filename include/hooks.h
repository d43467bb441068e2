/*
 * What the hooks on a target's allocator share with the loader. They add everything up in the
 * target, so that nothing is lost however slow the loader is.
 */
#pragma once

#include "hook_offsets.h"
#include "hook_sums.h"
#include "inline.h"

#define RC_RECORD_BITS 20
#define RC_HOOK_RECORDS (1U << RC_RECORD_BITS)
#define RC_HOOK_BUCKETS (1U << 18)
#define RC_COPY_PATHS 16384
#define RC_CHECKED_FIELDS 4

/* A shared object that a thread has asked about, and may be about to copy. */
struct rc_checked_object {
	__u64 type; /* 0 for none */
	__u64 return_address;
	__u64 stack_pointer;
	__u64 fields[RC_CHECKED_FIELDS];
	__u32 waited; /* grows with each hooked call since */
	__u32 block;  /* the size of one that was allocated since, and that a field has */
};

struct rc_hook_thread {
	__u64 owner; /* the thread pointer */
	/* The bytes that may be allocated before the next sample. For copies: 0 after a check. */
	__u64 countdown;
	/* Of the object that is being allocated. For a box, the type is its value's, and the
	 * detail. */
	__u64 type;
	__u64 size;
	__u64 detail;
	__u64 random; /* 0 until the first use */
	__u64 inside; /* the frame of the allocation in progress, if it may call another */

	struct rc_checked_object checked[2]; /* the latest first */
	__u64 copied_fields[RC_CHECKED_FIELDS];
	__u32 copy; /* the record of the latest, whose block may follow; or 0 */
} __attribute__((aligned(1 << RC_HOOK_THREAD_SHIFT)));

struct rc_hook_key {
	__u64 type;   /* 0 for a plain block */
	__u64 detail; /* for a copy: where the check returned to */
	__u32 stack;
	__u32 form;
};

/* Record 0 takes what finds no room. */
struct rc_hook_record {
	struct rc_hook_key key;
	__u64 next; /* in its bucket's chain */
	__u64 sums[RC_HOOK_SUMS];
};

/* The copies that look alike without a stack, which is taken only for some of them. */
struct rc_copy_path {
	__u64 latest; /* a hash above the number of a record */
	__u32 copies;
	__u32 mixed; /* they have had more than one stack */
};

/*
 * A sampled block that has not been freed. Its address is inverted, so that no search for leaks
 * takes it for a reference.
 */
struct rc_live_block {
	__u64 key;
	__u64 sample;
};

/* A size, how many times it was drawn (0 if it stands for itself), and a record. Never 0. */
#define RC_MOST_DRAWS 15
#define RC_LARGEST_SAMPLE ((1ULL << 40) - 2)
#define RC_SAMPLE(size, draws, record) (((size) + 1) << 24 | (draws) << RC_RECORD_BITS | (record))
#define RC_SAMPLE_SIZE(sample) (((sample) >> 24) - 1)
#define RC_SAMPLE_DRAWS(sample) ((sample) >> RC_RECORD_BITS & RC_MOST_DRAWS)
#define RC_SAMPLE_RECORD(sample) ((sample) % RC_HOOK_RECORDS)

/*
 * A full bucket overflows into four of the next level, so the memory in use follows the number of
 * blocks, and none is ever moved.
 */
struct rc_live_bucket {
	__u64 overflowed;
	__u64 unused;
	struct rc_live_block blocks[7];
};

#define RC_FIRST_LEVEL_BITS 10
#define RC_MOST_LEVELS 7
/* The number of buckets before a level. */
#define RC_LEVEL_START(level) (((1ULL << 2 * (level)) - 1) / 3 << RC_FIRST_LEVEL_BITS)

struct rc_hook_table {
	struct rc_hook_thread threads[RC_HOOK_THREADS];
	__u32 filter[RC_FILTER_SLOTS]; /* how many live blocks have these bits of their address */

	/* Settings. All are 0 once a run has ended. */
	__u64 every;
	__u64 seed;
	__u64 levels;
	__u64 record_limit;
	__u64 detail_type;
	__u64 box_form;
	struct rc_layout layout;

	__u64 last_record __attribute__((aligned(64)));
	__u64 threadless; /* calls whose thread found no room */
	__u64 untracked;  /* live blocks that found none */
	__u64 first_copies;
	__u64 estimated; /* a copy was put under a stack that may not be its own */

	struct rc_copy_path paths[RC_COPY_PATHS] __attribute__((aligned(64)));
	__u32 buckets[RC_HOOK_BUCKETS];
	struct rc_hook_record records[RC_HOOK_RECORDS];
	struct rc_live_bucket live[] __attribute__((aligned(128)));
};

/* The constants at the start of a hook's stub. Addresses are the target's. */
struct rc_hook_probe {
	__u64 original; /* runs the function without its hook */
	const volatile struct rc_inline_control *control;
	__u64 malloc; /* of the same module */
	struct rc_point point;
};

/* On the stack, from before a hooked call until after it. */
struct rc_hook_call {
	__u64 arguments[6];
	__u64 result;
	const struct rc_hook_probe *probe;
	struct rc_hook_thread *thread;
	__u64 size;
	__u64 draws;
	__u64 replaced; /* the sample of the block that is being reallocated, or 0 */
	__u64 sampled;
	__u64 kept; /* arm64's x8, where a caller may say that it wants a result */
	/* The stub's frame. */
	__u64 frame_pointer;
	__u64 return_address;
};
