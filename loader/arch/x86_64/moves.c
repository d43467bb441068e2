#include "target/moves.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#define USER_CODE_SEGMENT 0x33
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

/*
 * Finds signal frames by their rsp, rip, flags and code segment, which lie in a row. Changing a
 * stale one does no harm. With `follow`, a frame on an alternate stack leads to the normal stack.
 */
static bool move_frames(const struct stack_scan *scan, uint64_t start, bool follow)
{
	enum {
		RSP,
		RIP,
		FLAGS,
		SEGMENTS,
		ROW
	};
	/* The C library keeps a thread's own data just above its stack. */
	uint64_t end = scan->thread_pointer - start < DEEPEST_STACK ? scan->thread_pointer
								    : start + DEEPEST_STACK;
	uint64_t words[STACK_CHUNK_WORDS];

	for (uint64_t at = start & ~7ULL; at < end; at += sizeof(words) - 8 * (ROW - 1)) {
		size_t size = end - at < sizeof(words) ? end - at : sizeof(words);
		/* Unlike /proc/PID/mem, this stops at a guard page. */
		ssize_t length = process_vm_readv(scan->thread, &(struct iovec){ words, size }, 1,
						  &(struct iovec){ (void *)at, size }, 1, 0);

		if (length < 0)
			return errno == EFAULT || errno == ESRCH;
		for (const uint64_t *row = words; row + ROW <= words + length / 8; row++) {
			if ((row[SEGMENTS] & 0xffffffffffff) != USER_CODE_SEGMENT ||
			    row[FLAGS] >> 22 || (row[FLAGS] & 0x202) != 0x202)
				continue;

			uint64_t to = moved(row[RIP], scan->moves, scan->count);

			if (to && pwrite(scan->memory_fd, &to, sizeof(to),
					 (off_t)(at + 8 * (row + RIP - words))) != sizeof(to))
				return false;
			if (follow && (row[RSP] < start || row[RSP] >= end) &&
			    !move_frames(scan, row[RSP], false))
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

	if (ptrace(PTRACE_GETREGS, thread, NULL, &registers))
		return errno == ESRCH;

	uint64_t to = moved(registers.rip, moves, count);
	struct stack_scan scan = { thread, memory_fd, moves, count, registers.fs_base };

	registers.rip = to;
	return (!to || !ptrace(PTRACE_SETREGS, thread, NULL, &registers)) &&
	       move_frames(&scan, registers.rsp, true);
}
