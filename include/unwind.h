/*
 * Walking a stack without frame pointers. The loader turns .eh_frame into a rule for each return
 * address that needs one; the probes and the inline counter look the rules up.
 */
#pragma once

#include <linux/types.h>

enum rc_rule_flag {
	RC_RULE_FROM_FRAME =
		1 << 0,		   /* the offset is from the frame pointer, not the stack pointer */
	RC_RULE_FORWARDS = 1 << 1, /* the runtime, on its way to an entry point */
	RC_RULE_GLUE = 1 << 2,	   /* made by the compiler on behalf of its caller */
	RC_RULE_ASYNC = 1 << 3,	   /* its callers are in a chain of contexts, not on the stack */
	RC_RULE_RESUMES = 1 << 4,  /* one byte into a function where an await resumes */
	RC_RULE_OUTERMOST = 1 << 5,
	RC_RULE_OPAQUE = 1 << 6,      /* its caller cannot be found */
	RC_RULE_UNSURE = 1 << 7,      /* not to be followed where a bad read is fatal */
	RC_RULE_LINKED = 1 << 8,      /* its return address is in the link register */
	RC_RULE_HIDDEN = 1 << 9,      /* an inline stub that waits for a function's result */
	RC_RULE_RUNS_ASYNC = 1 << 10, /* the executor, which every async function returns to */
};

/*
 * A frame ends at its caller's stack pointer. Slots count words down from there; 0 is none. They
 * say where the caller's frame pointer is saved, and the register that an async function gets its
 * context in.
 */
#ifdef __aarch64__
#define HAS_LINK_REGISTER 1
/* A function saves its return address where it likes: gcc puts it below the local variables. */
struct rc_rule {
	__u64 end_offset : 18;
	__u64 frame_slot : 13;
	__u64 return_depth : 13; /* the words of the frame that are above the return address */
	__u64 context_slot : 8;
	__u64 flags : 12;
};
#define RC_RETURN_SLOT(rule) ((rule).return_depth + 1)
/* Pointer authentication signs it. With fewer than 48 address bits, a walker strips the rest. */
#define RC_RETURN_ADDRESS(word) RC_ADDRESS_OF(word)
#define RC_INSTRUCTION_ALIGNMENT 4
#else
#define HAS_LINK_REGISTER 0
struct rc_rule {
	__u32 end_offset;
	__u8 frame_slot;
	__u8 context_slot;
	__u16 flags;
};
#define RC_RETURN_SLOT(rule) 1
#define RC_RETURN_ADDRESS(word) (word)
#define RC_INSTRUCTION_ALIGNMENT 1
#endif

/* What an address without a rule is taken to have. */
#define RC_FRAME_POINTER_RULE                                                                      \
	((struct rc_rule){ .end_offset = 16, .frame_slot = 2, .flags = RC_RULE_FROM_FRAME })

/* An async context starts with its caller's, and the function in which that one resumes. */
#define RC_CONTEXT_PARENT 0
#define RC_CONTEXT_RESUME 8

/* Open addressing. A key is an address, with the number of its address space above it. */
struct rc_rule_slot {
	__u64 key;
	struct rc_rule rule;
};

#define RC_RULE_KEY(space, address) ((__u64)(space) << 48 | (address))
#define RC_RULE_HASH(key) ((key)*0x9e3779b97f4a7c15ULL >> 40)
#define RC_RULE_REMOVED 1
#define RC_RULE_PROBES 64
#define RC_RULE_STRIDE (32 * RC_INSTRUCTION_ALIGNMENT) /* see stack/instruction_rules.h */

/* Forwarders and glue that a site is looked for through. */
#define RC_MAX_SEEN_THROUGH 15
#define RC_MAX_STACK 256
/* Frames that a walk passes, forwarders included. */
#define RC_MAX_WALK_STEPS 240

/* A stack is return addresses, the innermost first, with these above them. */
#define RC_ADDRESS_OF(word) ((word) & ((1ULL << 48) - 1))
#define RC_WORD_GUESSED (1ULL << 48) /* it had no rule, so the next came from the frame pointer */
#define RC_WORD_CALLER (1ULL << 49)  /* the innermost that is not glue */
#define RC_WORD_DIRECT (1ULL << 50)  /* and no glue came before it */
#define RC_WORD_CUT (1ULL << 51)     /* alone, in the place of the frames that were not reached */

