#include "session/holds.h"

#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/capabilities.h"
#include "base/clock.h"
#include "target/process.h"
#include "target/tracee.h"

/* Before Linux 6.0 a waiting thread keeps its CPU, so some listener must be on another. */
#define LISTENERS 2
#define MAX_HOLDS 512
#define STACK_BYTES (8U << 20)
/* A thread whose wait has run out may be in any call, which a stop would disturb. */
#define LATEST_SHARE_OF_WAIT 0.75
/* Forks and library loads are held for this long in a burst, and this share of the time after it.
 */
#define BURST_SECONDS 3.0
#define ALLOWED_SHARE 0.05
#define STOP_SECONDS 1
/* Above that of a guardian or a heap's copier, which can run for long. */
#define REAL_TIME_PRIORITY 2
#define HIGHEST_NICE (-20)

/* A place in the queue. The first has the turn. */
struct place {
	pthread_cond_t first;
	struct place *prev;
	struct place *next;
};

struct hold {
	struct rc_holds *holds;
	struct rc_watch_event event;
	struct hold *next;
};

struct rc_holds {
	struct rc_hooks *hooks;
	rc_hold_handler *handle;
	void *context;
	cpu_set_t cpus;
	pthread_t listeners[LISTENERS];
	size_t listener_count;
	pthread_mutex_t reading;
	int stop_fd;
	int wake_fd;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t idle;
	struct place *queue;
	struct place session;
	struct hold *active;
	size_t active_count;
	struct rc_watch_event *misses;
	size_t miss_count;
	bool stopped;
	double allowance_full_at; /* as the time of turns is paid off at ALLOWED_SHARE */
	double starved_seconds;	  /* of all turns so far, spent waiting for a CPU */
	double held_seconds;
};

/* False once `deadline` has passed. */
static bool wait_until(struct rc_holds *holds, pthread_cond_t *condition, double deadline)
{
	struct timespec time = { (time_t)deadline, (long)((deadline - floor(deadline)) * 1e9) };

	if (rc_now() >= deadline)
		return false;
	pthread_cond_clockwait(condition, &holds->lock, CLOCK_MONOTONIC, &time);
	return true;
}

static void leave_queue(struct rc_holds *holds, struct place *place)
{
	pthread_mutex_lock(&holds->lock);
	DL_DELETE(holds->queue, place);
	if (holds->queue)
		pthread_cond_signal(&holds->queue->first);
	pthread_mutex_unlock(&holds->lock);
}

void rc_holds_give_turn(struct rc_holds *holds)
{
	leave_queue(holds, &holds->session);
}

void rc_holds_take_turn(struct rc_holds *holds)
{
	struct place *place = &holds->session;

	pthread_mutex_lock(&holds->lock);

	/* Next in line, so that a storm of forks cannot starve the clock and Ctrl-C. */
	struct place *current = holds->queue;

	DL_APPEND_ELEM(holds->queue, current, place);
	while (holds->queue != place)
		pthread_cond_wait(&place->first, &holds->lock);
	pthread_mutex_unlock(&holds->lock);
}

static void note_miss(struct rc_holds *holds, const struct rc_watch_event *event)
{
	pthread_mutex_lock(&holds->lock);

	size_t i = 0;

	while (i < holds->miss_count &&
	       (holds->misses[i].pid != event->pid || holds->misses[i].hook != event->hook))
		i++;
	if (i == holds->miss_count)
		RC_PUSH(holds->misses, holds->miss_count, *event);
	eventfd_write(holds->wake_fd, 1);
	pthread_mutex_unlock(&holds->lock);
}

static void set_real_time(bool on)
{
	sched_setscheduler(0, on ? SCHED_FIFO : SCHED_OTHER,
			   &(struct sched_param){ on ? REAL_TIME_PRIORITY : 0 });
}

/* It stands still while this thread waits for a CPU, as the target would have had to. */
static double own_clock(void)
{
	RC_AUTO_FREE char *text = rc_proc_text(gettid(), "schedstat");
	const char *waited = text ? strchr(text, ' ') : NULL;

	return rc_now() - (waited ? strtod(waited, NULL) / 1e9 : 0);
}

