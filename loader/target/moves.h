/* Moves a stopped thread out of code that will be overwritten. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct rc_move {
	uint64_t from;
	uint64_t to;
};

/*
 * Changes a program counter that equals a `from` to its `to`: the thread's own, and those saved in
 * signal frames on its stack.
 */
bool rc_move_thread(pid_t thread, int memory_fd, const struct rc_move *moves, size_t count);
