/* Counting in targets that we start: an observer of `-- COMMAND`. */
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/log.h"
#include "session/command.h"
#include "target/process.h"
#include "target/process_tree.h"

#define SHUTDOWN_SECONDS 3.0
#define IDLE_NOTICE_SECONDS 2.0

static void on_began(void *context, pid_t pid)
{
	struct command *command = context;
	struct rc_session *session = command->session;
	struct rc_image *image = NULL;

	if (!session->stopped)
		session_tolerate(session, rc_image_open(pid, &image));
	if (!image)
		return;

	struct member *member = rc_calloc(1, sizeof(*member));

	member->pid = pid;
	HASH_ADD_INT(command->members, pid, member);
	image->followed = true;
	member->watched = session_watch(session, image);
	image->held_thread = pid;
	loads_begin(session, member);
}

static void on_ended(void *context, pid_t pid, bool exited RC_UNUSED)
{
	struct command *command = context;
	struct member *member = find_member(command, pid);

	if (!member)
		return;
	if (find_watched(command, pid))
		session_unwatch(command->session, member->watched);
	HASH_DEL(command->members, member);
	free(member);
}

static bool on_exiting(void *context, pid_t pid, pid_t thread)
{
	struct command *command = context;
	struct watched *watched = find_watched(command, pid);
	struct rc_engine *engine = command->session->engine;

	/* Alone, that is, and not with the whole process. */
	if (watched && thread == watched->image->thread &&
	    rc_process_system_call(thread) == SYS_exit) {
		rc_image_check_thread(watched->image, thread);
		rc_links_keep(&watched->hooked.links, watched->image);
		engine->ops->sync(engine, RC_SYNC_NAMES);
	}
	if (thread == pid)
		loads_look_late(command, pid);
	if (!watched || !watched->counted)
		return false;
	session_account_cpu(command->session, watched);
	session_note_thread(command->session, pid, thread);
	engine->ops->sync(engine, RC_SYNC_NAMES);
	return false;
}

static struct rc_error *start(struct rc_session *session)
{
	static const struct rc_observer_ops ops = {
		.began = on_began,
		.ended = on_ended,
		.held = loads_on_held,
		.watches_loads = loads_are_watched,
		.mapped_code = loads_on_mapped_code,
		.exiting = on_exiting,
	};
	struct command *command = session->source_state = rc_calloc(1, sizeof(*command));

	command->session = session;
	command->idle_notice = rc_now() + IDLE_NOTICE_SECONDS;
	command->follower = rc_follower_new(session->target);
	rc_follower_observe(command->follower, (struct rc_observer){ &ops, command });
	if (session->target->observer)
		rc_follower_observe(command->follower, *session->target->observer);
	return rc_follower_start(command->follower, &session->inherited);
}

static bool serve(struct rc_session *session)
{
	struct command *command = session->source_state;
	const struct rc_follower_state *state = rc_follower_state(command->follower);
	bool more = rc_follower_serve(command->follower, &session->suspension_asked);

	session->busy = state->busy;
	if (rc_now() >= command->next_late_look)
		loads_look_at_all(session);
	if (!command->idle_notice || rc_now() < command->idle_notice)
		return more;
	command->idle_notice = 0;
	if (!session->started && !state->saw_build_tool)
		rc_log("rcprobe: the command has run nothing to count yet; -d starts when it does");
	return more;
}

static struct rc_error *stop(struct rc_session *session)
{
	const struct command *command = session->source_state;

	rc_follower_ignore_status(command->follower);
	if (rc_follower_state(command->follower)->processes && !session->terminal_signalled &&
	    !session->target->observer) {
		rc_log("rcprobe: counting has ended; sending the command SIGTERM");
		rc_follower_signal(command->follower, SIGTERM);
	}
	if (session->started)
		return NULL;
	return rc_follower_found_nothing(command->follower, "nothing was traced", "");
}

/* Its signals pass through us, and its last words should come before the shell's prompt. */
static void await_shutdown(struct rc_session *session, struct command *command)
{
	double deadline = rc_now() + SHUTDOWN_SECONDS;
	RC_AUTO_FREE pid_t *left = NULL;

	command->idle_notice = 0;
	session->interrupted = 0;
	while (serve(session) && !session->interrupted && rc_now() < deadline)
		session_sleep(session, RC_PROCESS_TREE_SERVE_SECONDS);
	for (size_t i = 0, count = rc_follower_list(command->follower, &left); i < count; i++)
		rc_log("rcprobe: process %d is still running, untraced", left[i]);
}

static int close_source(struct rc_session *session)
{
	struct command *command = session->source_state;

	if (!command)
		return 0;

	const struct rc_follower_state *state = rc_follower_state(command->follower);

	if (state->processes && !session->target->observer)
		await_shutdown(session, command);

	int status = state->status;

	rc_follower_free(command->follower);
	RC_HASH_DESTROY(command->members, free);
	free(command);
	return status;
}

const struct source_ops command_source = { start, serve, loads_look_at_all, stop, close_source };
