/* The progress line of long loops. None of these draws for work that is soon over. */
#pragma once

#include <stdint.h>

#include "base/log.h"

struct rc_progress_step {
	const char *step;
	uint64_t total;
	double next_draw;
};

struct rc_progress_step rc_progress_start(const char *step, uint64_t total);
/* It reads the clock, so call it only now and then. */
void rc_progress_show(struct rc_progress_step *progress, uint64_t done);

/* These are cheap enough to call for each item. */
void rc_progress_reading(const char *what, uint64_t count);
void rc_progress_writing(const char *what, uint64_t index, uint64_t count);

/* For each of millions of steps, as it seldom reads the clock. */
static inline void rc_progress_tick(struct rc_progress_step *progress, uint64_t done)
{
	if (done % 65536 == 0)
		rc_progress_show(progress, done);
}
