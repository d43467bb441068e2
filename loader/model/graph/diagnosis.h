/* Why a heap is as big as it is, or why it grew: memory in use, leaks or fragmentation. */
#pragma once

#include "model/graph/analysis.h"

enum rc_heap_cause {
	RC_CAUSE_IN_USE,
	RC_CAUSE_LEAK,
	RC_CAUSE_FRAGMENTATION,
	RC_HEAP_CAUSES,
};

struct rc_diagnosis {
	int64_t bytes[RC_HEAP_CAUSES];
	/* Those that are big enough to matter, the biggest first. None without the memory rows. */
	enum rc_heap_cause causes[RC_HEAP_CAUSES];
	size_t cause_count;
};

/* With `before`, of what was gained since then. */
struct rc_diagnosis rc_diagnose(const struct rc_heap_analysis *analysis,
				const struct rc_heap_analysis *before);
