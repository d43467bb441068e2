/* Copy-on-write copies by stack and type: a profile of rc_copy_measures. */
#pragma once

#include "analysis/analysis.h"

extern const struct rc_analysis_ops rc_copies_ops;
