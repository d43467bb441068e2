/* The registers that the kernel has saved for a thread that is not running, read by BPF. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Loads the program, unless this process has it already. False if the kernel refuses. */
bool rc_saved_registers_load(void);

/*
 * A file with the thread's record, as probes/sleepers.bpf.c writes it; or -1, as when the program
 * has not been loaded. A kernel before 6.1 ignores `thread`, and gives the records of all threads.
 */
int rc_saved_registers_open(pid_t thread);
