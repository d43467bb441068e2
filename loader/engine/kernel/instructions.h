/* A runtime's reference-counting code, instruction by instruction, for the sampler. */
#pragma once

#include "count.h"
#include "runtime/runtime.h"

struct instructions {
	struct rc_visit_key *keys; /* with addresses in the process, and no image yet */
	struct rc_instruction *values;
	size_t count;
};

/* `probe` is the index of any of the runtime's points. With a binary, they get unwind rules. */
struct instructions list_instructions(const struct rc_runtime_copy *copy, size_t probe,
				      struct rc_binary *binary);
