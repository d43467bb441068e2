/* What the probes need to know of the CPU, beyond libbpf's PT_REGS macros. */
#pragma once

#include <asm/ptrace.h>
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "cpu.bpf.h"
#include "unwind.h"

#define IF_CHOSEN(name, place) (all->name & -(bit >> (place)&1))

/* By its number in instruction encodings. The verifier allows no index into a context. */
static __always_inline __u64 register_value(const void *registers, __u64 number)
{
	const saved_registers *all = registers;
	__u64 bit = 1ULL << (number & 15);

	__asm__ volatile("" : "+r"(bit)); /* or the compiler would make an index again */
	return CHOSEN_REGISTER;
}
