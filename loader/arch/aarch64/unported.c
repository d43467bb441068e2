/* What exists only for x86-64, so that asking for it gets an answer. */
#include "engine/kernel/sampler.h"

const struct rc_engine_ops rc_sampler_ops = {
	.name = "sample",
	.unavailable = "sampling is not available on arm64",
};
