/* What all code that runs inside a target starts from. */
#pragma once

#include "cpu.h"
#include "cpu_thread.h"
#include "inline.h"

#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE static __attribute__((noinline, unused))

#define LOG_BITS 20
#define LN_2 726817 /* with that many bits after the point */

/* A compiler may call these two for any struct. Volatile bytes keep them from calling themselves.
 */
static __attribute__((used)) void *memcpy(void *to, const void *from, unsigned long size)
{
	while (size--)
		((volatile char *)to)[size] = ((const char *)from)[size];
	return to;
}

static __attribute__((used)) void *memset(void *to, int byte, unsigned long size)
{
	while (size--)
		((volatile char *)to)[size] = (char)byte;
	return to;
}

INLINE __u64 load(__u64 address)
{
	return *(const volatile __u64 *)address;
}

INLINE __u64 load_stack(void *context __attribute__((unused)), __u64 address)
{
	return load(address);
}

/* The loader may fill in the rest of the block, and then open it, while this thread runs. */
INLINE int is_open(const volatile struct rc_inline_control *control)
{
	return __atomic_load_n(&control->open, __ATOMIC_ACQUIRE) != 0;
}

/* In the frame of the patched function's caller. */
INLINE struct rc_unwind_cursor first_cursor(const struct rc_inline_probe *probe,
					    const struct rc_inline_frame *frame,
					    __u64 frame_pointer)
{
	__u64 stack = probe->from_frame ? frame_pointer : (__u64)frame + RC_FRAME_BYTES;

	if (HAS_LINK_REGISTER) {
		struct rc_unwind_cursor cursor = { stack, RC_ADDRESS_OF(frame_pointer),
						   without_signature(frame->link) };
		struct rc_rule rule = probe->rule;
		__u64 end = rc_frame_end(&cursor, rule);

		if (end)
			rc_unwind_step(&cursor, rule, end, load_stack, 0);
		else
			rc_unwind_linked(&cursor, rule, load_stack, 0);
		return cursor;
	}
	if (probe->frame_slot)
		frame_pointer = load(stack + 8 * (probe->frame_slot - 1));
	stack += 8 * (probe->return_slot + 1);
	return (struct rc_unwind_cursor){ stack, frame_pointer, load(stack - 8) };
}

/* SplitMix64's mixer. Seeds need only differ. */
INLINE __u64 random_word(__u64 seed)
{
	__u64 word = seed * RC_INLINE_HASH;

	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
	word = (word ^ word >> 27) * 0x94d049bb133111eb;
	return word ^ word >> 31;
}

/* From a random word: exponentially distributed, and rounded down. */
OUT_OF_LINE __u64 random_gap(__u64 word, __u64 mean)
{
	__u64 zeros = __builtin_clzll(word | 1);
	__u64 mantissa = (word | 1) << zeros >> 32;
	__u64 fraction = 0;

	/* Each squaring yields a bit of the logarithm. */
	for (int bit = 0; bit < LOG_BITS; bit++) {
		mantissa = mantissa * mantissa >> 31;
		fraction = fraction << 1 | mantissa >> 32;
		mantissa >>= mantissa >> 32;
	}

	__u64 logarithm = (((zeros + 1) << LOG_BITS) - fraction) * LN_2 >> LOG_BITS;

	return (unsigned __int128)logarithm * mean >> LOG_BITS;
}
