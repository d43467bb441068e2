/* A worker with nothing to do waits for its pool's semaphore, the only kind that is a variable. */
#include <linux/futex.h>
#include <string.h>

#include "runtime/dispatch/dispatch.h"
#include "target/registers.h"

#define SEMAPHORE_FUTEX 64

void rc_dispatch_mark_idle_workers(struct rc_space *space)
{
	for (size_t i = 0; i < space->thread_count; i++) {
		struct rc_thread_state *thread = &space->threads[i];
		uint64_t semaphore = thread->arguments[0] - SEMAPHORE_FUTEX;

		thread->idle =
			rc_thread_is_in_system_call(space, thread) &&
			((int)thread->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET &&
			rc_space_has_module_data(space,
						 (struct rc_span){ semaphore, semaphore + 8 }) &&
			!strcmp(rc_dispatch_vtable_kind(space, rc_space_word(space, semaphore))
					.name,
				"semaphore");
	}
}
