/*
 * The default engine. It counts with uprobes, so that a quiet process is never patched, and hands a
 * running process over to the inline engine once they cost it too much.
 */
#include "engine/auto.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/inline/inline_engine.h"
#include "engine/kernel/state.h"
#include "engine/kernel/uprobe.h"
#include "target/process.h"

/* Of the wall time, or of the CPU time if several threads make that more. */
#define ALLOWED_SHARE 0.05
#define WINDOW_SECONDS 0.02
/* One short burst is let pass. It takes this many windows in a row, or this much over in all. */
#define DEAR_WINDOWS 3
#define MOST_EXCESS_SECONDS 0.025
/* One a window, for a process that forks or loads libraries whenever we try. */
#define MOST_ATTEMPTS 50
/* A process that used less than this share of the busiest one's CPU time is left on uprobes. */
#define LEAST_SHARE_OF_BUSIEST 0.1
/* With many workers, the session gets a turn this often. */
#define BATCH_SECONDS 0.1
#define URGENT_PRIORITY (-20)
#define ALLOCATION_SECONDS 0.5
#define NAMING_ROUNDS 5

/* An image that is being counted, and could be or has been handed over. */
struct candidate {
	struct rc_image *image;
	bool patched;
	bool due; /* to be handed over */
	int attempts;
	struct rc_runtime_copy *copies; /* that the uprobes count */
	size_t copy_count;
	double cpu_seconds;
	double cpu_in_excess; /* used since the uprobes were last within their share */
	struct candidate *next;
};

struct auto_engine {
	struct rc_engine base;
	struct kernel_engine *uprobes;
	struct rc_engine *inlined; /* null until it is needed */
	struct candidate *candidates;
	int timer_fd;

	double window_start;
	uint64_t calls_before;
	double excess_start;
	uint64_t calls_before_excess;
	double excess; /* seconds that the uprobes have cost beyond their share */
	int dear_windows;
	double call_rate; /* that made the last ones due */
	double last_naming;
};

static struct auto_engine *state_of(struct rc_engine *engine)
{
	return (struct auto_engine *)engine;
}

static void wake_on(const struct auto_engine *engine, int fd)
{
	epoll_ctl(engine->base.wake_fd, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ .events = EPOLLIN });
}

/* It ticks while any candidate is on uprobes. */
static void set_timer(const struct auto_engine *engine)
{
	const struct candidate *waiting;

	LL_SEARCH_SCALAR(engine->candidates, waiting, patched, false);

	struct timespec period = { 0, waiting ? (long)(WINDOW_SECONDS * 1e9) : 0 };

	timerfd_settime(engine->timer_fd, 0, &(struct itimerspec){ period, period }, NULL);
}

static struct candidate *find_candidate(const struct auto_engine *engine,
					const struct rc_image *image)
{
	struct candidate *candidate;

	LL_SEARCH_SCALAR(engine->candidates, candidate, image, image);
	return candidate;
}

/* All of them if `module` is null. */
static void drop_copies(struct candidate *candidate, const struct rc_module *module)
{
	for (size_t i = candidate->copy_count; i--;) {
		if (module && candidate->copies[i].module != module)
			continue;
		free(candidate->copies[i].located.functions);
		candidate->copies[i] = candidate->copies[--candidate->copy_count];
	}
}

static struct rc_error *patch(struct auto_engine *engine, struct candidate *candidate,
			      const struct rc_runtime_copy *copies, size_t count)
{
	struct kernel_engine *uprobes = engine->uprobes;
	const struct probed_image *probed = kernel_find_probed(uprobes, candidate->image);
	struct rc_handover handover = { .binaries = &uprobes->base.binaries };

	if (!engine->inlined) {
		RC_TRY(rc_inline_ops.open(&uprobes->options, uprobes->profile, &engine->inlined));
		wake_on(engine, engine->inlined->wake_fd);
	}
	engine->inlined->paused = engine->base.paused;
	if (probed) {
		handover.gate = &uprobes->bpf->bss->gates[probed->id % RC_MAX_IMAGES];
		handover.space = probed->namer.space;
		handover.sink_space = probed->id;
	}
	RC_TRY(rc_inline_take_over(engine->inlined, candidate->image, copies, count, &handover));
	candidate->patched = true;
	uprobes->profile->engine = rc_inline_ops.name;
	return NULL;
}

