/* Situations that a patch of running code has to survive. */
#pragma once

#include "direct.h"

/* From now on, a timer's handler retains and releases `object` on any thread, thousands of times a
 * second. */
void stress_signals(void *object);

/*
 * Stops threads in signal handlers, one after each of the first instructions of several entry
 * points. Half of the handlers have a stack of their own.
 */
void stress_park_threads(void *object);
void stress_release_threads(void);

/* Forks in a signal handler after each instruction of a retain; every child must finish it. */
void stress_fork_at_each_step(void *object);

/* Any system call but a few basic ones now kills the process. */
void stress_confine(void);

/* One after another, each with a thread pointer of its own and 100 pairs on each object. */
void stress_short_threads(void *const *objects, long object_count, long threads);

/* Threads that retain and release for ever. */
void stress_spin(void *object, int threads);
/* The longest time since the last call in which none of them ran, in nanoseconds. */
long stress_longest_pause(void);
