/*
 * Preloaded into rcprobe, it answers as a kernel before 6.0 does: no multi-uprobe links, no
 * sleepable uprobes and no tracking of writes; on arm64, no atomic instruction but the add; and
 * less room on the stack. Where that kernel would raise a warning, it aborts. Everything else
 * reaches the real kernel.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ATTACH_UPROBE_MULTI 48
#define STACK_BYTES 512

static bool allocates(int map)
{
	struct bpf_map_info info = { 0 };
	union bpf_attr request = { .info = { map, sizeof(info), (unsigned long)&info } };

	return !syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &request, sizeof(request.info)) &&
	       (info.type == BPF_MAP_TYPE_HASH || info.type == BPF_MAP_TYPE_PERCPU_HASH) &&
	       (info.map_flags & BPF_F_NO_PREALLOC);
}

static bool is_call(const struct bpf_insn *at)
{
	return at->code == (BPF_JMP | BPF_CALL) && at->src_reg == BPF_PSEUDO_CALL;
}

/* A function ends where the next that is called begins. Its frame is rounded up to 32 bytes. */
static int stack_taken(const struct bpf_insn *code, const struct bpf_insn *end,
		       const struct bpf_insn *function)
{
	const struct bpf_insn *next = end;
	int own = 1;
	int callees = 0;

	for (const struct bpf_insn *at = code; at < end; at++)
		if (is_call(at) && at + 1 + at->imm > function)
			next = MIN(next, at + 1 + at->imm);
	for (const struct bpf_insn *at = function; at < next; at++) {
		if (is_call(at))
			callees = MAX(callees, stack_taken(code, end, at + 1 + at->imm));
		else if (at->code == (BPF_ALU64 | BPF_MOV | BPF_X) && at->src_reg == BPF_REG_10)
			own = MAX(own, -at[1].imm);
		else if (at->dst_reg == BPF_REG_10)
			own = MAX(own, -at->off);
	}
	return roundup(own, 32) + callees;
}

/* The maps come first: Linux 6.0 warns of them even in a sleepable program, which it then refuses.
 */
static bool refuses(const union bpf_attr *load)
{
	const struct bpf_insn *code = (const struct bpf_insn *)load->insns;

	for (const struct bpf_insn *at = code; at < code + load->insn_cnt; at++) {
		if (at->code != (BPF_LD | BPF_DW) || at->src_reg != BPF_PSEUDO_MAP_FD ||
		    !allocates(at->imm))
			continue;
		if (load->prog_type == BPF_PROG_TYPE_PERF_EVENT)
			return true;
		fprintf(stderr, "kernel warning: %s has a map that allocates\n", load->prog_name);
		abort();
	}
	return (load->prog_flags & BPF_F_SLEEPABLE) ||
	       stack_taken(code, code + load->insn_cnt, code) > STACK_BYTES;
}

/* The kernel compiles only what its verifier has not removed as dead. */
static bool has_other_atomics(int program)
{
	static struct bpf_insn code[1 << 18];
	struct bpf_prog_info info = { .xlated_prog_len = sizeof(code),
				      .xlated_prog_insns = (unsigned long)code };
	union bpf_attr request = { .info = { program, sizeof(info), (unsigned long)&info } };

	if (syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &request, sizeof(request.info)) ||
	    info.xlated_prog_len > sizeof(code))
		abort();
	for (const struct bpf_insn *at = code; at < code + info.xlated_prog_len / sizeof(*at); at++)
		if (BPF_CLASS(at->code) == BPF_STX && BPF_MODE(at->code) == BPF_ATOMIC &&
		    at->imm != BPF_ADD)
			return true;
	return false;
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

	if (number == SYS_userfaultfd ||
	    (command == BPF_LINK_CREATE &&
	     attributes->link_create.attach_type == ATTACH_UPROBE_MULTI) ||
	    (command == BPF_PROG_LOAD && refuses(attributes))) {
		errno = EINVAL;
		return -1;
	}

	long result = real(number, words[0], words[1], words[2], words[3], words[4], words[5]);

	if (command == BPF_PROG_LOAD && result >= 0 && has_other_atomics((int)result)) {
		close((int)result);
		errno = EINVAL;
		return -1;
	}
	return result;
}
