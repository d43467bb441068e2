#include "engine/inline/ring.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "cpu_thread.h"
#include "engine/inline/region.h"
#include "target/process.h"

#define RINGS_QUEUED 4
#define DRAIN_MICROSECONDS 4000
#define IDLE_MICROSECONDS 20000
/* So many words in one round mean that a busy type may be waiting to be left out. */
#define HURRYING_WORDS 8192
/* How long to wait for a thread that was preempted while it wrote a record. */
#define PREEMPTED_SECONDS 0.5
/* The kernel maps nothing this near below the main thread's stack, unless it is told to. */
#define STACK_GAP (128ULL << 20)

struct known_thread {
	uint64_t key; /* its id in its own namespace */
	pid_t id;
	char name[RC_THREAD_NAME_BYTES];
};

static size_t ring_bytes(const struct rc_engine_options *options)
{
	return options->event_ring_bytes ?: RC_DEFAULT_EVENT_RING_BYTES;
}

size_t ring_extra_offset(const struct rc_engine_options *options)
{
	return WHOLE_PAGES(sizeof(struct rc_inline_common) + ring_bytes(options));
}

size_t ring_area_bytes(const struct rc_engine_options *options)
{
	return ring_extra_offset(options) + WHOLE_PAGES(options->hook_bytes);
}

static struct clock_reading read_clock(void)
{
	return (struct clock_reading){ ticks(), (uint64_t)(rc_now() * 1e9) };
}

/* Between the two readings around it, so that times keep their order from round to round. */
static uint64_t nanoseconds_at(const struct ring *ring, uint64_t time)
{
	struct clock_reading to = time > ring->previous.ticks ? ring->latest : ring->previous;
	struct clock_reading from = time > ring->previous.ticks ? ring->previous : ring->first;

	if (time >= to.ticks || time < from.ticks)
		return to.nanoseconds;
	return from.nanoseconds + (uint64_t)((double)(time - from.ticks) *
					     (double)(to.nanoseconds - from.nanoseconds) /
					     (double)(to.ticks - from.ticks));
}

/* Now, while the thread is likely to be there. One that is gone gets its process's name. */
static void describe_thread(struct ring *ring, struct rc_call_record *call)
{
	bool added;
	struct known_thread *thread =
		rc_index_item(&ring->threads, &(uint64_t){ call->thread }, &added);

	if (added) {
		pid_t id =
			rc_process_find_thread(ring->pid, (pid_t)call->thread, (pid_t)call->thread);
		RC_AUTO_FREE char *name = rc_thread_name(id ?: ring->pid);

		thread->id = id ?: (pid_t)call->thread;
		snprintf(thread->name, sizeof(thread->name), "%s", name);
	}
	call->thread = thread->id;
	memcpy(call->thread_name, thread->name, sizeof(thread->name));
}

static void store(struct ring *ring, uint64_t header)
{
	uint64_t *words = ring->waiting.words + ring->waiting.count;
	size_t count = RC_RECORD_WORDS(header);

	words[0] = header;
	for (size_t i = 1; i <= count; i++)
		words[i] = ring->common->ring[(ring->tail + i) & (ring->capacity - 1)];
	if (RC_RECORD_KIND(header) == RC_RECORD_EVENT &&
	    8 * count == sizeof(struct rc_inline_event)) {
		struct rc_inline_event event;

		memcpy(&event, words + 1, sizeof(event));
		event.call.time = nanoseconds_at(ring, event.call.time);
		describe_thread(ring, &event.call);
		memcpy(words + 1, &event, sizeof(event));
	}
	ring->waiting.count += 1 + count;
	ring->tail += 1 + count;
}

static bool is_full(const struct ring *ring)
{
	return ring->waiting.count >= RINGS_QUEUED * ring->capacity;
}

/* Returns whether it emptied the ring. */
static bool drain(struct ring *ring, bool skips)
{
	uint64_t head = __atomic_load_n(&ring->common->head, __ATOMIC_ACQUIRE);

	if (head - ring->tail > ring->capacity)
		return true;
	ring->previous = ring->latest;
	ring->latest = read_clock();
	while (ring->tail < head && !is_full(ring)) {
		uint64_t header = __atomic_load_n(
			&ring->common->ring[ring->tail & (ring->capacity - 1)], __ATOMIC_ACQUIRE);

		if (RC_RECORD_IS_AT(header, ring->tail) &&
		    ring->tail + RC_RECORD_WORDS(header) < head)
			store(ring, header);
		else if (skips)
			ring->tail++;
		else
			break;
	}
	__atomic_store_n(&ring->common->tail, ring->tail, __ATOMIC_RELEASE);
	return ring->tail == head;
}