/* The session holds a thread now and then, as at a fork, and will let go once we return. */
static bool is_held_by_us(const struct rc_image *image)
{
	RC_AUTO_FREE pid_t *threads = NULL;
	size_t count = rc_process_threads(image->pid, &threads);
	struct rc_process_status status;

	for (size_t i = 0; i < count; i++)
		if (rc_process_status(threads[i], &status) && status.tracer &&
		    !tgkill(getpid(), status.tracer, 0))
			return true;
	return false;
}

/* It stays due if it should be tried again. */
static void hand_over(struct auto_engine *engine, struct candidate *candidate)
{
	struct rc_profile *profile = engine->uprobes->profile;
	struct rc_image *image = candidate->image;
	bool may_wait = ++candidate->attempts < MOST_ATTEMPTS;
	bool first = profile->engine != rc_inline_ops.name;

	if (may_wait && is_held_by_us(image))
		return;

	struct rc_error *error = patch(engine, candidate, candidate->copies, candidate->copy_count);

	candidate->due = error && may_wait && is_held_by_us(image);
	if (!error && first) {
		rc_log("Uprobes are too slow for %s calls a second; counting goes on with the inline "
		       "engine",
		       rc_scaled(engine->call_rate).text);
	} else if (error && !candidate->due && rc_image_alive(image) &&
		   !rc_process_is_ending(image->pid)) {
		engine->base.gave_up = true;
		rc_profile_warn_of_gap(
			profile,
			"the run ended early, with exact counts so far: uprobes are too slow for %s calls "
			"a second, and the inline engine cannot take over: %s. Use --engine uprobe to "
			"accept their cost, or `rcprobe sample` to see where the time goes",
			rc_scaled(engine->call_rate).text, error->message);
	}
	rc_error_free(error);
}

/* An allocation that began under the uprobes gets its address from them. */
static void await_allocations(const struct auto_engine *engine)
{
	int pending = bpf_map__fd(engine->uprobes->bpf->maps.pending_allocs);
	double end = rc_now() + ALLOCATION_SECONDS;
	struct rc_pending_key key;

	while (engine->uprobes->sink && !bpf_map_get_next_key(pending, NULL, &key) &&
	       rc_now() < end)
		usleep(1000);
}

static void pass_class_on(struct kernel_engine *uprobes, const void *key, const void *class,
			  void *inlined)
{
	const struct rc_followed_key *object = key;
	const struct probed_image *probed = kernel_find_image(uprobes, object->image);

	if (probed)
		rc_inline_watch(inlined, probed->namer.image, object->address,
				*(const uint64_t *)class);
}

/* Before the inline engine leaves any type out, or an object that has joined it would be lost. */
static void pass_classes_on(const struct auto_engine *engine)
{
	if (engine->uprobes->sink && engine->inlined)
		kernel_visit_map(engine->uprobes, engine->uprobes->bpf->maps.first_classes,
				 pass_class_on, engine->inlined);
}

/* Every type sends its calls until it is named, and the uprobes' last calls may keep us long. */
static void name_first_types(const struct auto_engine *engine)
{
	for (int round = 0; engine->uprobes->sink && engine->inlined && round < NAMING_ROUNDS;
	     round++) {
		usleep(1000 << round);
		rc_inline_ops.sync(engine->inlined, RC_SYNC_NAMES);
	}
}

/* Returns whether any are left. */
static bool hand_over_due(struct auto_engine *engine)
{
	double end = rc_now() + BATCH_SECONDS;
	struct candidate *candidate;

	LL_SEARCH_SCALAR(engine->candidates, candidate, due, true);
	if (!candidate)
		return false;

	/* The probes keep every CPU busy until we are done. */
	int priority = getpriority(PRIO_PROCESS, 0);

	setpriority(PRIO_PROCESS, 0, URGENT_PRIORITY);
	for (; candidate && !engine->base.gave_up && rc_now() < end; candidate = candidate->next) {
		if (candidate->due) {
			hand_over(engine, candidate);
			pass_classes_on(engine);
			name_first_types(engine);
			await_allocations(engine);
			pass_classes_on(engine);
		}
		if (candidate->patched && candidate->copy_count)
			rc_links_close_in_background(
				&kernel_find_probed(engine->uprobes, candidate->image)->counting);
	}
	setpriority(PRIO_PROCESS, 0, priority);
	LL_SEARCH_SCALAR(engine->candidates, candidate, due, true);
	if (candidate)
		return true;
	/* Only now, as naming the last counts can take long. */
	LL_FOREACH(engine->candidates, candidate) {
		if (candidate->patched && candidate->copy_count) {
			kernel_detach(&engine->uprobes->base, candidate->image);
			rc_inline_follow_on(engine->inlined, candidate->image);
			drop_copies(candidate, NULL);
		}
	}
	set_timer(engine);
	return false;
}

