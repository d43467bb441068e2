/* Reading what the hooks on a process's allocator have added up. Nothing in it is trusted. */
#pragma once

#include "engine/inline/image.h"

/* The size of the table; 0 if there are no hooks. */
uint64_t hook_table_bytes(const struct rc_engine_options *options);
/* Before the copy's gate opens. */
void hook_table_prepare(struct inline_image *image, const struct rc_engine_options *options,
			const struct rc_runtime_copy *copy);
/* After the ring has been read. Until the `last` time, a record waits for its stack to come. */
void hook_table_collect(struct inline_image *image, bool last);
/* After that last time. */
void hook_table_end(struct inline_image *image);
