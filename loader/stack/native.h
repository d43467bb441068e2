/* The native stack of a thread in a copy of memory. */
#pragma once

#include "runtime/heap_ops.h"

/* Fills in up to `limit` return addresses, the innermost first, and returns how many. */
size_t rc_unwind_thread(const struct rc_program *program, struct rc_space *space,
			const struct rc_thread_state *thread, uint64_t *frames, size_t limit);
/* As rc_frames_of, for those who have only an address. `frames` has room for RC_MAX_FRAMES_AT. */
size_t rc_frames_at(const struct rc_program *program, struct rc_pool *texts, uint64_t address,
		    struct rc_frame *frames);
