/* See x86_64/cpu_thread.h. Here the descriptor ends at the thread pointer, and its size varies. */
#pragma once

#include "cpu_counter.h"

#define ADDRESS_BITS 48
#define TAG_BITS (0xfULL << 56)
#define TAG_CHECK_CAPABILITY (1 << 18) /* HWCAP2_MTE */
#define HAS_DATA_ABOVE_THREAD_POINTER 1

#define LARGEST_DESCRIPTOR_BYTES 4096
/* musl's starts with its own address. */
#define MUSL_DESCRIPTOR_BYTES 200
#define MUSL_THREAD_ID 32
/*
 * glibc's has the id, two links of its list of robust mutexes, and then the distance from a mutex's
 * link to its futex. The kernel reads that, and the layout of a mutex fixes it.
 */
#define GLIBC_FUTEX_OFFSET (-32ULL)
#define GLIBC_WORDS_FROM_ID 3

/* From the thread's id up to the thread pointer, in bytes. 0 for another C library. */
static __attribute__((noinline, unused)) __u64 search_for_thread_id(void)
{
	const __u64 lowest_link = 65536;

	for (__u64 distance = 8; distance < LARGEST_DESCRIPTOR_BYTES; distance += 8) {
		__u64 address = thread_pointer() - distance;
		const volatile __u64 *words = (const volatile __u64 *)address;

		if ((distance == 8 || address % 4096 == 4096 - 8) && !can_read(address))
			return 0;
		if (distance == MUSL_DESCRIPTOR_BYTES && words[0] == address)
			return distance - MUSL_THREAD_ID;
		if (distance > 8 * GLIBC_WORDS_FROM_ID &&
		    words[GLIBC_WORDS_FROM_ID] == GLIBC_FUTEX_OFFSET && words[1] >= lowest_link &&
		    words[2] >= lowest_link)
			return distance;
	}
	return 0;
}

/* It starts at the id. Both libraries describe the thread's stack after that. */
static inline __attribute__((always_inline)) void find_descriptor(__u64 *known, __u64 *start,
								  __u64 *end)
{
	__u64 distance = __atomic_load_n(known, __ATOMIC_RELAXED);

	if (!distance && (distance = search_for_thread_id()))
		__atomic_store_n(known, distance, __ATOMIC_RELAXED);
	*end = thread_pointer();
	*start = *end - distance % LARGEST_DESCRIPTOR_BYTES;
}

static inline __attribute__((always_inline)) __u32 thread_id(__u64 *known)
{
	__u64 start, end;

	find_descriptor(known, &start, &end);
	return start < end ? *(const volatile __u32 *)start : 0;
}

/*
 * A signature takes all the bits that the kernel's addresses leave, which no constant can know.
 * XPACLRI is a hint, and so does nothing on a CPU without pointer authentication.
 */
static inline __attribute__((always_inline)) __u64 without_signature(__u64 return_address)
{
	register __u64 link __asm__("x30") = return_address;

	__asm__("hint 7" : "+r"(link));
	return link;
}

/* PSTATE.TCO, by its number, which older assemblers know too. Signal handlers start with it clear.
 */
static inline __attribute__((always_inline)) __u64 set_tag_checks(__u64 setting)
{
	__u64 before;

	__asm__ volatile("mrs %0, s3_3_c4_c2_7; msr s3_3_c4_c2_7, %1"
			 : "=&r"(before)
			 : "r"(setting)
			 : "memory");
	return before;
}

#define NO_TAG_CHECKS (1 << 25)
