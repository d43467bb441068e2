/* Asking a thread's seccomp filters, which may kill it for a call that it would never make. */
#pragma once

#include "target/blocking.h"

/* For a ptrace-stopped thread. False also if its filters cannot be read. */
bool rc_seccomp_allows(pid_t thread, const struct rc_syscall *call, uint64_t program_counter);
