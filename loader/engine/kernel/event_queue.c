#include "engine/kernel/event_queue.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/alloc.h"

#define RINGS_QUEUED 4
#define DRAIN_MILLISECONDS 10

static int store_event(void *context, void *record, size_t size RC_UNUSED)
{
	struct event_queue *queue = context;

	memcpy(&queue->waiting.events[queue->waiting.count++], record,
	       sizeof(struct rc_probed_event));
	queue->received++;
	/* This ends the round; the record still counts as consumed. */
	return queue->waiting.count < queue->capacity ? 0 : -ENOSPC;
}

/* False if the queue is full. */
static bool drain(struct event_queue *queue)
{
	if (queue->waiting.count < queue->capacity)
		ring_buffer__consume(queue->ring);
	return queue->waiting.count < queue->capacity;
}

static void *keep_draining(void *context)
{
	struct event_queue *queue = context;
	struct pollfd ring = { ring_buffer__epoll_fd(queue->ring), .events = POLLIN };

	for (bool running = true; running;) {
		pthread_mutex_lock(&queue->lock);
		running = queue->running;

		bool has_space = drain(queue);

		pthread_mutex_unlock(&queue->lock);
		if (running)
			poll(&ring, has_space, DRAIN_MILLISECONDS);
	}
	return NULL;
}

/* Its pages cost nothing until they are used. */
static struct event_batch empty_batch(const struct event_queue *queue)
{
	return (struct event_batch){
		rc_allocated(reallocarray(NULL, queue->capacity, sizeof(struct rc_probed_event))), 0
	};
}

struct rc_error *event_queue_open(struct event_queue *queue, const struct bpf_map *ring)
{
	*queue = (struct event_queue){ .lock = PTHREAD_MUTEX_INITIALIZER,
				       .capacity = (size_t)RINGS_QUEUED *
						   bpf_map__max_entries(ring) /
						   sizeof(struct rc_probed_event) };
	queue->waiting = empty_batch(queue);
	queue->ring = ring_buffer__new(bpf_map__fd(ring), store_event, queue, NULL);
	if (!queue->ring)
		return rc_error_new(errno, "lower --buffer", "cannot map the ring of events");
	queue->running = true;

	int code = pthread_create(&queue->thread, NULL, keep_draining, queue);

	if (!code)
		return NULL;
	queue->running = false;
	return rc_error_new(code, NULL, "cannot start a thread");
}

void event_queue_close(struct event_queue *queue)
{
	if (queue->running) {
		pthread_mutex_lock(&queue->lock);
		queue->running = false;
		pthread_mutex_unlock(&queue->lock);
		pthread_join(queue->thread, NULL);
	}
	ring_buffer__free(queue->ring);
	free(queue->waiting.events);
}

struct event_batch event_queue_take(struct event_queue *queue, uint64_t *received)
{
	struct event_batch batch = { 0 };

	pthread_mutex_lock(&queue->lock);
	drain(queue);
	if (queue->waiting.count) {
		batch = queue->waiting;
		queue->waiting = empty_batch(queue);
	}
	*received = queue->received;
	pthread_mutex_unlock(&queue->lock);
	return batch;
}
