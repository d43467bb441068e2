/* Allocations by stack and type, with what is still alive: a profile of rc_alloc_measures. */
#pragma once

#include "analysis/analysis.h"

#define RC_DEFAULT_EVERY 512000
#define RC_LARGEST_EVERY (1U << 30)

extern const struct rc_analysis_ops rc_allocs_ops;

/* Half the width of a 95% confidence interval round an estimate of bytes; 0 if it is exact. */
uint64_t rc_allocs_margin(const struct rc_profile *profile, uint64_t bytes);
