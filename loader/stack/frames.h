/* The frames that one word of a stack stands for. */
#pragma once

#include "model/profile.h"
#include "runtime/provenance.h"
#include "target/lines.h"

struct rc_frame_list {
	/* The outermost first: the function's, those inlined in it, and those of a tail call. */
	struct rc_frame frames[2 * RC_MAX_INLINED];
	size_t count;
	bool ends_stack; /* what came after it was guessed wrong */
};

void rc_frames_of(const struct rc_program *program, struct rc_pool *texts, uint64_t word,
		  struct rc_frame_list *list);