/* The others come once, and moving probes off an exiting thread can take the kernel seconds. */
static bool is_rationed(enum rc_hook hook)
{
	return hook == RC_HOOK_FORK || hook == RC_HOOK_SPAWN || hook == RC_HOOK_LIBRARIES;
}

static void handle_in_turn(const struct hold *hold, enum rc_hook hook, pid_t pid, pid_t thread)
{
	struct rc_holds *holds = hold->holds;
	struct place place = { .first = PTHREAD_COND_INITIALIZER };

	set_real_time(false);
	sched_setaffinity(0, sizeof(holds->cpus), &holds->cpus);
	pthread_mutex_lock(&holds->lock);
	DL_APPEND(holds->queue, &place);

	double deadline = rc_now() + RC_HOLD_SECONDS - holds->starved_seconds;

	while (holds->queue != &place && !holds->stopped &&
	       wait_until(holds, &place.first, deadline + holds->starved_seconds))
		continue;

	bool stopped = holds->stopped;
	bool has_turn = holds->queue == &place && !stopped;

	pthread_mutex_unlock(&holds->lock);
	if (has_turn) {
		double start = rc_now();
		double own_start = own_clock();

		holds->handle(holds->context, hook, pid, thread);

		double cost = own_clock() - own_start;

		pthread_mutex_lock(&holds->lock);
		holds->starved_seconds += rc_now() - start - cost;
		if (is_rationed(hold->event.hook))
			holds->allowance_full_at =
				fmax(holds->allowance_full_at, start) + cost / ALLOWED_SHARE;
		pthread_mutex_unlock(&holds->lock);
	} else if (!stopped) {
		note_miss(holds, &hold->event);
	}
	leave_queue(holds, &place);
}

static void hold_child(const struct hold *hold, struct rc_tracee *tracee)
{
	RC_AUTO_FREE char *executable = rc_process_executable((pid_t)hold->event.pid);
	struct rc_tracee child;
	bool shares_memory;
	bool born = rc_tracee_run_to_fork(tracee, &child, &shares_memory);

	rc_hooks_set_traced(hold->holds->hooks, &hold->event, false);
	rc_tracee_detach(tracee);
	if (!born)
		return;
	if (rc_tracee_await_stop(&child) &&
	    (!shares_memory || (rc_tracee_run_to_exec(&child, true) && executable &&
				rc_process_runs(child.thread, executable))))
		handle_in_turn(hold, hold->event.hook, child.thread, child.thread);
	rc_tracee_detach(&child);
}

static void hold_thread(const struct hold *hold, struct rc_tracee *tracee)
{
	enum rc_hook hook = hold->event.hook;
	pid_t pid = (pid_t)hold->event.pid;

	if (rc_tracee_await_stop(tracee)) {
		if (hook == RC_HOOK_FORK || hook == RC_HOOK_SPAWN) {
			hold_child(hold, tracee);
			return;
		}
		handle_in_turn(hold, hook == RC_HOOK_EXEC ? RC_HOOK_EXIT : hook, pid,
			       tracee->thread);
		if (hook == RC_HOOK_EXEC && rc_tracee_run_to_exec(tracee, false))
			handle_in_turn(hold, hook, pid, tracee->thread);
	}
	rc_hooks_set_traced(hold->holds->hooks, &hold->event, false);
	rc_tracee_detach(tracee);
}

static bool may_trace(const struct hold *hold)
{
	enum rc_hook hook = hold->event.hook;

	/* Under any other tracer, a set-user-ID program starts without its privileges. */
	return (hook != RC_HOOK_EXEC && hook != RC_HOOK_SPAWN) ||
	       rc_capabilities_held(RC_CAP(SYS_PTRACE));
}

