/* Taking a ptrace-stopped thread out of code that is about to be overwritten. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct rc_move {
	uint64_t from;
	uint64_t to;
};

/* Where the thread, or a signal frame on its stack, would go on at a `from`, it will at `to`. */
bool rc_move_thread(pid_t thread, int memory_fd, const struct rc_move *moves, size_t count);
