/* What exists only for x86-64, so that asking for it gets an answer. */
#include "base/alloc.h"
#include "engine/inline/stubs.h"
#include "engine/kernel/sampler.h"

void hook_stubs_begin(struct stubs *stubs, uint64_t region)
{
	stubs_begin(stubs, region);
}

const char *hook_stubs_add(struct stubs *stubs RC_UNUSED, struct rc_point point RC_UNUSED,
			   uint64_t malloc RC_UNUSED, const uint8_t *code RC_UNUSED,
			   size_t size RC_UNUSED, uint64_t address RC_UNUSED)
{
	return "hooks are not available on arm64";
}

const struct rc_engine_ops rc_sampler_ops = {
	.name = "sample",
	.unavailable = "sampling is not available on arm64",
};
