/* The system call that a stopped thread is leaving. arch/CPU/stopped_call.c implements it. */
#pragma once

#include "target/restart_stub.h"
#include "target/sleep.h"

struct rc_stopped_call {
	pid_t thread;
	struct user_regs_struct registers; /* the program counter is after the call */
	struct rc_syscall call;
	long result; /* may be a restart code */
	bool lacks_first_argument;
};

/* False if the thread is in no call. Even then, it sets the registers at the stub's entry. */
bool rc_stopped_call_read(pid_t thread, struct rc_stopped_call *stopped);
/* Finds the first argument, if that is lacking and can be known. */
bool rc_stopped_call_complete(struct rc_stopped_call *stopped, const struct rc_sleep *sleep);
/* For a call whose first argument is known: whether a handler has ended it, and has returned. */
bool rc_stopped_call_follows_handler(const struct rc_stopped_call *stopped, uint64_t argument);
/* False for a 32-bit call, which has other numbers. */
bool rc_stopped_call_is_native(const struct rc_stopped_call *stopped);

/* Gives the thread these registers and this result. */
void rc_stopped_call_write(const struct rc_stopped_call *stopped);
/* Whether the kernel then lets a handler end a call that has a restart code. */
extern const bool rc_kernel_takes_restart_codes;

bool rc_stopped_call_can_enter_stub(const struct rc_stopped_call *stopped);
/* The frame has been written at `address`. */
void rc_stopped_call_enter_stub(const struct rc_stopped_call *stopped, uint64_t entry,
				uint64_t address, const struct restart_frame *frame);
/* Sets the members, but for the result, to those of the program's own call. */
void rc_stopped_call_leave_stub(struct rc_stopped_call *stopped, const struct restart_frame *frame);
