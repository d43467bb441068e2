/* A progress line for a step of the work, once that has taken long enough to be noticed. */
#pragma once

#include <stdint.h>

struct rc_heap_progress {
	const char *step;
	uint64_t total;
	double next_draw;
};

struct rc_heap_progress rc_heap_progress_start(const char *step, uint64_t total);
/* It reads the clock, so call it only now and then. */
void rc_heap_progress_show(struct rc_heap_progress *progress, uint64_t done);