static void serve(const struct hold *hold)
{
	const struct rc_watch_event *event = &hold->event;
	struct rc_hooks *hooks = hold->holds->hooks;
	pid_t pid = (pid_t)event->pid;
	pid_t thread =
		rc_process_find_thread(pid, (pid_t)event->inner_thread, (pid_t)event->thread);
	struct rc_tracee tracee;

	/* Its probe reports the miss. */
	if (rc_now() - (double)event->time / 1e9 >
	    LATEST_SHARE_OF_WAIT * rc_hooks_wait_seconds(hooks))
		return;
	if (thread && may_trace(hold) && rc_tracee_seize(&tracee, thread)) {
		rc_hooks_set_traced(hooks, event, true);
		rc_hooks_release(hooks, event);
		hold_thread(hold, &tracee);
		return;
	}
	/* Its wait in the probe may be long enough. A fork or an exec is noticed afterwards. */
	if (event->hook != RC_HOOK_FORK && event->hook != RC_HOOK_SPAWN)
		handle_in_turn(hold, event->hook == RC_HOOK_EXEC ? RC_HOOK_EXIT : event->hook, pid,
			       0);
	rc_hooks_release(hooks, event);
}

static void finish(struct hold *hold)
{
	struct rc_holds *holds = hold->holds;

	pthread_mutex_lock(&holds->lock);
	LL_DELETE(holds->active, hold);
	holds->held_seconds += rc_now() - (double)hold->event.time / 1e9;
	if (!--holds->active_count)
		pthread_cond_signal(&holds->idle);
	free(hold);
	pthread_mutex_unlock(&holds->lock);
}

/* When this thread ends, the kernel lets go of whatever it still traces. */
static void *run_hold(void *hold)
{
	serve(hold);
	finish(hold);
	return NULL;
}

/* On those CPUs, if there are any. */
static bool start_thread(pthread_t *thread, const cpu_set_t *cpus, void *(*run)(void *),
			 void *context)
{
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	if (CPU_COUNT(cpus))
		pthread_attr_setaffinity_np(&attributes, sizeof(*cpus), cpus);

	bool started = !pthread_create(thread, &attributes, run, context);

	pthread_attr_destroy(&attributes);
	return started;
}

static bool start_hold(struct rc_holds *holds, const struct rc_watch_event *event)
{
	struct hold *hold = rc_calloc(1, sizeof(*hold));
	cpu_set_t others = holds->cpus;
	pthread_t thread;

	*hold = (struct hold){ .holds = holds, .event = *event };
	pthread_mutex_lock(&holds->lock);
	LL_PREPEND(holds->active, hold);

	bool too_dear = is_rationed(event->hook) &&
			(holds->allowance_full_at - rc_now()) * ALLOWED_SHARE > BURST_SECONDS;
	bool started = ++holds->active_count <= MAX_HOLDS && !holds->stopped && !too_dear;

	pthread_mutex_unlock(&holds->lock);
	CPU_CLR(event->cpu, &others);
	started = started && start_thread(&thread, &others, run_hold, hold);
	if (started)
		pthread_detach(thread);
	else
		finish(hold);
	return started;
}

static void on_event(void *context, const struct rc_watch_event *event)
{
	struct rc_holds *holds = context;

	if (!event->missed && start_hold(holds, event))
		return;
	if (event->missed || !__atomic_load_n(&holds->stopped, __ATOMIC_RELAXED))
		note_miss(holds, event);
	if (!event->missed)
		rc_hooks_release(holds->hooks, event);
}

static void *listen_for_events(void *context)
{
	struct rc_holds *holds = context;
	struct pollfd waits[] = { { holds->stop_fd, POLLIN, 0 },
				  { rc_hooks_fd(holds->hooks), POLLIN, 0 } };

	/*
	 * The target's thread is using a CPU until we have run. Holds inherit both settings. The
	 * nice value serves in their turns, and in a cgroup that is given no real time.
	 */
	setpriority(PRIO_PROCESS, 0, HIGHEST_NICE);
	set_real_time(true);
	while (!waits[0].revents) {
		poll(waits, RC_LENGTH(waits), -1);
		pthread_mutex_lock(&holds->reading);
		if (!rc_hooks_read(holds->hooks, on_event, holds))
			note_miss(holds, &(struct rc_watch_event){ 0 });
		pthread_mutex_unlock(&holds->reading);
	}
	return NULL;
}

