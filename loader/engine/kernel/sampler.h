#pragma once

#include "engine/engine.h"

/* It measures time instead of counts, so `sample` uses it and --engine does not offer it. */
extern const struct rc_engine_ops rc_sampler_ops;