static void mark_busy_as_due(struct auto_engine *engine)
{
	struct candidate *candidate;
	double most = 0;

	LL_FOREACH(engine->candidates, candidate)
		most = fmax(most, candidate->cpu_in_excess);
	LL_FOREACH(engine->candidates, candidate)
		candidate->due |= !candidate->patched && candidate->copy_count &&
				  candidate->cpu_in_excess > LEAST_SHARE_OF_BUSIEST * most;
}

/* Returns the CPU time of those on uprobes since the last call. */
static double account_cpu(struct auto_engine *engine)
{
	struct candidate *candidate;
	double sum = 0;

	LL_FOREACH(engine->candidates, candidate) {
		double used = candidate->patched ? 0
						 : fmax(0, rc_image_cpu_seconds(candidate->image) -
								   candidate->cpu_seconds);

		candidate->cpu_seconds += used;
		candidate->cpu_in_excess = (engine->excess ? candidate->cpu_in_excess : 0) + used;
		sum += used;
	}
	return sum;
}

static void check_cost(struct auto_engine *engine)
{
	struct kernel_engine *uprobes = engine->uprobes;
	double now = rc_now();

	kernel_collect_calls(uprobes);
	if (!engine->excess) {
		engine->excess_start = engine->window_start;
		engine->calls_before_excess = engine->calls_before;
	}

	double over = (double)(uprobes->meter.calls - engine->calls_before) *
			      rc_meter_call_cost(&uprobes->meter) -
		      ALLOWED_SHARE * fmax(now - engine->window_start, account_cpu(engine));

	engine->window_start = now;
	engine->calls_before = uprobes->meter.calls;
	engine->excess = fmax(0, engine->excess + over);
	engine->dear_windows = over > 0 ? engine->dear_windows + 1 : 0;
	if (engine->dear_windows < DEAR_WINDOWS && engine->excess < MOST_EXCESS_SECONDS)
		return;
	engine->call_rate = (double)(uprobes->meter.calls - engine->calls_before_excess) /
			    (now - engine->excess_start);
	engine->excess = engine->dear_windows = 0;
	mark_busy_as_due(engine);
}

static void sync_counts(struct rc_engine *base, enum rc_sync depth)
{
	struct auto_engine *engine = state_of(base);
	uint64_t ticks;

	/* Other depths come from threads that hold a part of the target. */
	bool may_patch = depth == RC_UPKEEP && !base->gave_up;

	if (may_patch && read(engine->timer_fd, &ticks, sizeof(ticks)) > 0)
		check_cost(engine);

	/* Naming can read debug information for seconds. It waits while a handover may be near. */
	bool undecided = engine->candidates &&
			 (engine->dear_windows || !engine->uprobes->meter.calls) &&
			 rc_now() < engine->last_naming + (DEAR_WINDOWS + 1) * WINDOW_SECONDS;

	if (may_patch && (hand_over_due(engine) || undecided)) {
		ring_buffer__consume(engine->uprobes->captured);
	} else {
		kernel_sync(&engine->uprobes->base, depth);
		engine->last_naming = rc_now();
	}
	if (engine->inlined)
		rc_inline_ops.sync(engine->inlined, depth);
}

