/* What a guardian (see guardian.h) is started with. */
#pragma once

#include "engine/inline/patch.h"

/* How long a dead target's memory is kept for an rcprobe that does not answer. */
#define MEMORY_KEPT_SECONDS 3

enum guardian_start {
	GUARDIAN_WAITS, /* the caller holds a thread, and applies the patches itself */
	GUARDIAN_APPLIES,
	GUARDIAN_MAPS, /* maps the region; guardian_take_over writes the jumps */
};

struct guardian_job {
	struct patch *patches;
	size_t count;
	enum guardian_start start;
	volatile uint32_t *uprobe_gate; /* for GUARDIAN_MAPS; in memory that a fork shares */
};
