/* From the return addresses of one image to named stacks. Each is looked up once. */
#pragma once

#include "base/pool.h"
#include "model/stacks.h"
#include "runtime/provenance.h"

/* A path is a stack of raw words (see unwind.h). Adding one is cheap, and naming it can wait. */
struct rc_symbolizer {
	struct rc_stacks *stacks; /* where the results go */
	struct rc_pool *texts;
	struct rc_index paths; /* a tree of words */
	struct rc_index words;
	uint32_t *frames;
	size_t frame_count;
};

void rc_symbolizer_init(struct rc_symbolizer *symbolizer, struct rc_stacks *stacks,
			struct rc_pool *texts);
void rc_symbolizer_destroy(struct rc_symbolizer *symbolizer);
/* Paths keep their numbers, but are named anew; so is each address in the extent. */
void rc_symbolizer_forget(struct rc_symbolizer *symbolizer, struct rc_span extent);

/* These return a path, which is never 0. */
uint32_t rc_symbolizer_add_stack(struct rc_symbolizer *symbolizer, const __u64 *words,
				 size_t count);
/* The last frame of glue, or 0; and its caller. */
uint32_t rc_symbolizer_add_site(struct rc_symbolizer *symbolizer, const __u64 site[static 2]);

/* Returns the stack that the path stands for. */
uint32_t rc_symbolize(struct rc_symbolizer *symbolizer, const struct rc_program *program,
		      uint32_t number);
