/* Redirecting one copy of a runtime to the counter, and undoing that. */
#pragma once

#include "engine/inline/region.h"
#include "target/threads.h"

#define MAX_PATCHES 8

struct patch {
	const struct rc_image *image;
	int memory_fd;		     /* writable */
	struct rc_runtime_copy copy; /* with its own array of functions */
	struct region region;
	struct address_space earlier; /* as the plan found it */
	struct stubs stubs;
	int table_fd;
	uint64_t shared_limit;
	bool sites;
};

/*
 * Changes nothing, and refuses what could not be patched safely. The patches from `first` up to
 * this one have been planned, and keep their regions.
 */
RC_MUST_CHECK struct rc_error *patch_plan(struct patch *patch, const struct patch *first);

/*
 * `threads` are stopped, with those ptrace options, and no other can be in the runtime. Each step
 * leaves a target that runs correctly, whenever we die.
 */
RC_MUST_CHECK struct rc_error *patch_apply(struct patch *patch, const struct rc_threads *threads,
					   long ptrace_options);

/* Starts or ends the counting at once. The target may be running. */
void patch_set_gate(const struct patch *patch, bool open);
/* Puts back the file's code. All threads are stopped. */
RC_MUST_CHECK struct rc_error *patch_restore(const struct patch *patch);
