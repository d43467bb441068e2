/* The engines that exist only for x86-64, so that asking for one gets an answer. */
#include "engine/inline/inline_engine.h"
#include "engine/kernel/sampler.h"

const struct rc_engine_ops rc_inline_ops = {
	.name = "inline",
	.unavailable = "the inline engine is not available on arm64",
};

const struct rc_engine_ops rc_sampler_ops = {
	.name = "sample",
	.unavailable = "sampling is not available on arm64",
};
