/* What the probes need to know of the CPU, beyond libbpf's PT_REGS macros. */
#pragma once

#include <asm/ptrace.h>
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "cpu.bpf.h"
#include "unwind.h"

/* The barrier keeps the compiler from making an index again, or filling the stack with terms. */
#define TAKE_IF_CHOSEN(name, place)                                                                \
	({                                                                                         \
		__asm__ volatile("" : "+r"(bit), "+r"(value));                                     \
		value |= all->name & -(bit >> (place)&1);                                          \
	})

/* By its number in instruction encodings. The verifier allows no index into a context. */
static __always_inline __u64 register_value(const void *registers, __u64 number)
{
	const volatile saved_registers *all = registers;
	__u64 bit = 1ULL << (number & 31);
	__u64 value = 0;

	FOR_EACH_REGISTER(TAKE_IF_CHOSEN);
	return value;
}
