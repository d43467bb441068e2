/*
 * The system calls that the kernel cannot restart unnoticed when a stop wakes their thread: they
 * return a short count, fail with EINTR, or begin their timeout anew.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The kernel cuts any longer transfer short. */
#define RC_LONGEST_TRANSFER 0x7ffff000

/* The kernel's own results for a call that it will restart. No program sees them. */
#define ERESTARTSYS 512 /* unless a handler runs that lacks SA_RESTART */
#define ERESTARTNOINTR 513
#define ERESTARTNOHAND 514	  /* unless a handler runs */
#define ERESTART_RESTARTBLOCK 516 /* likewise, but as restart_syscall, which has the time left */

static inline bool rc_is_restart_code(long result)
{
	return result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;
}

struct rc_syscall {
	long number;
	uint64_t arguments[6];
};

enum rc_timeout_form {
	RC_NO_TIMEOUT,
	RC_TIMEOUT_MILLISECONDS,
	RC_TIMEOUT_TIMESPEC,
	RC_TIMEOUT_URING, /* in a struct io_uring_getevents_arg */
	RC_TIMEOUT_OF_FILE,
};

/* What a call moves, if it is meant to return only once all is moved. */
enum rc_transfer {
	RC_NO_TRANSFER,
	RC_TRANSFER_BUFFER,  /* arguments 1 and 2 */
	RC_TRANSFER_VECTOR,  /* arguments 1 and 2 are iovecs */
	RC_TRANSFER_MESSAGE, /* argument 1 is a msghdr */
	RC_TRANSFER_PEEK,    /* as a buffer, but it has consumed nothing and must begin again */
	RC_TRANSFER_OTHER,
};

struct rc_blocking {
	enum rc_timeout_form form;
	int timeout_argument;
	double timeout;
	enum rc_transfer transfer;
	int flags_argument; /* that of the MSG_ flags, or 0 */
	/* The rest is for calls on a file. */
	int fd;
	short events; /* as for poll */
	long expired; /* the result at the timeout */
	bool socket;
	bool renews;  /* progress begins the timeout anew */
	bool fragile; /* no stub can finish it, so its thread must be left asleep */
};

/* False if the call is not one of them. The thread need not be stopped. */
bool rc_blocking_describe(pid_t thread, const struct rc_syscall *call,
			  struct rc_blocking *blocking);

/*
 * Changes the arguments of an RC_TRANSFER_OTHER call so that it moves what remains after it has
 * returned `done`. False if nothing does.
 */
bool rc_blocking_skip(pid_t thread, struct rc_syscall *call, uint64_t done);

bool rc_thread_read(pid_t thread, uint64_t address, void *bytes, size_t size);
