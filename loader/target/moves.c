#include "target/moves.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "target/regset.h"
#include "user_registers.h"

#define STACK_CHUNK_WORDS 2048
#define DEEPEST_STACK (64U << 20)

static uint64_t moved(uint64_t address, const struct rc_move *moves, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (moves[i].from == address)
			return moves[i].to;
	return 0;
}

struct stack_scan {
	pid_t thread;
	int memory_fd;
	const struct rc_move *moves;
	size_t count;
	uint64_t thread_pointer;
};

static bool move_frame(const struct stack_scan *scan, uint64_t address, struct rc_signal_row row)
{
	row.program_counter = moved(row.program_counter, scan->moves, scan->count);
	row.status &= ~RC_BRANCH_STATE;
	return !row.program_counter ||
	       pwrite(scan->memory_fd, &row, sizeof(row), (off_t)address) == sizeof(row);
}

/*
 * Finds signal frames by their contents. Changing a stale one does no harm. With `follow`, a frame
 * on an alternate stack leads to the normal stack.
 */
static bool move_frames(const struct stack_scan *scan, uint64_t start, bool follow)
{
	struct rc_signal_row row;
	/* The C library keeps a thread's own data just above its stack. */
	uint64_t end = scan->thread_pointer - start < DEEPEST_STACK ? scan->thread_pointer
								    : start + DEEPEST_STACK;
	uint64_t words[STACK_CHUNK_WORDS];

	for (uint64_t at = start & ~7ULL; at < end; at += sizeof(words) - (sizeof(row) - 8)) {
		size_t size = end - at < sizeof(words) ? end - at : sizeof(words);
		/* Unlike /proc/PID/mem, this stops at a guard page. */
		ssize_t length = process_vm_readv(scan->thread, &(struct iovec){ words, size }, 1,
						  &(struct iovec){ (void *)at, size }, 1, 0);

		if (length < 0)
			return errno == EFAULT || errno == ESRCH;
		for (size_t i = 0; 8 * i + sizeof(row) <= (size_t)length; i++) {
			memcpy(&row, &words[i], sizeof(row));
			if (!rc_is_signal_row(&row))
				continue;
			if (!move_frame(scan, at + 8 * i, row))
				return false;
			if (follow && (row.stack_pointer < start || row.stack_pointer >= end) &&
			    !move_frames(scan, row.stack_pointer, false))
				return false;
		}
		if ((size_t)length < sizeof(words))
			break;
	}
	return true;
}

bool rc_move_thread(pid_t thread, int memory_fd, const struct rc_move *moves, size_t count)
{
	struct user_regs_struct registers;

	if (!rc_registers_get(thread, &registers))
		return errno == ESRCH;

	uint64_t to = moved(RC_PROGRAM_COUNTER(registers), moves, count);
	struct stack_scan scan = { thread, memory_fd, moves, count,
				   rc_thread_pointer(thread, &registers) };

	RC_PROGRAM_COUNTER(registers) = to;
	RC_STATUS_REGISTER(registers) &= ~RC_BRANCH_STATE;
	return (!to || rc_registers_set(thread, &registers)) &&
	       move_frames(&scan, RC_STACK_POINTER(registers), true);
}
