#pragma once

#include <time.h>

/* Seconds on `clock`, or a negative number if it cannot be read. */
static inline double rc_clock_seconds(clockid_t clock)
{
	struct timespec time;

	if (clock_gettime(clock, &time))
		return -1;
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline double rc_now(void)
{
	return rc_clock_seconds(CLOCK_MONOTONIC);
}
