#include "engine/meter.h"

#include <linux/perf_event.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "target/process.h"

#define PERIOD_NANOSECONDS 2003000
#define MOST_TIMERS 64
#define RING_PAGES 2 /* for the samples of one round */
#define ROUND_SECONDS 0.25
/* With this many samples, rounds are at their rarest, and older samples begin to fade. */
#define ENOUGH_SAMPLES 4000
#define LONGEST_PAUSE_SECONDS 2.0
/* A timer is stopped and started with its thread, at about this cost in a virtual machine. */
#define SWITCH_SECONDS 4e-6
#define ALLOWED_SWITCH_SHARE 0.01
/* The timed cost counts for as much as this many samples in a probe. */
#define TIMED_WEIGHT 2

struct metered_image {
	const struct rc_image *image;
	struct rc_span *ranges;
	size_t range_count;
	struct rc_span step_page;
	double cpu_seconds;
	bool maps_read; /* in this round */
};

struct thread_timer {
	const struct rc_image *image;
	struct perf_event_mmap_page *ring;
	pid_t thread;
	uint64_t switches; /* before the round */
};

/* A call chain of the user's side only, and one frame deep. */
struct sample {
	struct perf_event_header header;
	uint64_t length;
	uint64_t context;
	uint64_t address;
};

static size_t ring_bytes(void)
{
	return (1 + RING_PAGES) * (size_t)getpagesize();
}

/* The mapping keeps the event alive. */
static struct perf_event_mmap_page *open_timer(pid_t thread)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = PERIOD_NANOSECONDS,
		.sample_type = PERF_SAMPLE_CALLCHAIN,
		.exclude_callchain_kernel = 1,
		.sample_max_stack = 1,
	};
	RC_AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &attributes, thread, -1, -1,
					    PERF_FLAG_FD_CLOEXEC);
	void *ring = mmap(NULL, ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return ring == MAP_FAILED ? NULL : ring;
}

static struct metered_image *find_image(const struct rc_meter *meter, const struct rc_image *image)
{
	for (size_t i = 0; i < meter->image_count; i++)
		if (meter->images[i].image == image)
			return &meter->images[i];
	return NULL;
}

/* The kernel maps a page for the instructions that it single-steps, when it first needs to. */
static void find_step_page(struct metered_image *metered)
{
	RC_AUTO_MAPS struct rc_maps maps = rc_maps_open(metered->image->pid);

	metered->maps_read = true;
	for (struct rc_mapping mapping; rc_maps_next(&maps, &mapping);)
		if (!strcmp(mapping.path, "[uprobes]"))
			metered->step_page = (struct rc_span){ mapping.start, mapping.end };
}

static bool is_in_probe(struct metered_image *metered, uint64_t address)
{
	for (size_t i = 0; i < metered->range_count; i++)
		if (rc_span_has(metered->ranges[i], address))
			return true;
	if (!metered->step_page.end && !metered->maps_read &&
	    !rc_image_module_at(metered->image, address))
		find_step_page(metered);
	return rc_span_has(metered->step_page, address);
}

static void read_timer(struct rc_meter *meter, const struct thread_timer *timer)
{
	struct metered_image *metered = find_image(meter, timer->image);
	struct perf_event_mmap_page *ring = timer->ring;
	const uint64_t *words = (const uint64_t *)((const char *)ring + ring->data_offset);
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	union {
		struct sample sample;
		uint64_t words[sizeof(struct sample) / 8];
	} record;

	for (uint64_t at = ring->data_tail; metered && at < head; at += record.sample.header.size) {
		for (size_t i = 0; i < RC_LENGTH(record.words); i++)
			record.words[i] = words[(at / 8 + i) % (ring->data_size / 8)];
		if (record.sample.header.type != PERF_RECORD_SAMPLE || record.sample.length != 2)
			continue;
		meter->seen.samples++;
		meter->seen.probe_samples += is_in_probe(metered, record.sample.address);
	}
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
}

/* Since the last call. */
static double cpu_seconds_used(struct rc_meter *meter)
{
	double used = 0;

	for (struct metered_image *each = meter->images; each < meter->images + meter->image_count;
	     each++) {
		double now = fmax(rc_image_cpu_seconds(each->image), each->cpu_seconds);

		used += now - each->cpu_seconds;
		each->cpu_seconds = now;
	}
	return used;
}

static void read_round(struct rc_meter *meter)
{
	for (size_t i = 0; i < meter->timer_count; i++)
		read_timer(meter, &meter->timers[i]);
	if (meter->timer_count)
		meter->seen.cpu_seconds += cpu_seconds_used(meter);
}

static uint64_t switches_of(pid_t thread)
{
	return rc_proc_number(thread, "status", "\nvoluntary_ctxt_switches:", 10) +
	       rc_proc_number(thread, "status", "\nnonvoluntary_ctxt_switches:", 10);
}

/* Threads that are switched often make their timers dear, so fewer of them get one. */
static void limit_timers(struct rc_meter *meter)
{
	double used = meter->seen.cpu_seconds - meter->cpu_before_round;
	double switches = 1;

	for (size_t i = 0; i < meter->timer_count; i++)
		switches += fmax(0, (double)switches_of(meter->timers[i].thread) -
					    (double)meter->timers[i].switches);

	double affordable =
		ALLOWED_SWITCH_SHARE * fmax(used, ROUND_SECONDS / 10) / (switches * SWITCH_SECONDS);

	if (meter->timer_count)
		meter->most_timers = fmin(fmin(MOST_TIMERS, 2 * fmax(meter->most_timers, 1)),
					  (double)meter->timer_count * affordable);
}

