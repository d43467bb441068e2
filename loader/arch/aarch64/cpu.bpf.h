/* The registers of arm64, for probes/registers.bpf.h. */
#pragma once

#include <asm/ptrace.h>

typedef struct user_pt_regs saved_registers;

#define words_without_frame(code) 0
#define HAS_SWAPPED(all) 0
#define ASYNC_CONTEXT(all) (((const saved_registers *)(all))->regs[22])
#define CHOSEN_REGISTER                                                                            \
	(IF_CHOSEN(regs[0], 0) | IF_CHOSEN(regs[1], 1) | IF_CHOSEN(regs[2], 2) |                   \
	 IF_CHOSEN(regs[3], 3))
