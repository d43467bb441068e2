/* The registers of x86-64, for probes/registers.bpf.h. */
#pragma once

#include <asm/ptrace.h>

typedef struct pt_regs saved_registers;

/*
 * In a function that keeps a frame pointer: how many words are on the stack, if the instruction is
 * one of the few at which that is not set up; else 0. `code` starts one byte before it.
 */
static inline __attribute__((always_inline)) int words_without_frame(const unsigned char code[5])
{
	int jumps = code[1] == 0xe9 || code[1] == 0xeb || code[1] == 0xff;

	/* push %rbp; ret; endbr64; a jump through the GOT, or after pop %rbp */
	if (code[1] == 0x55 || code[1] == 0xc3 ||
	    (code[1] == 0xf3 && code[2] == 0x0f && code[3] == 0x1e) ||
	    (code[1] == 0xff && code[2] == 0x25) || (code[0] == 0x5d && jumps))
		return 1;
	/* mov %rsp,%rbp */
	return code[1] == 0x48 && code[2] == 0x89 && code[3] == 0xe5 ? 2 : 0;
}

/* Just after a compare-and-swap: the zero flag. */
#define HAS_SWAPPED(all, swap, old) ((all)->eflags & 0x40)
#define ASYNC_CONTEXT(all) ((all)->r14)
#define FOR_EACH_REGISTER(take)                                                                    \
	(take(rax, 0), take(rcx, 1), take(rdx, 2), take(rbx, 3), take(rbp, 5), take(rsi, 6),       \
	 take(rdi, 7), take(r8, 8), take(r9, 9), take(r10, 10), take(r11, 11), take(r12, 12),      \
	 take(r13, 13), take(r14, 14), take(r15, 15))
