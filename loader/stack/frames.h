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
	bool ends_stack;	  /* its frame pointer was wrongly trusted, so drop its callers */
	bool loses_stack_pointer; /* it found its caller, but not where that one's frame starts */
};

void rc_frames_of(const struct rc_program *program, struct rc_pool *texts, uint64_t word,
		  struct rc_frame_list *list);
/* Whether the caller of the word's frame is found from its stack pointer. */
bool rc_needs_stack_pointer(const struct rc_program *program, uint64_t word);
