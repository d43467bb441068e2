/* What exists only for x86-64, so that asking for it gets an answer. */
#include "base/alloc.h"
#include "engine/inline/inline_engine.h"
#include "engine/kernel/sampler.h"

const struct rc_engine_ops rc_inline_ops = {
	.name = "inline",
	.runs_hooks = true,
	.unavailable = "the inline engine is not available on arm64",
};

struct rc_error *rc_inline_take_over(struct rc_engine *engine RC_UNUSED,
				     struct rc_image *image RC_UNUSED,
				     const struct rc_runtime_copy *copies RC_UNUSED,
				     size_t count RC_UNUSED,
				     const struct rc_handover *handover RC_UNUSED)
{
	return rc_error_new(0, NULL, "%s", rc_inline_ops.unavailable);
}

void rc_inline_watch(struct rc_engine *engine RC_UNUSED, const struct rc_image *image RC_UNUSED,
		     uint64_t address RC_UNUSED, uint64_t class RC_UNUSED)
{
}

void rc_inline_follow_on(struct rc_engine *engine RC_UNUSED, const struct rc_image *image RC_UNUSED)
{
}

bool rc_inline_is_inherited(const struct rc_image *image RC_UNUSED,
			    const struct rc_runtime_copy *copy RC_UNUSED)
{
	return false;
}

const struct rc_engine_ops rc_sampler_ops = {
	.name = "sample",
	.unavailable = "sampling is not available on arm64",
};
