/* Copying pages out of a process in batches, in a way that costs the process no memory. */
#pragma once

#include "base/progress.h"
#include "target/space.h"

struct rc_page_reader {
	pid_t thread;
	int memory_fd;
	struct rc_page_batch *batch;
	struct rc_progress_step progress;
	uint64_t done;
	uint64_t lost;		/* bytes that could not be read, and are zeros in the copy */
	struct rc_span *unread; /* where those are */
	size_t unread_count;
	struct rc_error *error;
};

struct rc_page_reader rc_page_reader_open(pid_t thread, const char *step, uint64_t bytes);
/* Copies a run to its offset in the buffer, now or later. Say if other processes may share it. */
void rc_page_reader_add(struct rc_page_reader *reader, struct rc_space *to, struct rc_run run,
			bool shared);
RC_MUST_CHECK struct rc_error *rc_page_reader_finish(struct rc_page_reader *reader);
void rc_page_reader_close(struct rc_page_reader *reader);
