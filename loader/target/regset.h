/* The registers of a ptrace-stopped thread. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

/* `set` is an NT_ number. It reads as much of that as fits. */
static inline bool rc_regset_get(pid_t thread, long set, void *bytes, size_t size)
{
	return !ptrace(PTRACE_GETREGSET, thread, set, &(struct iovec){ bytes, size });
}

static inline bool rc_registers_get(pid_t thread, struct user_regs_struct *registers)
{
	return rc_regset_get(thread, NT_PRSTATUS, registers, sizeof(*registers));
}

static inline bool rc_registers_set(pid_t thread, const struct user_regs_struct *registers)
{
	return !ptrace(PTRACE_SETREGSET, thread, (long)NT_PRSTATUS,
		       &(struct iovec){ (void *)registers, sizeof(*registers) });
}