static struct rc_error *attach(struct rc_engine *base, struct rc_image *image,
			       const struct rc_runtime_copy *copies, size_t count)
{
	struct auto_engine *engine = state_of(base);
	struct candidate *candidate = find_candidate(engine, image);

	engine->uprobes->base.paused = base->paused;
	/* A command's slowness is its own user's choice. */
	if (image->followed || !rc_engine_serves(&rc_inline_ops, &engine->uprobes->options))
		return uprobe_attach(&engine->uprobes->base, image, copies, count);
	if (!candidate) {
		candidate = rc_calloc(1, sizeof(*candidate));
		*candidate =
			(struct candidate){ image, .cpu_seconds = rc_image_cpu_seconds(image) };
		LL_PREPEND(engine->candidates, candidate);
		/* Its threads may be in the stubs, where no handover could tell what was counted.
		 */
		candidate->patched = rc_inline_is_inherited(image, copies);
	}
	if (candidate->patched)
		return patch(engine, candidate, copies, count);
	RC_TRY(uprobe_attach_for_handover(&engine->uprobes->base, image, copies, count));
	for (size_t i = 0; i < count; i++)
		RC_PUSH(candidate->copies, candidate->copy_count, rc_engine_clone_copy(&copies[i]));
	set_timer(engine);
	return NULL;
}

static void resume(struct rc_engine *base)
{
	struct auto_engine *engine = state_of(base);

	base->paused = false;
	engine->window_start = engine->last_naming = rc_now();
	account_cpu(engine);
	kernel_resume(&engine->uprobes->base);
	if (engine->inlined)
		rc_inline_ops.resume(engine->inlined);
}

static void unload(struct rc_engine *base, struct rc_image *image, const struct rc_module *module)
{
	struct auto_engine *engine = state_of(base);
	struct candidate *candidate = find_candidate(engine, image);

	rc_uprobe_ops.unload(&engine->uprobes->base, image, module);
	if (engine->inlined)
		rc_inline_ops.unload(engine->inlined, image, module);
	if (candidate)
		drop_copies(candidate, module);
}

static void detach(struct rc_engine *base, struct rc_image *image)
{
	struct auto_engine *engine = state_of(base);
	struct candidate *candidate = find_candidate(engine, image);

	kernel_detach(&engine->uprobes->base, image);
	if (engine->inlined)
		rc_inline_ops.detach(engine->inlined, image);
	if (!candidate)
		return;
	drop_copies(candidate, NULL);
	LL_DELETE(engine->candidates, candidate);
	free(candidate->copies);
	free(candidate);
	set_timer(engine);
}

static void stop(struct rc_engine *base)
{
	struct auto_engine *engine = state_of(base);

	/* First the dear ones. */
	kernel_stop(&engine->uprobes->base);
	if (engine->inlined)
		rc_inline_ops.stop(engine->inlined);
}

static void close_engine(struct rc_engine *base)
{
	struct auto_engine *engine = state_of(base);

	if (engine->inlined)
		rc_inline_ops.close(engine->inlined);
	kernel_close(&engine->uprobes->base);
	rc_close_at(&engine->timer_fd);
	rc_close_at(&base->wake_fd);
	free(engine);
}

static struct rc_error *open_engine(const struct rc_engine_options *options,
				    struct rc_profile *profile, struct rc_engine **result)
{
	struct rc_engine *uprobes;

	RC_TRY(rc_uprobe_ops.open(options, profile, &uprobes));

	struct auto_engine *engine = rc_calloc(1, sizeof(*engine));

	engine->base = (struct rc_engine){ &rc_auto_ops, uprobes->method,
					   .wake_fd = epoll_create1(EPOLL_CLOEXEC) };
	engine->uprobes = kernel_state(uprobes);
	engine->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (engine->base.wake_fd < 0 || engine->timer_fd < 0) {
		struct rc_error *error = rc_error_new(errno, NULL, "cannot watch the probes' cost");

		close_engine(&engine->base);
		return error;
	}
	wake_on(engine, uprobes->wake_fd);
	wake_on(engine, engine->timer_fd);
	profile->engine = rc_uprobe_ops.name;
	*result = &engine->base;
	return NULL;
}

const struct rc_engine_ops rc_auto_ops = {
	.name = "auto",
	.deepest = RC_STACKS,
	.sends_events = true,
	.open = open_engine,
	.close = close_engine,
	.attach = attach,
	.resume = resume,
	.unload = unload,
	.detach = detach,
	.sync = sync_counts,
	.stop = stop,
};
