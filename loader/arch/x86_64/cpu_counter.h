/* The instructions that probes/inline_counter.c cannot write in C. */
#pragma once

#include <linux/types.h>

/* One instruction, so that a signal handler that retains cannot come between read and write. */
static inline __attribute__((always_inline)) void add_private(__u64 *counter, __u64 amount)
{
	__asm__ volatile("addq %1, %0" : "+m"(*counter) : "r"(amount) : "cc");
}

static inline __attribute__((always_inline)) __u64 thread_pointer(void)
{
	__u64 pointer;

	__asm__("movq %%fs:0, %0" : "=r"(pointer));
	return pointer;
}
