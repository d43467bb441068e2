/* The registers of x86-64, for probes/registers.bpf.h. */
#pragma once

#include <asm/ptrace.h>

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
