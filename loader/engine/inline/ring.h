/*
 * Our side of the area that a process's patches share. A thread empties its ring, as naming one
 * stack can take the loader seconds. Nothing in the area is trusted.
 */
#pragma once

#include <pthread.h>

#include "base/index.h"
#include "engine/engine.h"
#include "inline.h"

/* Whole records, each with its header. An event's call has its real time and thread. */
struct ring_batch {
	uint64_t *words;
	size_t count;
};

struct clock_reading {
	uint64_t ticks;
	uint64_t nanoseconds;
};

struct ring {
	volatile struct rc_inline_common *common; /* null if no stacks are taken */
	void *extra;				  /* see rc_engine_options.hook_bytes */
	size_t bytes;
	size_t capacity; /* in words */
	pid_t pid;
	bool patient;
	int wake_fd;
	pthread_t thread;
	pthread_mutex_t lock; /* over all below */
	bool running;
	uint64_t tail;
	struct ring_batch waiting;
	struct clock_reading first, previous, latest;
	struct rc_index threads;
};

/* The size of the area, and where in it the extra bytes start. */
size_t ring_area_bytes(const struct rc_engine_options *options);
size_t ring_extra_offset(const struct rc_engine_options *options);

/*
 * The area follows the table in that file. `wake_fd` is an eventfd, signalled when records should
 * not wait. Close the ring even if this fails.
 */
RC_MUST_CHECK struct rc_error *ring_open(struct ring *ring, int table_fd,
					 const struct rc_image *image,
					 const struct rc_engine_options *options, int wake_fd);
void ring_close(struct ring *ring);

/* Free its words. With `last`, it passes over the records that their threads never finish. */
struct ring_batch ring_take(struct ring *ring, bool last);
