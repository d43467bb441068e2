#include "target/sleep.h"

#include <sched.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "target/process.h"

/* More than the scheduler's clock can run ahead of ours. */
#define CLOCK_DRIFT 0.001
#define OFFSET_LIFETIME_SECONDS 0.05
/* More CPU time than a woken thread needs to return from its call. */
#define RETURN_NANOSECONDS 100000

static uint64_t switches_of(pid_t thread)
{
	return rc_proc_number(thread, "status", "\nvoluntary_ctxt_switches:", 10);
}

static uint64_t run_time_of(pid_t thread)
{
	return rc_proc_number(thread, "schedstat", "", 10);
}

/* False unless it is off the CPU, in a system call. */
static bool read_call(pid_t thread, struct rc_sleep *sleep)
{
	RC_AUTO_FREE char *text = rc_proc_text(thread, "syscall");
	char *end = text;

	if (text)
		sleep->call.number = strtol(text, &end, 10);
	if (end == text || sleep->call.number < 0)
		return false;
	for (size_t i = 0; i < RC_LENGTH(sleep->call.arguments); i++)
		sleep->call.arguments[i] = strtoull(end, &end, 16);
	sleep->stack_pointer = strtoull(end, &end, 16);
	sleep->program_counter = strtoull(end, &end, 16);
	return true;
}

/* When it last ran, by the scheduler's clock of that CPU; or 0. */
static double last_ran(pid_t thread)
{
	RC_AUTO_FREE char *text = rc_proc_text(thread, "sched");
	const char *line = text ? strstr(text, "\nse.exec_start         ") : NULL;
	const char *colon = line ? strchr(line, ':') : NULL;
	char *end;

	if (!colon)
		return 0;

	double milliseconds = (double)strtoull(colon + 1, &end, 10);

	return milliseconds / 1e3 + (*end == '.' ? (double)strtoull(end + 1, NULL, 10) / 1e9 : 0);
}

/*
 * Our clock minus the scheduler's. That one leaves out stolen time and so differs from CPU to CPU;
 * we migrate to `cpu` to read it.
 */
static bool read_offset(int cpu, double *offset)
{
	cpu_set_t before;
	cpu_set_t there;

	CPU_ZERO(&there);
	CPU_SET(cpu, &there);
	if (sched_getaffinity(0, sizeof(before), &before) ||
	    sched_setaffinity(0, sizeof(there), &there))
		return false;
	rc_clock_seconds(CLOCK_THREAD_CPUTIME_ID); /* updates our own se.exec_start */

	double theirs = last_ran(gettid());

	*offset = rc_now() - theirs;
	sched_setaffinity(0, sizeof(before), &before);
	return theirs;
}

/* A lower bound. */
static double seconds_since_run(pid_t thread)
{
	static struct {
		double offset;
		double taken;
	} clocks[CPU_SETSIZE];
	double ran = last_ran(thread);
	int cpu = rc_thread_last_cpu(thread);

	if (!ran || cpu < 0 || cpu >= CPU_SETSIZE)
		return 0;
	if (rc_now() - clocks[cpu].taken > OFFSET_LIFETIME_SECONDS) {
		if (!read_offset(cpu, &clocks[cpu].offset))
			return 0;
		clocks[cpu].taken = rc_now();
	}

	double age = rc_now() - clocks[cpu].offset - ran;

	return age > 0 ? age * (1 - CLOCK_DRIFT) : 0;
}

static bool is_in_state(pid_t thread, char state)
{
	struct rc_process_status status;

	return rc_process_status(thread, &status) && status.state == state;
}

void rc_sleep_update(pid_t thread, struct rc_sleep *sleep)
{
	struct rc_sleep found = { .seen = true, .switches = switches_of(thread) };
	struct rc_blocking blocking;

	if ((sleep->seen && found.switches == sleep->switches) || !read_call(thread, &found))
		return;
	found.needs_restart = rc_blocking_describe(thread, &found.call, &blocking);
	if (!found.needs_restart) {
		/* If it is stopped, the call may be one that has just been cut short. */
		if (!sleep->needs_restart || is_in_state(thread, 'S'))
			*sleep = found;
		return;
	}

	double age = seconds_since_run(thread);

	found.fragile = blocking.fragile;
	found.run_time = run_time_of(thread);
	found.since_is_exact = age;
	found.since = rc_now() - age;
	found.deadline = blocking.form ? found.since + blocking.timeout : 0;
	if (is_in_state(thread, 'S') && rc_sleep_continues(thread, &found))
		*sleep = found;
}

static bool has_run(pid_t thread, const struct rc_sleep *sleep)
{
	return run_time_of(thread) > sleep->run_time + RETURN_NANOSECONDS;
}

void rc_sleep_look(pid_t thread, struct rc_sleep *sleep)
{
	if (sleep->needs_restart && has_run(thread, sleep))
		*sleep = (struct rc_sleep){ 0 };
	rc_sleep_update(thread, sleep);
	if (sleep->seen)
		return;
	*sleep = (struct rc_sleep){ .runnable = true,
				    .run_time = run_time_of(thread),
				    .switches = switches_of(thread) };

	int policy = sched_getscheduler(thread) & ~SCHED_RESET_ON_FORK;
	/* A real-time thread could keep us waiting for its CPU for ever. */
	double age = policy == SCHED_FIFO || policy == SCHED_RR ? 0 : seconds_since_run(thread);

	sleep->since = rc_now() - age;
}

bool rc_sleep_may_be_ending(pid_t thread, const struct rc_sleep *sleep)
{
	return sleep->runnable && sleep->run_time && !has_run(thread, sleep) &&
	       switches_of(thread) == sleep->switches && is_in_state(thread, 'R');
}

bool rc_sleep_continues(pid_t thread, const struct rc_sleep *sleep)
{
	struct rc_sleep now;

	/* In this order: to be off the CPU again, it would have had to switch. */
	return sleep->seen && read_call(thread, &now) && switches_of(thread) == sleep->switches;
}

bool rc_sleep_was_last(pid_t thread, const struct rc_sleep *sleep)
{
	return sleep && (sleep->needs_restart || sleep->runnable) &&
	       switches_of(thread) <= sleep->switches + sleep->stops;
}
