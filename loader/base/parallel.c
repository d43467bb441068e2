#include "base/parallel.h"

#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#include "base/cgroup.h"
#include "base/large.h"
#include "base/spill.h"

/* These loops wait for memory, which more threads would only take from the target. */
#define MOST_THREADS 16
#define STACK_BYTES (1 << 20)

struct loop;

/* A thread starts on slices that are adjacent, so that no two wait for the same new huge page. */
struct share {
	_Alignas(64) atomic_size_t next;
	size_t end;
	struct loop *loop;
	pthread_t thread;
};

struct loop {
	struct share shares[MOST_THREADS];
	size_t share_count;
	size_t count;
	size_t grain;
	rc_slice_worker *work;
	void *context;
};

static atomic_uint thread_count;

void rc_set_thread_count(unsigned count)
{
	thread_count = MIN(count, MOST_THREADS);
}

/* The target may be in our cgroup, and would be throttled with us. So it is left half the quota. */
unsigned rc_thread_count(void)
{
	cpu_set_t cores;

	if (!thread_count) {
		uint64_t count = sched_getaffinity(0, sizeof(cores), &cores) ? MOST_THREADS
									     : CPU_COUNT(&cores);
		uint64_t allowed = rc_cgroup_cores() / 2;

		rc_set_thread_count(MAX(1, MIN(count, allowed)));
	}
	return thread_count;
}

/* Its own share, then what is left of the others'. */
static void *work_from(void *first_share)
{
	struct share *own = first_share;
	struct loop *loop = own->loop;

	for (size_t i = 0; i < loop->share_count; i++) {
		struct share *share = &loop->shares[(own - loop->shares + i) % loop->share_count];

		for (size_t slice; (slice = share->next++) < share->end;)
			loop->work(loop->context, (struct rc_slice){ slice * loop->grain,
								     MIN((slice + 1) * loop->grain,
									 loop->count) });
	}
	return NULL;
}

/* They take no signals. Returns how many shares have a thread, counting the caller's. */
static size_t start_threads(struct loop *loop)
{
	pthread_attr_t attributes;
	sigset_t all;
	sigset_t before;
	size_t count = 1;

	if (loop->share_count < 2)
		return count;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	while (count < loop->share_count &&
	       !pthread_create(&loop->shares[count].thread, &attributes, work_from,
			       &loop->shares[count]))
		count++;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return count;
}

void rc_parallel(size_t count, size_t grain, rc_slice_worker *work, void *context)
{
	if (count <= grain) {
		if (count)
			work(context, (struct rc_slice){ 0, count });
		return;
	}

	size_t slices = howmany(count, grain);
	size_t threads = rc_thread_count();
	struct loop loop = { .share_count = MIN(slices, threads), count, grain, work, context };

	assert(loop.share_count);
	for (size_t i = 0; i < loop.share_count; i++) {
		loop.shares[i].next = slices * i / loop.share_count;
		loop.shares[i].end = slices * (i + 1) / loop.share_count;
		loop.shares[i].loop = &loop;
	}
	threads = start_threads(&loop);
	work_from(loop.shares);
	for (size_t i = 1; i < threads; i++)
		pthread_join(loop.shares[i].thread, NULL);
}

struct pair {
	void (*jobs[2])(void *);
	void *context;
};

static void run_jobs(void *context, struct rc_slice slice)
{
	const struct pair *pair = context;

	for (size_t i = slice.first; i < slice.end; i++)
		pair->jobs[i](pair->context);
}

void rc_run_both(size_t items, void (*first)(void *), void (*second)(void *), void *context)
{
	/* When memory is short, each would push the other's arrays out of it. */
	rc_parallel(2, items > RC_SLICE_ITEMS && !rc_has_spilled() ? 1 : 2, run_jobs,
		    &(struct pair){ { first, second }, context });
}

struct selection {
	rc_slice_selector *select;
	void *context;
	size_t grain;
	struct rc_numbers *parts;
};

static void select_part(void *context, struct rc_slice slice)
{
	const struct selection *selection = context;
	struct rc_numbers part = { 0 };

	selection->select(selection->context, slice, &part);
	selection->parts[slice.first / selection->grain] = part;
}

struct rc_numbers rc_parallel_select(size_t count, size_t grain, rc_slice_selector *select,
				     void *context)
{
	RC_AUTO_FREE struct rc_numbers *parts = rc_calloc(howmany(count, grain), sizeof(*parts));
	struct rc_numbers all = { 0 };
	size_t total = 0;

	rc_parallel(count, grain, select_part,
		    &(struct selection){ select, context, grain, parts });
	for (size_t i = 0; i < howmany(count, grain); i++)
		total += parts[i].count;
	all.items = rc_grow_large(NULL, 0, total ?: 1, sizeof(*all.items));
	for (const struct rc_numbers *part = parts; part < parts + howmany(count, grain); part++) {
		if (part->count)
			memcpy(all.items + all.count, part->items,
			       part->count * sizeof(*all.items));
		all.count += part->count;
		free(part->items);
	}
	return all;
}
