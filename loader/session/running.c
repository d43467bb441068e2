/* Targets that are already running, or that someone else starts: -p, --exe and --wait. */
#include <errno.h>
#include <math.h>
#include <string.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/log.h"
#include "session/find.h"
#include "session/state.h"
#include "target/process.h"

/* `./app & rcprobe -p $!` can get here before the program has loaded its libraries. */
#define STARTUP_GRACE_SECONDS 0.25
#define SEARCH_SECONDS 0.02
/* On a machine with many processes, searching takes at most one part in this many of our time. */
#define SEARCH_DUTY 20
#define REFRESH_SECONDS 2.0

struct running {
	double next_search;
	int ancestor_fd; /* of -p, whose id may be reused while we wait */
};

static bool is_watched(void *context, pid_t pid)
{
	const struct rc_session *session = context;
	const struct watched *watched;

	DL_FOREACH(session->watched, watched)
		if (watched->image->pid == pid)
			return true;
	return false;
}

static struct rc_error *search(struct rc_session *session)
{
	struct rc_found found;
	struct rc_error *error = rc_find_targets(session->target, is_watched, session, &found);

	for (size_t i = 0; !error && i < found.count; i++) {
		struct watched *watched = session_watch(session, found.images[i]);

		found.images[i] = NULL;
		watched->next_refresh = rc_now() + REFRESH_SECONDS;
		error = session_examine(session, watched);
		/* One of many may end at any time, as workers do. */
		if (error && error->code == ESRCH && session->target->exe) {
			rc_error_free(error);
			error = NULL;
		}
	}
	rc_found_destroy(&found);
	return error;
}

static void warn_of_workers(struct rc_session *session, pid_t pid)
{
	RC_AUTO_FREE pid_t *descendants = NULL;
	size_t count = rc_process_list(pid, &descendants);
	const char *executable = session->watched->image->executable;
	size_t workers = 0;

	for (size_t i = 0; i < count; i++) {
		RC_AUTO_FREE char *path = rc_process_executable(descendants[i]);

		workers += path && !strcmp(path, executable);
	}
	if (workers)
		rc_profile_warn(
			session->profile,
			"%zu of the descendants of process %d run the same program and are not "
			"counted; add --exe %s",
			workers, pid, basename(executable));
}

static struct rc_error *start(struct rc_session *session)
{
	const struct rc_target_options *target = session->target;
	struct running *running = session->source_state = rc_calloc(1, sizeof(*running));
	double deadline = rc_now() + (target->wait ? 0 : STARTUP_GRACE_SECONDS);

	running->ancestor_fd = target->pid ? rc_process_handle(target->pid) : -1;
	RC_TRY(search(session));
	while (!session->watched && rc_now() < deadline) {
		session_sleep(session, SEARCH_SECONDS);
		RC_TRY(search(session));
	}
	if (session->watched) {
		if (!target->exe)
			warn_of_workers(session, session->watched->image->pid);
		return NULL;
	}
	if (!target->wait)
		return rc_no_target_error(target, true);
	rc_log("Waiting for %s to start", target->exe ?: "the program");
	return NULL;
}

/* The process lives on as another program, which may have a runtime too. */
static void follow_exec(struct rc_session *session, pid_t pid)
{
	const char *glob = session->target->exe;
	struct rc_image *image = NULL;

	if (glob && !rc_process_matches(pid, glob))
		return;
	session_tolerate(session, rc_image_open(pid, &image));
	if (!image)
		return;
	rc_profile_warn_of_gap(
		session->profile,
		"process %d exec'd %s; the new program's first moments are not counted", pid,
		basename(image->executable));
	session_watch(session, image);
}

static void keep_up_with(struct rc_session *session, struct watched *watched)
{
	struct rc_image *image = watched->image;
	pid_t pid = image->pid;
	bool exited = rc_process_has_exited(image->pidfd);

	if (exited || !rc_image_alive(image)) {
		session_unwatch(session, watched);
		if (!exited)
			follow_exec(session, pid);
		return;
	}
	rc_image_check_thread(image, 0);
	if (!watched->counted || rc_now() >= watched->next_refresh) {
		session_tolerate(session, rc_image_refresh(image));
		watched->next_refresh = rc_now() + REFRESH_SECONDS;
	}
	if (watched->counted)
		session_warn_of_new_runtimes(session, watched,
					     "whose first moments are not counted");
	session_tolerate(session, session_examine(session, watched));
}

static bool serve(struct rc_session *session)
{
	const struct rc_target_options *target = session->target;
	struct running *running = session->source_state;
	struct watched *watched;
	struct watched *next;

	if (session->suspension_asked)
		rc_log("rcprobe: not suspending, as the probes would stay in; Ctrl-C ends the run");
	session->suspension_asked = false;
	DL_FOREACH_SAFE(session->watched, watched, next)
		keep_up_with(session, watched);
	if (!target->wait || (target->pid && rc_process_has_exited(running->ancestor_fd)))
		return session->watched;

	double start = rc_now();

	/* Without --exe, -p means one process at a time. */
	if (start >= running->next_search && (target->exe || !session->watched)) {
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

/* For what was loaded since the last refresh. */
static void settle(struct rc_session *session)
{
	struct watched *watched;

	DL_FOREACH(session->watched, watched)
		session_tolerate(session, rc_image_refresh(watched->image));
}

static struct rc_error *stop(struct rc_session *session)
{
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

const struct source_ops running_source = { start, serve, settle, stop, close_source };
