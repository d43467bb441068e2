/* Feeds the profile's history from a live run. */
#pragma once

#include "analysis/analysis.h"

extern const struct rc_analysis_ops rc_history_ops;
