/* What code inside a target knows of its thread's descriptor, and of addresses. */
#pragma once

#include "cpu_counter.h"

/* Of an address that the kernel hands out unasked. */
#define ADDRESS_BITS 47
/* Where an allocator may tag a pointer, and the bit of AT_HWCAP2 if the CPU can check that. */
#define TAG_BITS 0ULL
#define TAG_CHECK_CAPABILITY 0
/* Whether thread-local data, of any size, lies between the thread pointer and its block's end. */
#define HAS_DATA_ABOVE_THREAD_POINTER 0

#define GLIBC_THREAD_ID 0x2d0
#define MUSL_THREAD_ID 0x30

/* The part of the descriptor that can be read. `known` is a word for what all threads share. */
static inline __attribute__((always_inline)) void
find_descriptor(__u64 *known __attribute__((unused)), __u64 *start, __u64 *end)
{
	*start = thread_pointer();
	*end = (*start | 4095) + 1;
}

/*
 * In the thread's own PID namespace. The third word of glibc's descriptor points to the descriptor.
 * So does musl's while there is one thread, but then its fourth does too.
 */
static inline __attribute__((always_inline)) __u32 thread_id(__u64 *known __attribute__((unused)))
{
	const volatile __u64 *words = (const volatile __u64 *)thread_pointer();
	int glibc = words[2] == words[0] && words[3] != words[0];

	return words[(glibc ? GLIBC_THREAD_ID : MUSL_THREAD_ID) / 8];
}

static inline __attribute__((always_inline)) __u64 without_signature(__u64 return_address)
{
	return return_address;
}

/* For the running thread, on a CPU that has them. Returns the setting that it replaces. */
static inline __attribute__((always_inline)) __u64 set_tag_checks(__u64 setting)
{
	return setting;
}

#define NO_TAG_CHECKS 0
