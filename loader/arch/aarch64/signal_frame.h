/*
 * A signal frame of our own making. rt_sigreturn is the only way for a thread to go anywhere with
 * every register intact, and to get back the SVE state that any other system call discards.
 */
#pragma once

#include <stdbool.h>

#include "target/trampoline.h"

/* Whether a system call would discard vector registers that the thread may be using. */
bool signal_frame_is_needed(pid_t thread);

/* Writes it below the thread's stack pointer, and sets `trampoline->signal_frame`. */
RC_MUST_CHECK struct rc_error *signal_frame_push(struct rc_trampoline *trampoline, pid_t thread,
						 int memory_fd);
