/* A scenario is an exported function, which main runs by its name. */
#pragma once

#include <stdbool.h>

#define SCENARIO(name)                                                                             \
	void name(void);                                                                           \
	void name(void)

/* Keeps its own frame, and so its own lines. */
#define SITE __attribute__((noinline))

/* With PAUSE set, waits for a line on standard input, so that a test can attach first. */
void wait_at(const char *message);

/* A retain and a release of the object, so many times. */
typedef void do_pairs(void *object, long count);

/* Four threads, each with 5,000 pairs. */
void pairs_on_threads(do_pairs *pairs, void *object);
/* Until it is killed, with three pairs on the first object for each on the second. */
_Noreturn void pairs_for_ever(do_pairs *pairs, void *hot, void *warm);
/* For each line of input, prints the nanoseconds that a call takes. */
void time_pairs(do_pairs *pairs, void *object);

/* Room for an object of that size that ends where the readable memory does. */
void *at_end_of_mapping(long size);
