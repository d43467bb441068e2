/*
 * The code from which a stopped thread runs our system calls. It goes on to restore the thread's
 * registers and signal mask, so the thread recovers if we die. arch/CPU/trampoline.c implements it.
 */
#pragma once

#include <sys/user.h>

#include "base/error.h"
#include "cpu.h"
#include "target/blocking.h"

/* Its last bytes are the caller's. */
#define RC_TRAMPOLINE_TEXT_BYTES 32

struct rc_trampoline {
	uint64_t address;
	/* What the thread is to get back. */
	struct user_regs_struct registers;
	uint64_t signal_mask;
	/* For a CPU whose registers cannot hold these. */
	long restart_code;     /* of the call that the thread was in, or 0 */
	uint64_t signal_frame; /* that it returns through, or 0 */
};

/* Each falls through to the next. */
enum rc_trampoline_entry {
	RC_OPEN_AND_CLOSE, /* makes a call that opens a file, and sets up the next to close that */
	RC_MAKE_CALL,
	RC_RECOVER,
};

/* The calls that a thread may make to recover. */
extern const struct rc_syscall rc_trampoline_calls[];
extern const size_t rc_trampoline_call_count;

/* Reads the registers of a thread that rc_thread_run_to_trap has stopped. It may run it again. */
bool rc_trampoline_save(struct rc_trampoline *trampoline, pid_t thread);

/* Whether code at `address` can jump to where the thread was. If not, it needs some stack. */
bool rc_trampoline_reaches(const struct rc_trampoline *trampoline, uint64_t address);

RC_MUST_CHECK struct rc_error *rc_trampoline_build(struct rc_trampoline *trampoline, pid_t thread,
						   int memory_fd,
						   uint8_t code[RC_TRAMPOLINE_BYTES]);

/* The registers with which the thread enters it. */
struct user_regs_struct rc_trampoline_enter(const struct rc_trampoline *trampoline,
					    enum rc_trampoline_entry entry,
					    const struct rc_syscall *call);

/* Gives back to the thread whatever is not in its general registers or its signal mask. */
void rc_trampoline_restore(const struct rc_trampoline *trampoline, pid_t thread);
