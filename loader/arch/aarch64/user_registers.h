/* See x86_64/user_registers.h. */
#pragma once

#include <elf.h>
#include <signal.h>
#include <sys/user.h>

#include "target/blocking.h"
#include "target/regset.h"

#define RC_PROGRAM_COUNTER(registers) ((registers).pc)
#define RC_STACK_POINTER(registers) ((registers).sp)
#define RC_CALL_RESULT(registers) ((registers).regs[0])
#define RC_STATUS_REGISTER(registers) ((registers).pstate)
#define RC_SYSCALL_BYTES 4
#define RC_STACK_ALIGNMENT 16UL
#define A64_SVC 0xd4000001
#define A64_CALL_NUMBER 8

/* The restart stub is in no file and no snapshot. A thread in it is known by this register. */
#define A64_STUB_REGISTER 17
#define A64_STUB_MARK(stack_pointer) (~(stack_pointer))

/* PSTATE.BTYPE: after an indirect branch, the next instruction must be a landing pad. */
#define RC_BRANCH_STATE 0xc00ULL

struct rc_signal_row {
	uint64_t stack_pointer;
	uint64_t program_counter;
	uint64_t status;
	uint64_t padding;
	struct _aarch64_ctx first_record;
};

static inline bool rc_is_signal_row(const struct rc_signal_row *row)
{
	return row->first_record.magic == FPSIMD_MAGIC &&
	       row->first_record.size == sizeof(struct fpsimd_context);
}

static inline uint64_t rc_thread_pointer(pid_t thread, const struct user_regs_struct *registers
					 __attribute__((unused)))
{
	uint64_t pointer = 0;

	rc_regset_get(thread, NT_ARM_TLS, &pointer, sizeof(pointer));
	return pointer;
}

static inline bool a64_has_call_at(pid_t thread, uint64_t address)
{
	uint32_t instruction;

	return rc_thread_read(thread, address, &instruction, sizeof(instruction)) &&
	       instruction == A64_SVC;
}

/* Whether the CPU checks the thread's returns against a guarded control stack. */
static inline bool a64_has_control_stack(pid_t thread)
{
	const long set = 0x410; /* NT_ARM_GCS, since Linux 6.13 */
	uint64_t enabled = 0;

	return rc_regset_get(thread, set, &enabled, sizeof(enabled)) && (enabled & 1);
}
