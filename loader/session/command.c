/* Targets that we start: `-- COMMAND`, with its execs and its children. */
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/log.h"
#include "session/command.h"
#include "target/process.h"

#define SHUTDOWN_SECONDS 3.0
#define LINGER_NOTICE_SECONDS 1.0
#define IDLE_NOTICE_SECONDS 2.0
/* For the rest of the family to run its own handlers first. */
#define SUSPEND_DELAY_SECONDS 0.1

static void watch(struct command *command, struct member *member)
{
	struct rc_session *session = command->session;
	struct rc_image *image = NULL;

	if (member->lineage.wanted && !session->stopped)
		session_tolerate(session, rc_image_open(member->pid, &image));
	if (!image)
		return;
	image->followed = true;
	member->watched = session_watch(session, image);
	image->held_thread = member->pid;
	loads_begin(session, member);
}

static void unwatch(struct command *command, struct member *member)
{
	if (find_watched(command, member->pid))
		session_unwatch(command->session, member->watched);
	member->watched = NULL;
}

static void on_forked(void *context, pid_t parent_pid, pid_t pid, bool separate)
{
	struct command *command = context;
	const struct member *parent = find_member(command, parent_pid);

	if (find_member(command, pid))
		return;

	struct member *member = rc_calloc(1, sizeof(*member));

	member->pid = pid;
	HASH_ADD_INT(command->members, pid, member);
	command->root = command->root ?: pid;
	if (!parent)
		return;
	member->lineage = rc_lineage_of_child(&parent->lineage);
	if (separate)
		watch(command, member);
}

static void on_execed(void *context, pid_t pid)
{
	struct command *command = context;
	struct member *member = find_member(command, pid);

	if (!member)
		return;
	unwatch(command, member);
	rc_lineage_note_exec(&member->lineage, pid, command->session->target->exe);
	command->saw_build_tool |= member->lineage.role == RC_ROLE_BUILD_TOOL;
	watch(command, member);
}

static void on_exiting(void *context, pid_t pid, pid_t thread)
{
	struct command *command = context;
	struct watched *watched = find_watched(command, pid);
	struct rc_engine *engine = command->session->engine;
	struct rc_process_status status;

	if (watched && thread == pid && rc_process_system_call(pid) == SYS_exit &&
	    rc_process_status(pid, &status) && status.threads > 1)
		session_warn_of_lost_leader(command->session, pid);
	if (thread == pid)
		loads_look_late(command, pid);
	if (!watched || !watched->counted)
		return;
	session_account_cpu(command->session, watched);
	session_note_thread(command->session, pid, thread);
	engine->ops->sync(engine, RC_SYNC_NAMES);
}

/* The shell sees only us. We stop once the command has, since its signals pass through us. */
static void on_suspended(void *context, pid_t pid)
{
	struct command *command = context;

	if (pid == command->root || command->root < 0)
		command->suspension = rc_now() + SUSPEND_DELAY_SECONDS;
}

static void on_exited(void *context, pid_t pid, int status)
{
	struct command *command = context;
	struct member *member = find_member(command, pid);

	if (!member)
		return;
	unwatch(command, member);
	HASH_DEL(command->members, member);
	free(member);
	/* If we ended it, how it took that is no failure of its own. */
	if (pid != command->root || command->session->stopped)
		return;
	command->root = -1;
	command->status = rc_command_status(status);
	command->linger_notice = rc_now() + LINGER_NOTICE_SECONDS;
}

static struct rc_error *start(struct rc_session *session)
{
	static const struct rc_family_ops ops = {
		on_forked,  on_execed,	  loads_on_held, loads_are_watched, loads_on_mapped_code,
		on_exiting, on_suspended, on_exited
	};
	struct command *command = session->source_state = rc_calloc(1, sizeof(*command));
	struct rc_launch launch = {
		.arguments = session->target->command,
		.user = session->target->user,
		.stdout_to_stderr = session->target->stdout_taken,
		.inherited = &session->inherited,
	};

	command->session = session;
	command->idle_notice = rc_now() + IDLE_NOTICE_SECONDS;
	return rc_family_start(&launch, &ops, command, &command->family);
}

/* True once, when the time has come. */
static bool is_due(double *time)
{
	bool due = *time && rc_now() >= *time;

	if (due)
		*time = 0;
	return due;
}

static bool serve(struct rc_session *session)
{
	struct command *command = session->source_state;

	session->busy = rc_family_serve(command->family);
	if (rc_now() >= command->next_late_look)
		loads_look_at_all(session);
	if (is_due(&command->suspension) && session->suspension_asked) {
		session->suspension_asked = false;
		raise(SIGSTOP);
	}
	if (is_due(&command->idle_notice) && !session->started && !command->saw_build_tool)
		rc_log("rcprobe: the command has run nothing to count yet; -d starts when it does");
	if (is_due(&command->linger_notice) && command->members)
		rc_log("rcprobe: the command has exited; following the processes that it left "
		       "running (%u) until they do too, or Ctrl-C",
		       HASH_COUNT(command->members));
	return command->members;
}

static struct rc_error *stop(struct rc_session *session)
{
	const struct command *command = session->source_state;
	const struct rc_target_options *target = session->target;

	if (command->members && !session->terminal_signalled) {
		rc_log("rcprobe: counting has ended; sending the command SIGTERM");
		rc_family_signal(command->family, SIGTERM);
	}
	if (session->started)
		return NULL;

	RC_AUTO_FREE char *runtimes = rc_runtime_titles();

	if (target->exe)
		return rc_error_new(
			0, "--exe takes the name of the executable, or a glob",
			"nothing was traced: %s ran no process named '%s' with a %s runtime",
			target->command[0], target->exe, runtimes);
	return rc_error_new(0,
			    command->saw_build_tool
				    ? "build tools and what they start are left out; to count one, "
				      "name it with --exe"
				    : "check that the command starts the program that you mean",
			    "nothing was traced: %s ran no program with a %s runtime",
			    target->command[0], runtimes);
}

/* Its signals pass through us, and its last words should come before the shell's prompt. */
static void await_shutdown(struct rc_session *session, struct command *command)
{
	double deadline = rc_now() + SHUTDOWN_SECONDS;

	command->linger_notice = command->idle_notice = 0;
	session->interrupted = false;
	while (serve(session) && !session->interrupted && rc_now() < deadline)
		session_sleep(session, deadline - rc_now());
	for (const struct member *member = command->members; member; member = member->hh.next)
		rc_log("rcprobe: process %d is still running, untraced", member->pid);
}

static int close_source(struct rc_session *session)
{
	struct command *command = session->source_state;

	if (!command)
		return 0;
	if (command->family)
		await_shutdown(session, command);

	int status = command->status;

	rc_family_free(command->family);
	RC_HASH_DESTROY(command->members, free);
	free(command);
	return status;
}

const struct source_ops command_source = { start, serve, loads_look_at_all, stop, close_source };
