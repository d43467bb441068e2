/* Preloaded into rcprobe, it puts a program that the verifier refuses in place of each probe's. */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Shorter programs are the libraries' tests of the kernel. */
#define SHORTEST_PROBE 16

long syscall(long number, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
	static const struct bpf_insn reads_nothing[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X, .src_reg = BPF_REG_9 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long words[6];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);

	union bpf_attr *attributes = (union bpf_attr *)words[1];

	if (number == SYS_bpf && (int)words[0] == BPF_PROG_LOAD &&
	    attributes->insn_cnt >= SHORTEST_PROBE) {
		attributes->insns = (uintptr_t)reads_nothing;
		attributes->insn_cnt = 2;
		attributes->func_info_cnt = attributes->line_info_cnt = 0;
	}
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
