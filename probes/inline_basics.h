/* What all code that runs inside a target starts from. */
#pragma once

#include "cpu_counter.h"
#include "inline.h"

#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE static __attribute__((noinline, unused))

#define LOG_BITS 20
#define LN_2 726817 /* with that many bits after the point */

INLINE __u64 load(__u64 address)
{
	return *(const volatile __u64 *)address;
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
