/* The frames that one return address stands for. */
#pragma once

#include "base/pool.h"
#include "model/stacks.h"
#include "runtime/provenance.h"
#include "target/lines.h"

struct rc_frame_list {
	/* The outermost first: the function's, those inlined in it, and those of a tail call. */
	struct rc_frame frames[2 * RC_MAX_INLINED];
	size_t count;
	bool ends_stack; /* its frame pointer was wrongly trusted, so drop its callers */
};

void rc_frames_of(const struct rc_program *program, struct rc_pool *texts, uint64_t word,
		  struct rc_frame_list *list);