/* Two lanes of 64 bits, so that no two stacks share a hash by chance. */
static inline __attribute__((always_inline)) void rc_hash_word(__u64 hash[static 2], __u64 word)
{
	__u64 first = (hash[0] ^ word) * 0x9e3779b97f4a7c15;
	__u64 second = (hash[1] + word) * 0xd6e8feb86659fd93;

	hash[0] = first ^ first >> 32;
	hash[1] = second ^ second >> 29;
}

struct rc_caller_search {
	__u32 seen_through;
	__u32 has_caller;
};

/* The word for a frame whose rule has `flags`, after `count` others; 0 if it is left out. */
static inline __attribute__((always_inline)) __u64 rc_stack_word(struct rc_caller_search *search,
								 __u64 address, int has_rule,
								 __u32 flags, __u64 count)
{
	__u64 word = address | (has_rule ? 0 : RC_WORD_GUESSED);

	if (flags & RC_RULE_HIDDEN)
		return 0;
	if (search->has_caller)
		return word;
	if ((flags & (RC_RULE_FORWARDS | RC_RULE_GLUE)) &&
	    search->seen_through++ != RC_MAX_SEEN_THROUGH)
		return flags & RC_RULE_FORWARDS ? 0 : word;
	search->has_caller = 1;
	return word | RC_WORD_CALLER | (count ? 0 : RC_WORD_DIRECT);
}

/* The registers of one frame, as far as unwinding needs them. */
struct rc_unwind_cursor {
	__u64 stack_pointer;
	__u64 frame_pointer;
	__u64 address; /* in the frame's function: where the frame just left returns to */
};

/* Where the cursor's frame ends. 0 if the rule cannot say, or leads nowhere up the stack. */
static inline __attribute__((always_inline)) __u64
rc_frame_end(const struct rc_unwind_cursor *cursor, struct rc_rule rule)
{
	__u64 base =
		rule.flags & RC_RULE_FROM_FRAME ? cursor->frame_pointer : cursor->stack_pointer;
	__u64 end = base + rule.end_offset;

	/* A return address that is in a register, or below the stack pointer, cannot be read. */
	if (HAS_LINK_REGISTER && ((rule.flags & RC_RULE_LINKED) ||
				  end < cursor->stack_pointer + 8ULL * RC_RETURN_SLOT(rule)))
		return 0;
	return (rule.flags & RC_RULE_OPAQUE) || end <= cursor->stack_pointer || end % 8 ? 0 : end;
}

/* A slot below the stack pointer has been popped already. */
static inline __attribute__((always_inline)) int
rc_frame_has_slot(const struct rc_unwind_cursor *cursor, __u64 end, __u32 slot)
{
	return slot && end - 8ULL * slot >= cursor->stack_pointer;
}

/* Moves the cursor to its caller's frame. It reads only between the stack pointer and `end`. */
static inline __attribute__((always_inline)) void
rc_unwind_step(struct rc_unwind_cursor *cursor, struct rc_rule rule, __u64 end,
	       __u64 (*read_word)(void *context, __u64 address), void *context)
{
	if (rc_frame_has_slot(cursor, end, rule.frame_slot))
		cursor->frame_pointer =
			RC_ADDRESS_OF(read_word(context, end - 8ULL * rule.frame_slot));
	cursor->address = RC_RETURN_ADDRESS(read_word(context, end - 8ULL * RC_RETURN_SLOT(rule)));
	cursor->stack_pointer = end;
}

/*
 * The same for RC_RULE_LINKED, which holds only in the innermost frame. The cursor's address must
 * be the link register's.
 */
static inline __attribute__((always_inline)) void
rc_unwind_linked(struct rc_unwind_cursor *cursor, struct rc_rule rule,
		 __u64 (*read_word)(void *context, __u64 address), void *context)
{
	__u64 end = cursor->stack_pointer + rule.end_offset;

	if (rc_frame_has_slot(cursor, end, rule.frame_slot))
		cursor->frame_pointer = read_word(context, end - 8ULL * rule.frame_slot);
	cursor->frame_pointer = RC_ADDRESS_OF(cursor->frame_pointer);
	cursor->address = RC_RETURN_ADDRESS(cursor->address);
	cursor->stack_pointer = end;
}
