/* Targets that are already running, or that someone else starts: -p, --exe and --wait. */
#include <errno.h>
#include <math.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/log.h"
#include "session/find.h"
#include "session/running.h"
#include "target/process.h"

/* `./app & rcprobe -p $!` can get here before the program has loaded its libraries. */
#define STARTUP_GRACE_SECONDS 0.25
#define SEARCH_SECONDS 0.02
/* On a machine with many processes, searching takes at most one part in this many of our time. */
#define SEARCH_DUTY 20

struct running {
	double next_search;
	int ancestor_fd; /* of -p, whose id may be reused while we wait */
};

static bool is_watched(void *session, pid_t pid)
{
	return changes_have(session, pid);
}

static struct rc_error *begin(struct rc_session *session, struct rc_image *image, bool has_workers)
{
	struct watched *watched = session_watch(session, image);

	watched->has_workers = has_workers;
	return changes_begin(session, watched);
}

/* The process of -p, which has no runtime: it may load one, or fork workers that do. */
static void watch_ancestor(struct rc_session *session, bool has_workers)
{
	struct rc_process_status status;
	struct rc_image *image = NULL;

	if (!rc_process_status(session->target->pid, &status))
		return;

	struct watched *watched = changes_find(session, status.pid);

	if (watched) {
		watched->has_workers |= has_workers;
		session_tolerate(session, changes_begin(session, watched));
		return;
	}
	session_tolerate(session, rc_image_open(status.pid, &image));
	if (image)
		session_tolerate(session, begin(session, image, has_workers));
}

/* Attaching to hundreds of workers takes seconds, which must not pass for counted time. */
static void start_together(struct rc_session *session)
{
	struct watched *watched;

	DL_FOREACH(session->watched, watched)
		watched->cpu_seconds = rc_image_cpu_seconds(watched->image);
	if (session->started)
		session_start_clock(session);
	session->engine->ops->resume(session->engine);
}

static struct rc_error *search(struct rc_session *session)
{
	struct rc_found found;
	struct rc_error *error = rc_find_targets(session->target, is_watched, session, &found);

	session->engine->paused = !session->started && found.count;
	for (size_t i = 0; !error && i < found.count; i++) {
		error = begin(session, found.images[i], false);
		found.images[i] = NULL;
		/* One of many may end at any time, as workers do. */
		if (error && error->code == ESRCH && (session->target->exe || found.are_workers)) {
			rc_error_free(error);
			error = NULL;
		}
	}
	if (!error && found.are_workers)
		watch_ancestor(session, true);
	if (!error && found.count)
		changes_add_workers(session);
	if (session->engine->paused)
		start_together(session);
	session_announce(session);
	rc_found_destroy(&found);
	return error;
}

static struct rc_error *start(struct rc_session *session)
{
	const struct rc_target_options *target = session->target;
	struct running *running = session->source_state = rc_calloc(1, sizeof(*running));
	double deadline = rc_now() + (target->wait ? 0 : STARTUP_GRACE_SECONDS);

	running->ancestor_fd = target->pid ? rc_process_handle(target->pid) : -1;
	changes_start(session);
	RC_TRY(search(session));
	while (!session->watched && rc_now() < deadline) {
		session_sleep(session, SEARCH_SECONDS);
		RC_TRY(search(session));
	}
	if (session->watched)
		return NULL;
	if (!target->wait)
		return rc_no_target_error(target, true);
	if (target->pid && !target->exe)
		watch_ancestor(session, false);
	rc_log("Waiting for %s to start", target->exe ?: "the program");
	return NULL;
}

static bool serve(struct rc_session *session)
{
	const struct rc_target_options *target = session->target;
	struct running *running = session->source_state;

	if (session->suspension_asked)
		rc_log("rcprobe: not suspending, as the probes would stay in; Ctrl-C ends the run");
	session->suspension_asked = false;
	changes_keep_up(session);
	session_announce(session);
	if (!target->wait || (target->pid && rc_process_has_exited(running->ancestor_fd)))
		return session->watched || (session->holds && rc_holds_busy(session->holds, 0));

	double start = rc_now();

	/* Without --exe, -p means one process at a time. */
	if (start >= running->next_search && (target->exe || !session->profile->attached)) {
		size_t attached = session->profile->attached;
		double before = rc_clock_seconds(CLOCK_THREAD_CPUTIME_ID);

		session_tolerate(session, search(session));

		/* Neither an attach nor a wait for a busy CPU says what a search costs. */
		double cost = session->profile->attached > attached
				      ? 0
				      : rc_clock_seconds(CLOCK_THREAD_CPUTIME_ID) - before;

		running->next_search = start + fmax(SEARCH_SECONDS, SEARCH_DUTY * cost);
	}
	return true;
}

static struct rc_error *stop(struct rc_session *session)
{
	session_announce(session);
	return session->started ? NULL : rc_no_target_error(session->target, false);
}

static int close_source(struct rc_session *session)
{
	struct running *running = session->source_state;

	if (running)
		rc_close_at(&running->ancestor_fd);
	free(running);
	return 0;
}

const struct source_ops running_source = { start, serve, changes_stop, stop, close_source };
