/* What the probes need to know of the CPU, beyond libbpf's PT_REGS macros. */
#pragma once

#include <asm/ptrace.h>
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "unwind.h"

#define IF_CHOSEN(name, place) (all->name & -(bit >> (place)&1))

#ifdef __aarch64__

typedef struct user_pt_regs saved_registers;

#define HAS_LINK_REGISTER 1
#define HAS_SWAPPED(all) 0
#define ASYNC_CONTEXT(all) (((const saved_registers *)(all))->regs[22])
/* Pointer authentication signs it in the high bits. */
#define RETURN_ADDRESS(word) RC_ADDRESS_OF(word)
#define CHOSEN_REGISTER                                                                            \
	(IF_CHOSEN(regs[0], 0) | IF_CHOSEN(regs[1], 1) | IF_CHOSEN(regs[2], 2) |                   \
	 IF_CHOSEN(regs[3], 3))

#else

typedef struct pt_regs saved_registers;

#define HAS_LINK_REGISTER 0
/* Just after a compare-and-swap: the zero flag. The old word is where a result would be. */
#define HAS_SWAPPED(all) ((all)->eflags & 0x40)
#define ASYNC_CONTEXT(all) ((all)->r14)
#define RETURN_ADDRESS(word) (word)
#define CHOSEN_REGISTER                                                                            \
	(IF_CHOSEN(rax, 0) | IF_CHOSEN(rcx, 1) | IF_CHOSEN(rdx, 2) | IF_CHOSEN(rbx, 3) |           \
	 IF_CHOSEN(rbp, 5) | IF_CHOSEN(rsi, 6) | IF_CHOSEN(rdi, 7) | IF_CHOSEN(r8, 8) |            \
	 IF_CHOSEN(r9, 9) | IF_CHOSEN(r10, 10) | IF_CHOSEN(r11, 11) | IF_CHOSEN(r12, 12) |         \
	 IF_CHOSEN(r13, 13) | IF_CHOSEN(r14, 14) | IF_CHOSEN(r15, 15))

#endif

/* By its number in instruction encodings. The verifier allows no index into a context. */
static __always_inline __u64 register_value(const void *registers, __u64 number)
{
	const saved_registers *all = registers;
	__u64 bit = 1ULL << (number & 15);

	__asm__ volatile("" : "+r"(bit)); /* or the compiler would make an index again */
	return CHOSEN_REGISTER;
}
