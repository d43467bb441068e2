/* Makes a ptrace-stopped thread of a target run system calls. */
#pragma once

#include "target/image.h"
#include "target/trampoline.h"

/* The calls run from a trampoline that we write into the padding at the end of a page of code. */
struct rc_remote {
	const struct rc_image *image;
	pid_t thread;
	int memory_fd; /* writable */
	long options;  /* the thread's ptrace options */
	uint64_t text; /* the address of the string given to rc_remote_begin */
	struct rc_trampoline trampoline;
	uint8_t original[RC_TRAMPOLINE_BYTES];
};

/* The caller sets the first four members. The thread may be in any kind of stop but a signal's. */
RC_MUST_CHECK struct rc_error *rc_remote_begin(struct rc_remote *remote, const char *text);
/* Returns the result, or a negative errno value. */
long rc_remote_call(const struct rc_remote *remote, long number, const uint64_t arguments[6]);
/* Leaves the thread stopped, with a PTRACE_INTERRUPT pending. */
void rc_remote_end(const struct rc_remote *remote);

#define RC_REMOTE(remote, number, ...) rc_remote_call(remote, number, (uint64_t[6]){ __VA_ARGS__ })
