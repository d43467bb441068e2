/* Before Linux 5.18, arm64 has one atomic instruction for BPF: an add that returns nothing. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/*
 * A uprobe can be preempted, so even a counter that belongs to one CPU needs it. For any stronger
 * order, newer compilers choose the instruction that fetches.
 */
#define ADD(counter, amount) ((void)__atomic_fetch_add(&(counter), amount, __ATOMIC_RELAXED))

static __always_inline void unlock(volatile __u32 *lock)
{
	__asm__ volatile("" ::: "memory");
	ADD(*lock, -1);
}

/* At most one caller holds the lock. Two that come at the same moment may both fail. */
static __always_inline int try_lock(volatile __u32 *lock)
{
	if (*lock)
		return 0;
	ADD(*lock, 1);
	if (*lock == 1)
		return 1;
	unlock(lock);
	return 0;
}
