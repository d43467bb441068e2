/* The parts of ptrace's registers, and of a signal frame, that portable code uses. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

#define RC_PROGRAM_COUNTER(registers) ((registers).rip)
#define RC_STACK_POINTER(registers) ((registers).rsp)
#define RC_CALL_RESULT(registers) ((registers).rax)
#define RC_STATUS_REGISTER(registers) ((registers).eflags)
#define RC_SYSCALL_BYTES 2
#define RC_STACK_ALIGNMENT 8UL
#define USER_CODE_SEGMENT 0x33

/* The bits of the status register that must be cleared when a thread is moved. */
#define RC_BRANCH_STATE 0ULL

/* Words that lie in a row in every signal frame. */
struct rc_signal_row {
	uint64_t stack_pointer;
	uint64_t program_counter;
	uint64_t status;
	uint64_t segments;
};

static inline bool rc_is_signal_row(const struct rc_signal_row *row)
{
	return (row->segments & 0xffffffffffff) == USER_CODE_SEGMENT && !(row->status >> 22) &&
	       (row->status & 0x202) == 0x202;
}

static inline uint64_t rc_thread_pointer(pid_t thread __attribute__((unused)),
					 const struct user_regs_struct *registers)
{
	return registers->fs_base;
}