/* They share out our CPUs. */
static bool start_listeners(struct rc_holds *holds)
{
	cpu_set_t shares[LISTENERS] = { 0 };

	sched_getaffinity(0, sizeof(holds->cpus), &holds->cpus);
	for (size_t cpu = 0, given = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &holds->cpus)) {
			CPU_SET(cpu, &shares[given % LISTENERS]);
			given++;
		}
	}
	while (holds->listener_count < LISTENERS &&
	       start_thread(&holds->listeners[holds->listener_count],
			    &shares[holds->listener_count], listen_for_events, holds))
		holds->listener_count++;
	return holds->listener_count;
}

struct rc_holds *rc_holds_start(struct rc_hooks *hooks, rc_hold_handler *handle, void *context)
{
	struct rc_holds *holds = rc_calloc(1, sizeof(*holds));

	*holds = (struct rc_holds){ .hooks = hooks,
				    .handle = handle,
				    .context = context,
				    .stop_fd = eventfd(0, EFD_CLOEXEC),
				    .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				    .reading = PTHREAD_MUTEX_INITIALIZER,
				    .lock = PTHREAD_MUTEX_INITIALIZER,
				    .idle = PTHREAD_COND_INITIALIZER,
				    .session.first = PTHREAD_COND_INITIALIZER };
	rc_holds_take_turn(holds);
	if (holds->stop_fd >= 0 && holds->wake_fd >= 0 && start_listeners(holds))
		return holds;
	holds->stopped = true;
	rc_holds_free(holds);
	return NULL;
}

void rc_holds_stop(struct rc_holds *holds)
{
	double deadline = rc_now() + STOP_SECONDS;
	struct place *place;

	if (holds->stopped)
		return;
	pthread_mutex_lock(&holds->lock);
	__atomic_store_n(&holds->stopped, true, __ATOMIC_RELAXED);
	DL_FOREACH(holds->queue, place)
		pthread_cond_signal(&place->first);
	pthread_mutex_unlock(&holds->lock);
	rc_hooks_disable(holds->hooks);
	eventfd_write(holds->stop_fd, 1);
	for (size_t i = 0; i < holds->listener_count; i++)
		pthread_join(holds->listeners[i], NULL);

	pthread_mutex_lock(&holds->lock);
	while (holds->active && wait_until(holds, &holds->idle, deadline))
		continue;
	pthread_mutex_unlock(&holds->lock);
}

void rc_holds_free(struct rc_holds *holds)
{
	rc_holds_stop(holds);
	/* A hold whose thread is blocked, before an exec for example, ends with us. */
	if (rc_holds_busy(holds, 0))
		return;
	rc_hooks_close(holds->hooks);
	rc_close_at(&holds->stop_fd);
	rc_close_at(&holds->wake_fd);
	free(holds->misses);
	free(holds);
}

bool rc_holds_busy(struct rc_holds *holds, pid_t pid)
{
	bool busy = false;

	pthread_mutex_lock(&holds->lock);
	for (const struct hold *hold = holds->active; hold; hold = hold->next)
		busy |= !pid || hold->event.pid == (uint32_t)pid;
	pthread_mutex_unlock(&holds->lock);
	return busy;
}

int rc_holds_fd(const struct rc_holds *holds)
{
	return holds->wake_fd;
}

size_t rc_holds_take_misses(struct rc_holds *holds, struct rc_watch_event **misses)
{
	pthread_mutex_lock(&holds->lock);

	size_t count = holds->miss_count;

	if (count)
		eventfd_read(holds->wake_fd, &(eventfd_t){ 0 });
	*misses = holds->misses;
	holds->misses = NULL;
	holds->miss_count = 0;
	pthread_mutex_unlock(&holds->lock);
	return count;
}

double rc_holds_seconds(struct rc_holds *holds)
{
	pthread_mutex_lock(&holds->lock);

	double seconds = holds->held_seconds;

	pthread_mutex_unlock(&holds->lock);
	return seconds;
}
