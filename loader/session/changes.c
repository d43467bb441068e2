/* A running target's forks, execs and libraries: seen by a hook in time, or found late and said. */
#include <math.h>
#include <string.h>
#include <utlist.h>

#include "base/clock.h"
#include "session/running.h"
#include "target/process.h"

/* Looking for changes takes at most one part in this many of our time. */
#define LOOK_DUTY 100
#define URGENT_DUTY 10 /* when there is known to be a new child */
#define LOOK_SECONDS 0.05
/* With hooks, only a worker that another program started can still be unknown. */
#define RARE_LOOK_SECONDS 2.0
/* The sampler attaches to a child that is running already; it may be this late. */
#define SAMPLER_DELAY_SECONDS 0.5

struct watched *changes_find(const struct rc_session *session, pid_t pid)
{
	struct watched *watched;

	DL_FOREACH(session->watched, watched)
		if (watched->image->pid == pid)
			return watched;
	return NULL;
}

bool changes_have(const struct rc_session *session, pid_t pid)
{
	struct rc_process_status status;

	return changes_find(session, pid) ||
	       (session->holds && rc_process_status(pid, &status) && status.tracer &&
		rc_process_status(status.tracer, &status) && status.pid == getpid());
}

static bool follows_forks(const struct rc_session *session, const struct watched *watched)
{
	return !session->target->no_follow && (watched->counted || watched->has_workers);
}

static struct rc_error *place_hooks(const struct rc_session *session, struct watched *watched)
{
	if (!session->hooks)
		return NULL;
	RC_TRY(rc_hooks_place(session->hooks, &watched->hooked, watched->image,
			      follows_forks(session, watched)));
	rc_links_keep(&watched->hooked.links, watched->image);
	return NULL;
}

static void check_thread(struct rc_session *session, struct watched *watched, pid_t leaving)
{
	struct rc_image *image = watched->image;
	pid_t before = image->thread;

	rc_image_check_thread(image, leaving);
	if (!rc_links_keep(&watched->hooked.links, image)) {
		/* The engine's probes need to move too. */
		session->engine->ops->sync(session->engine, RC_SYNC_NAMES);
		rc_profile_warn_of_gap(session->profile,
				       "the main thread of process %d has exited, and forks and "
				       "libraries may have been missed for a moment",
				       image->pid);
		watched->missed_loads = true;
	}
	if (image->thread != before)
		session_tolerate(session, place_hooks(session, watched));
}

static struct rc_error *examine(struct rc_session *session, struct watched *watched)
{
	struct rc_error *error = session_examine(session, watched);

	session_tolerate(session, place_hooks(session, watched));
	return error;
}

struct rc_error *changes_begin(struct rc_session *session, struct watched *watched)
{
	struct rc_image *image = watched->image;

	watched->children_faults = rc_process_children_faults(image->pid);
	/* The engine first: it may have to stop every thread, which a hold would prevent. */
	RC_TRY(examine(session, watched));
	if (image->held_thread)
		return NULL;
	/* For what it loaded before the hooks were in. */
	session_tolerate(session, rc_image_refresh(image));
	if (watched->modules_examined < image->module_count)
		session_tolerate(session, examine(session, watched));
	return NULL;
}

/* Null if it is gone. */
static struct watched *add(struct rc_session *session, pid_t pid, bool is_worker, pid_t held)
{
	struct rc_image *image = NULL;

	session_tolerate(session, rc_image_open(pid, &image));
	if (!image)
		return NULL;

	struct watched *watched = session_watch(session, image);

	watched->is_worker = watched->has_workers = is_worker;
	image->held_thread = held;
	session_tolerate(session, changes_begin(session, watched));
	image->held_thread = 0;
	return watched;
}

/* The target is followed into any program. A worker that runs another is a worker no more. */
static void follow_exec(struct rc_session *session, struct watched *watched, pid_t held)
{
	const char *glob = session->target->exe;
	pid_t pid = watched->image->pid;
	bool is_worker = watched->is_worker;
	bool wanted = glob ? rc_process_matches(pid, glob)
			   : !is_worker || rc_process_runs(pid, watched->image->executable);

	session_unwatch(session, watched);
	watched = wanted ? add(session, pid, is_worker, held) : NULL;
	if (watched && !held && !session->engine->ops->samples)
		rc_profile_warn_of_gap(
			session->profile,
			"process %d exec'd %s; the new program's first moments are not counted",
			pid, basename(watched->image->executable));
}

