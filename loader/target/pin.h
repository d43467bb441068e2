/* Keeping another process's memory readable after it has exited or exec'd, without tracing it. */
#pragma once

#include <stdint.h>

/*
 * `memory_fd` is its /proc/PID/mem, and `address` is readable there. The memory is kept until the
 * caller exits. That takes CAP_SYS_PTRACE; without it, the memory goes with its process as usual.
 */
void rc_pin_memory(int memory_fd, uint64_t address);
