/*
 * Preloaded into rcprobe, it answers as a kernel before 6.0 does: no multi-uprobe links and no
 * sleepable uprobes; on arm64, no atomic instruction but the add. Where that kernel would raise a
 * warning, it aborts. Everything else reaches the real kernel.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ATTACH_UPROBE_MULTI 48

static bool allocates(int map)
{
	struct bpf_map_info info = { 0 };
	union bpf_attr request = { .info = { map, sizeof(info), (unsigned long)&info } };

	return !syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &request, sizeof(request.info)) &&
	       (info.type == BPF_MAP_TYPE_HASH || info.type == BPF_MAP_TYPE_PERCPU_HASH) &&
	       (info.map_flags & BPF_F_NO_PREALLOC);
}

/* The maps come first: Linux 6.0 warns of them even in a sleepable program, which it then refuses.
 */
static bool refuses(const union bpf_attr *load)
{
	const struct bpf_insn *code = (const struct bpf_insn *)load->insns;

	for (const struct bpf_insn *at = code; at < code + load->insn_cnt; at++) {
		if (BPF_CLASS(at->code) == BPF_STX && BPF_MODE(at->code) == BPF_ATOMIC &&
		    at->imm != BPF_ADD)
			return true;
		if (at->code != (BPF_LD | BPF_DW | BPF_IMM) || at->src_reg != BPF_PSEUDO_MAP_FD ||
		    !allocates(at->imm))
			continue;
		if (load->prog_type == BPF_PROG_TYPE_PERF_EVENT)
			return true;
		fprintf(stderr, "kernel warning: %s has a map that allocates\n", load->prog_name);
		abort();
	}
	return load->prog_flags & BPF_F_SLEEPABLE;
}

long syscall(long number, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long words[6];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);

	const union bpf_attr *attributes = (const union bpf_attr *)words[1];
	int command = number == SYS_bpf ? (int)words[0] : -1;

	if ((command == BPF_LINK_CREATE &&
	     attributes->link_create.attach_type == ATTACH_UPROBE_MULTI) ||
	    (command == BPF_PROG_LOAD && refuses(attributes))) {
		errno = EINVAL;
		return -1;
	}
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
