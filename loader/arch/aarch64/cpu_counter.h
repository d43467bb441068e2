/* See x86_64/cpu_counter.h. Nothing here needs more than Armv8.0. */
#pragma once

#include <asm/unistd.h>
#include <linux/errno.h>
#include <linux/futex.h>
#include <linux/types.h>

/* A signal between the exclusive load and its store makes the store fail, and it is tried again. */
static inline __attribute__((always_inline)) void add_private(__u64 *counter, __u64 amount)
{
	__atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

static inline __attribute__((always_inline)) __u64 thread_pointer(void)
{
	__u64 pointer;

	__asm__("mrs %0, tpidr_el0" : "=r"(pointer));
	return pointer;
}

/* Without the barrier, the counter could be read before the instructions that precede it. */
static inline __attribute__((always_inline)) __u64 ticks(void)
{
	__u64 count;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count)::"memory");
	return count;
}

static inline __attribute__((always_inline)) __u64 ticks_a_second(void)
{
	__u64 rate;

	__asm__("mrs %0, cntfrq_el0" : "=r"(rate));
	return rate;
}

static inline __attribute__((always_inline)) void relax(void)
{
	__asm__ volatile("yield" ::: "memory");
}

static inline __attribute__((always_inline)) int can_read(__u64 address)
{
	const __u64 no_time[2] = { 0, 0 };
	register long result __asm__("x0") = (long)address;
	register long operation __asm__("x1") = FUTEX_WAIT_PRIVATE;
	register long value __asm__("x2") = 0xa5c3e187U;
	register const __u64 *timeout __asm__("x3") = no_time;
	register long number __asm__("x8") = __NR_futex;

	__asm__ volatile("svc #0"
			 : "+r"(result)
			 : "r"(operation), "r"(value), "r"(timeout), "r"(number)
			 : "memory");
	return result == -EAGAIN;
}
