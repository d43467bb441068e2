#include "target/seccomp.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ptrace.h>

#include "base/alloc.h"
#include "target/arch.h"
#include "target/process.h"

/* Knows the instructions that filters are made of in practice, and refuses for any other. */
static bool run_filter(const struct sock_filter *code, long length, const struct seccomp_data *data)
{
	uint32_t memory[BPF_MEMWORDS] = { 0 };
	uint32_t value = 0;

	for (long at = 0; at < length; at++) {
		const struct sock_filter *step = &code[at];

		switch (step->code) {
		case BPF_LD | BPF_W | BPF_ABS:
			memcpy(&value, (const char *)data + step->k, sizeof(value));
			break;
		case BPF_LD | BPF_MEM:
			value = memory[step->k];
			break;
		case BPF_ST:
			memory[step->k] = value;
			break;
		case BPF_ALU | BPF_AND:
			value &= step->k;
			break;
		case BPF_JMP | BPF_JA:
			at += step->k;
			break;
		case BPF_JMP | BPF_JEQ:
			at += value == step->k ? step->jt : step->jf;
			break;
		case BPF_JMP | BPF_JGT:
			at += value > step->k ? step->jt : step->jf;
			break;
		case BPF_JMP | BPF_JGE:
			at += value >= step->k ? step->jt : step->jf;
			break;
		case BPF_JMP | BPF_JSET:
			at += value & step->k ? step->jt : step->jf;
			break;
		default:
			return step->code == BPF_RET &&
			       (step->k & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ALLOW;
		}
	}
	return false;
}

/* A filtered process cannot read filters. But a command in our container has just ours. */
static bool has_only_our_filters(const struct rc_process_status *theirs)
{
	struct rc_process_status ancestor = *theirs;

	while (ancestor.pid != getpid())
		if (!ancestor.parent || !rc_process_status(ancestor.parent, &ancestor))
			return false;
	return ancestor.seccomp_filters == theirs->seccomp_filters;
}

bool rc_seccomp_allows(pid_t thread, const struct rc_syscall *call, uint64_t program_counter)
{
	struct seccomp_data data = {
		.nr = (int)call->number,
		.arch = rc_arch_elf_machine | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE,
		.instruction_pointer = program_counter,
	};
	struct rc_process_status theirs;

	if (!rc_process_status(thread, &theirs))
		return false;
	if (theirs.seccomp != SECCOMP_MODE_FILTER)
		return !theirs.seccomp;

	/* The kernel has checked the code's offsets. */
	RC_AUTO_FREE struct sock_filter *code = rc_calloc(BPF_MAXINSNS, sizeof(*code));

	memcpy(data.args, call->arguments, sizeof(data.args));
	for (long i = 0; i < theirs.seccomp_filters; i++) {
		long length = ptrace(PTRACE_SECCOMP_GET_FILTER, thread, i, code);

		if (length < 0)
			return has_only_our_filters(&theirs);
		if (!run_filter(code, length, &data))
			return false;
	}
	return true;
}
