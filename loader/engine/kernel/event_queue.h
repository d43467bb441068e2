/* A thread that empties the ring of events, as naming one stack can take the loader seconds. */
#pragma once

#include <bpf/libbpf.h>
#include <event.h>
#include <pthread.h>

#include "base/error.h"

struct event_batch {
	struct rc_probed_event *events;
	size_t count;
};

struct event_queue {
	struct ring_buffer *ring;
	pthread_t thread;
	pthread_mutex_t lock; /* over the ring, and all below */
	bool running;
	struct event_batch waiting;
	size_t capacity; /* once it is full, events stay in the ring */
	uint64_t received;
};

/* Close it even if this fails. */
RC_MUST_CHECK struct rc_error *event_queue_open(struct event_queue *queue,
						const struct bpf_map *ring);
void event_queue_close(struct event_queue *queue);
/* Free its events. `received` is set to how many there have been in all, these included. */
struct event_batch event_queue_take(struct event_queue *queue, uint64_t *received);
