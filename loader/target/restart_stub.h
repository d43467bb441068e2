/*
 * The stub in which a thread finishes an interrupted call. It lies in the padding at the end of a
 * page of the target's code, is never removed, and takes its state from a frame on the stack.
 */
#pragma once

#include <linux/io_uring.h>
#include <poll.h>
#include <sys/socket.h>
#include <time.h>

#include "cpu.h"
#include "target/blocking.h"
#include "user_registers.h"

/* The stack pointer points to it, and the red zone of the interrupted code follows it. */
struct restart_frame {
	uint64_t flags;
	uint64_t return_address;
	struct rc_syscall original;
	struct rc_syscall call;
	uint64_t done;	      /* added to the result */
	uint64_t done_before; /* the stub began */
	/* If not 0, where the call's buffer and length are; then come `iovecs_left` more. */
	uint64_t cursor;
	uint64_t next_iovec;
	int64_t iovecs_left;
	uint32_t polls;	  /* how many of the calls wait in a poll first */
	uint32_t retries; /* how often a call that would block goes back to the poll */
	uint8_t form;	  /* an rc_timeout_form */
	uint8_t flags_argument;
	bool nonblocking;	/* we have added MSG_DONTWAIT, so a short count ends nothing */
	bool outlasts_handlers; /* the poll stands in for a call that SA_RESTART restarts */
	struct pollfd polled;
	bool repeats; /* the stub only goes back to the program's own call, if no handler has run */
	int64_t expired;
	struct timespec left;
	double deadline; /* by our monotonic clock, for whichever rcprobe stops the thread next */
	struct iovec piece;
	union {
		struct msghdr message;
		struct io_uring_getevents_arg uring;
	};
};

/* How far below the program's stack pointer it is. */
#define RESTART_FRAME_DEPTH                                                                        \
	(RED_ZONE_BYTES +                                                                          \
	 ((sizeof(struct restart_frame) + RC_STACK_ALIGNMENT - 1) & -RC_STACK_ALIGNMENT))

/* Where a thread can be found in a system call, or about to restart one. */
enum restart_place {
	OUTSIDE_STUB,
	BEFORE_CALL, /* the entry: returns if a handler has run, or else makes the call */
	IN_POLL,
	IN_CALL,
};

/* The code, in arch/CPU/restart_stub.c, and those three places in it. */
extern const uint8_t rc_restart_start[], rc_restart_entry[], rc_restart_polled[],
	rc_restart_called[], rc_restart_end[];

/* Writes the stub unless it is there. Returns its address, or 0 if no padding is big enough. */
uint64_t restart_stub_install(pid_t thread);
uint64_t restart_stub_address(uint64_t stub, enum restart_place place);
enum restart_place restart_stub_place(pid_t thread, uint64_t address);

/* Whole words, even to code, or to a stack that has yet to grow. */
bool restart_write(pid_t thread, uint64_t address, const void *bytes, size_t size);
