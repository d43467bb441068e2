/* The registers of arm64, for probes/registers.bpf.h. */
#pragma once

#include <asm/ptrace.h>

typedef struct user_pt_regs saved_registers;

/* See struct rc_swap_result. */
#define HAS_SWAPPED(all, swap, found)                                                              \
	((swap)->has_status ? !(__u32)register_value(all, (swap)->proof)                           \
			    : (found) + 1 == register_value(all, (swap)->proof))
#define ASYNC_CONTEXT(all) (((const saved_registers *)(all))->regs[22])
#define FOR_EACH_REGISTER(take) _Pragma("unroll") for (int i = 0; i < 31; i++) take(regs[i], i)