static void *keep_draining(void *context)
{
	struct ring *ring = context;

	for (bool running = true; running;) {
		pthread_mutex_lock(&ring->lock);
		running = ring->running;

		uint64_t before = ring->tail;

		drain(ring, false);

		uint64_t words = ring->tail - before;

		ring->common->busy_rounds += is_full(ring);
		/* A command's slowness is its own user's choice. It stops waiting if we stall. */
		ring->common->patient |= ring->patient && words;
		pthread_mutex_unlock(&ring->lock);
		if (words >= HURRYING_WORDS || words > ring->capacity / 4)
			eventfd_write(ring->wake_fd, 1);
		if (running && words <= ring->capacity / 4)
			usleep(words ? DRAIN_MICROSECONDS : IDLE_MICROSECONDS);
	}
	return NULL;
}

/* Its pages cost nothing until they are used. */
static struct ring_batch empty_batch(const struct ring *ring)
{
	size_t words = RINGS_QUEUED * ring->capacity + 1 + RC_RECORD_WORDS(UINT64_MAX);

	return (struct ring_batch){ rc_allocated(reallocarray(NULL, words, sizeof(uint64_t))), 0 };
}

static void find_main_stack(volatile struct rc_inline_common *common, pid_t pid)
{
	RC_AUTO_MAPS struct rc_maps maps = rc_maps_open(pid);
	uint64_t gap_start = 0;

	for (struct rc_mapping mapping; rc_maps_next(&maps, &mapping); gap_start = mapping.end) {
		if (strcmp(mapping.path, "[stack]") != 0)
			continue;
		common->main_stack[0] = mapping.end - gap_start > STACK_GAP
						? mapping.end - STACK_GAP
						: mapping.start;
		common->main_stack[1] = mapping.end;
	}
}

struct rc_error *ring_open(struct ring *ring, int table_fd, const struct rc_image *image,
			   const struct rc_engine_options *options, int wake_fd)
{
	size_t bytes = ring_area_bytes(options);
	void *area = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, table_fd, TABLE_BYTES);
	sigset_t all, before;

	if (area == MAP_FAILED)
		return rc_error_new(errno, NULL, "cannot map the table of stacks");
	*ring = (struct ring){ .common = area,
			       .extra = (char *)area + ring_extra_offset(options),
			       .bytes = bytes,
			       .capacity = ring_bytes(options) / 8,
			       .pid = image->pid,
			       .wake_fd = wake_fd,
			       .lock = PTHREAD_MUTEX_INITIALIZER,
			       .running = true,
			       .threads = RC_INDEX_OF(struct known_thread) };
	ring->waiting = empty_batch(ring);
	ring->first = ring->previous = ring->latest = read_clock();
	ring->common->ring_mask = ring->capacity - 1;
	ring->common->stack_limit =
		options->max_stacks < RC_INLINE_STACKS ? options->max_stacks : RC_INLINE_STACKS;
	ring->common->patient = ring->patient = image->followed;
	ring->common->has_tag_checks = getauxval(AT_HWCAP2) & TAG_CHECK_CAPABILITY;
	find_main_stack(ring->common, image->pid);

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int code = pthread_create(&ring->thread, NULL, keep_draining, ring);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	ring->running = !code;
	return code ? rc_error_new(code, NULL, "cannot start a thread") : NULL;
}

void ring_close(struct ring *ring)
{
	if (!ring->common)
		return;
	if (ring->running) {
		pthread_mutex_lock(&ring->lock);
		ring->running = false;
		pthread_mutex_unlock(&ring->lock);
		pthread_join(ring->thread, NULL);
	}
	/* It stays mapped in the target, and reads as zeros. */
	madvise((void *)ring->common, ring->bytes, MADV_REMOVE);
	munmap((void *)ring->common, ring->bytes);
	free(ring->waiting.words);
	rc_index_clear(&ring->threads);
	ring->common = NULL;
}

struct ring_batch ring_take(struct ring *ring, bool last)
{
	struct ring_batch batch = { 0 };
	double deadline = rc_now() + PREEMPTED_SECONDS;

	pthread_mutex_lock(&ring->lock);
	while (!drain(ring, rc_now() > deadline) && last && !is_full(ring))
		usleep(1000);
	if (ring->waiting.count) {
		batch = ring->waiting;
		ring->waiting = empty_batch(ring);
	}
	pthread_mutex_unlock(&ring->lock);
	return batch;
}