static void on_hold(void *context, enum rc_hook hook, pid_t pid, pid_t thread)
{
	struct rc_session *session = context;
	struct watched *watched = changes_find(session, pid);

	if (hook == RC_HOOK_FORK || hook == RC_HOOK_SPAWN) {
		if (watched) /* an earlier process of that id */
			session_unwatch(session, watched);
		add(session, pid, true, thread);
		return;
	}
	if (!watched)
		return;
	if (hook == RC_HOOK_EXEC) {
		follow_exec(session, watched, thread);
		return;
	}
	if (hook == RC_HOOK_LIBRARIES) {
		watched->image->held_thread = thread;
		session_tolerate(session,
				 rc_image_refresh(watched->image) ?: examine(session, watched));
		watched->image->held_thread = 0;
	} else if (hook == RC_HOOK_LEADER_EXIT || hook == RC_HOOK_THREAD_EXIT) {
		check_thread(session, watched, watched->image->thread);
	} else {
		session_account_cpu(session, watched);
		session_list_threads(session, watched);
	}
	/* While the memory that has the names is still there. */
	session->engine->ops->sync(session->engine, RC_SYNC_NAMES);
}

/* Whether a search from another watched process would find its workers too. */
static bool is_covered(const struct rc_session *session, const struct watched *watched)
{
	struct rc_process_status status;
	const struct watched *parent =
		watched->is_worker && rc_process_status(watched->image->pid, &status)
			? changes_find(session, status.parent)
			: NULL;

	return parent && follows_forks(session, parent) &&
	       !strcmp(parent->image->executable, watched->image->executable);
}

/* Returns whether there were any. */
static bool add_unknown_workers(struct rc_session *session, bool late)
{
	struct watched *watched;
	bool found = false;

	DL_FOREACH(session->watched, watched) {
		RC_AUTO_FREE pid_t *workers = NULL;
		size_t count = follows_forks(session, watched) && !is_covered(session, watched)
				       ? rc_process_workers(watched->image->pid, &workers)
				       : 0;

		for (size_t i = 0; i < count; i++) {
			if (changes_have(session, workers[i]) || !add(session, workers[i], true, 0))
				continue;
			found = true;
			if (late)
				rc_profile_warn_of_gap(
					session->profile,
					"a worker of process %d was found late; its first moments "
					"are not counted",
					watched->image->pid);
		}
	}
	return found;
}

void changes_add_workers(struct rc_session *session)
{
	/* One may fork before it is hooked. Without hooks, new ones could come for ever. */
	for (int round = 0; round < 4 && add_unknown_workers(session, false); round++)
		continue;
}

static void on_miss(struct rc_session *session, const struct rc_watch_event *miss)
{
	struct watched *watched = changes_find(session, (pid_t)miss->pid);
	bool expected = session->engine->ops->samples &&
			rc_now() - (double)miss->time / 1e9 < SAMPLER_DELAY_SECONDS;

	if (miss->hook == RC_HOOK_FORK || miss->hook == RC_HOOK_SPAWN || !miss->pid)
		session->next_worker_search = session->earliest_worker_search;
	if (!miss->pid)
		rc_profile_warn_of_gap(session->profile,
				       "there were too many forks to keep up with");
	if (miss->hook == RC_HOOK_FORK && !expected)
		rc_profile_warn_of_gap(
			session->profile,
			"process %u forked a child that could not be held, whose first "
			"moments are not counted; --no-follow leaves children out",
			miss->pid);
	if (miss->hook == RC_HOOK_LIBRARIES)
		rc_profile_warn_of_gap(
			session->profile,
			"process %u loaded or unloaded a library and could not be held, "
			"so counts may be missing or have the wrong names",
			miss->pid);
	if (miss->hook == RC_HOOK_EXEC && !watched && !session->engine->ops->samples)
		rc_profile_warn_of_gap(
			session->profile,
			"process %u exec'd and could not be held, so the new program "
			"may not be counted",
			miss->pid);
	if (watched && miss->hook == RC_HOOK_LIBRARIES)
		watched->missed_loads = true;
}