/* Threads take turns if there are too many. */
static void start_round(struct rc_meter *meter)
{
	RC_AUTO_FREE struct {
		const struct rc_image *image;
		pid_t id;
	} *threads = NULL;
	size_t count = 0;

	for (size_t i = 0; i < meter->image_count; i++) {
		RC_AUTO_FREE pid_t *ids = NULL;
		size_t id_count = rc_process_threads(meter->images[i].image->pid, &ids);

		meter->images[i].maps_read = false;
		for (size_t j = 0; j < id_count; j++)
			RC_PUSH(threads, count,
				((typeof(*threads)){ meter->images[i].image, ids[j] }));
	}
	for (size_t tried = 0; tried < count && tried < (size_t)fmax(meter->most_timers, 1);
	     tried++) {
		size_t index = meter->next_thread++ % count;
		pid_t id = threads[index].id;
		struct thread_timer timer = { threads[index].image, open_timer(id), id,
					      switches_of(id) };

		if (timer.ring)
			RC_PUSH(meter->timers, meter->timer_count, timer);
	}
	cpu_seconds_used(meter);
	meter->cpu_before_round = meter->seen.cpu_seconds;
	meter->next_change = rc_now() + ROUND_SECONDS;
}

static void end_round(struct rc_meter *meter)
{
	read_round(meter);
	limit_timers(meter);
	while (meter->timer_count)
		munmap(meter->timers[--meter->timer_count].ring, ring_bytes());
	free(meter->timers);
	meter->timers = NULL;

	double known = meter->seen.samples / ENOUGH_SAMPLES;

	/* Less than one timer is one for a part of the time. */
	double pause = fmax(LONGEST_PAUSE_SECONDS * known * known,
			    ROUND_SECONDS * (1 / meter->most_timers - 1));

	meter->next_change = rc_now() + fmin(pause, LONGEST_PAUSE_SECONDS);
	if (known <= 1)
		return;
	meter->seen.samples /= known;
	meter->seen.probe_samples /= known;
	meter->seen.cpu_seconds /= known;
	meter->seen.calls /= known;
}

void rc_meter_rotate(struct rc_meter *meter)
{
	if (meter->in_round && rc_now() >= meter->next_change) {
		end_round(meter);
		meter->in_round = false;
	}
	if (!meter->in_round && meter->image_count && rc_now() + 0.01 >= meter->next_change) {
		start_round(meter);
		meter->in_round = true;
	}
}

double rc_meter_call_cost(const struct rc_meter *meter)
{
	/* A process that is gone has no clock. */
	double cpu_seconds =
		fmax(meter->seen.cpu_seconds, meter->seen.samples * PERIOD_NANOSECONDS / 1e9);
	double expected = cpu_seconds > 0 ? meter->seen.samples * meter->seen.calls *
						    meter->timed_cost / cpu_seconds
					  : 0;

	return meter->timed_cost * (meter->seen.probe_samples + TIMED_WEIGHT) /
	       (expected + TIMED_WEIGHT);
}

void rc_meter_charge(struct rc_meter *meter, struct rc_profile *profile, uint64_t calls)
{
	if (!calls)
		return;
	meter->calls += calls;
	read_round(meter);
	if (meter->timer_count)
		meter->seen.calls += (double)calls;
	profile->cost_sampled |= meter->timer_count > 0;
	profile->call_cost += (rc_meter_call_cost(meter) - profile->call_cost) * (double)calls /
			      (double)rc_profile_cost(profile).hits;
}

void rc_meter_add(struct rc_meter *meter, const struct rc_image *image, uint64_t start,
		  uint64_t size)
{
	if (!find_image(meter, image))
		RC_PUSH(meter->images, meter->image_count,
			((struct metered_image){ .image = image,
						 .cpu_seconds = rc_image_cpu_seconds(image) }));

	struct metered_image *metered = find_image(meter, image);

	RC_PUSH(metered->ranges, metered->range_count, ((struct rc_span){ start, start + size }));
}

void rc_meter_remove(struct rc_meter *meter, const struct rc_image *image, uint64_t start)
{
	struct metered_image *metered = find_image(meter, image);

	if (!metered)
		return;
	read_round(meter);
	for (size_t i = metered->range_count; i--;)
		if (start == RC_ALL_RANGES || metered->ranges[i].start == start)
			metered->ranges[i] = metered->ranges[--metered->range_count];
	if (metered->range_count)
		return;
	free(metered->ranges);
	*metered = meter->images[--meter->image_count];
	if (!meter->image_count) {
		end_round(meter);
		meter->in_round = false;
	}
}

void rc_meter_init(struct rc_meter *meter, struct rc_profile *profile, double timed_cost)
{
	*meter = (struct rc_meter){ .timed_cost = fmax(timed_cost, 1e-10),
				    .most_timers = MOST_TIMERS };
	if (!profile->call_cost)
		profile->call_cost = timed_cost;
}

void rc_meter_destroy(struct rc_meter *meter)
{
	while (meter->image_count)
		rc_meter_remove(meter, meter->images->image, RC_ALL_RANGES);
	free(meter->images);
}
