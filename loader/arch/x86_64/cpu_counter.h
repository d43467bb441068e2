/* The instructions that probes/inline_counter.c cannot write in C. */
#pragma once

#include <asm/unistd.h>
#include <linux/errno.h>
#include <linux/futex.h>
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

/* A clock that needs no system call. The loader converts it. */
static inline __attribute__((always_inline)) __u64 ticks(void)
{
	return __builtin_ia32_rdtsc();
}

/* Roughly. */
static inline __attribute__((always_inline)) __u64 ticks_a_second(void)
{
	return 1ULL << 32;
}

static inline __attribute__((always_inline)) void relax(void)
{
	__asm__ volatile("pause" ::: "memory");
}

/*
 * Asks the kernel, with the one call that no seccomp filter of a threaded program can forbid: the
 * wait of its own locks. That compares the word first, and no aligned pointer equals this value.
 */
static inline __attribute__((always_inline)) int can_read(__u64 address)
{
	const __u64 no_time[2] = { 0, 0 };
	register const __u64 *timeout __asm__("r10") = no_time;
	long result = __NR_futex;

	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"(address), "S"(FUTEX_WAIT_PRIVATE), "d"(0xa5c3e187U), "r"(timeout)
			 : "rcx", "r11", "memory");
	return result == -EAGAIN;
}