static void take_misses(struct rc_session *session)
{
	RC_AUTO_FREE struct rc_watch_event *misses = NULL;
	size_t count = session->holds ? rc_holds_take_misses(session->holds, &misses) : 0;

	for (size_t i = 0; i < count; i++)
		on_miss(session, &misses[i]);
	if (session->holds)
		session->profile->held_seconds = rc_holds_seconds(session->holds);
}

/* All that shows, without BPF, of a child that came and went between two looks. */
static void check_children(struct rc_session *session, struct watched *watched)
{
	if (!session->hooks && follows_forks(session, watched) &&
	    rc_process_children_faults(watched->image->pid) > watched->children_faults)
		rc_profile_warn_of_gap(session->profile,
				       "process %d had children that may not have been counted: "
				       "following them takes CAP_BPF and CAP_PERFMON; --no-follow "
				       "leaves them out",
				       watched->image->pid);
}

static void look_for_libraries(struct rc_session *session, struct watched *watched)
{
	double before = rc_clock_seconds(CLOCK_THREAD_CPUTIME_ID);

	session_tolerate(session, rc_image_refresh(watched->image));
	watched->missed_loads = false;
	watched->next_refresh =
		rc_now() +
		fmax(LOOK_SECONDS, watched->counted * LOOK_DUTY *
					   (rc_clock_seconds(CLOCK_THREAD_CPUTIME_ID) - before));
	if (watched->counted && !session->engine->ops->samples)
		session_warn_of_new_runtimes(session, watched,
					     "whose first moments are not counted");
	session_tolerate(session, examine(session, watched));
}

static void keep_up_with(struct rc_session *session, struct watched *watched)
{
	struct rc_image *image = watched->image;

	check_children(session, watched);
	if (rc_process_has_exited(image->pidfd)) {
		session_unwatch(session, watched);
		return;
	}
	if (session->holds && rc_holds_busy(session->holds, image->pid))
		return;
	if (!rc_image_alive(image)) {
		follow_exec(session, watched, 0);
		return;
	}
	check_thread(session, watched, 0);
	if (watched->missed_loads ||
	    (!watched->hooked.sees_loads && rc_now() >= watched->next_refresh))
		look_for_libraries(session, watched);
}

void changes_keep_up(struct rc_session *session)
{
	struct watched *watched;
	struct watched *next;

	take_misses(session);
	DL_FOREACH_SAFE(session->watched, watched, next)
		keep_up_with(session, watched);
	if (rc_now() < session->next_worker_search)
		return;

	double before = rc_clock_seconds(CLOCK_THREAD_CPUTIME_ID);
	bool found = add_unknown_workers(session, !session->engine->ops->samples);
	double cost = found ? 0 : rc_clock_seconds(CLOCK_THREAD_CPUTIME_ID) - before;

	session->earliest_worker_search = rc_now() + URGENT_DUTY * cost;
	session->next_worker_search =
		rc_now() +
		fmax(session->hooks ? RARE_LOOK_SECONDS : LOOK_SECONDS, LOOK_DUTY * cost);
}

void changes_start(struct rc_session *session)
{
	unsigned uses = (session->engine->ops->samples ? 0 : RC_HOOKS_HOLD) |
			(session->target->no_follow ? 0 : RC_HOOKS_FORKS);

	session->hooks = uses ? rc_hooks_open(uses) : NULL;
	session->holds = session->hooks ? rc_holds_start(session->hooks, on_hold, session) : NULL;
	if (session->holds)
		session_wake_on(session, rc_holds_fd(session->holds));
	else
		session->hooks = NULL;
}

void changes_stop(struct rc_session *session)
{
	struct watched *watched;

	if (session->holds)
		rc_holds_stop(session->holds);
	take_misses(session);
	DL_FOREACH(session->watched, watched) {
		/* Now, so that the kernel's wait for them passes with that for the engine's. */
		rc_links_close_in_background(&watched->hooked.links);
		check_children(session, watched);
		if (!watched->hooked.sees_loads || watched->missed_loads)
			session_tolerate(session, rc_image_refresh(watched->image));
	}
}
