#include "target/launch.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/caller.h"
#include "base/capabilities.h"
#include "base/log.h"
#include "target/threads.h"

#define EXIT_NOT_STARTED 127
#define SIGNAL_STATUS_BASE 128

struct identity {
	bool change;
	uid_t uid;
	gid_t gid;
	const struct passwd *entry; /* null for an id that has no account */
};

enum step {
	STEP_IDENTITY,
	STEP_EXEC,
};

struct failure {
	enum step step;
	int code;
};

static struct rc_error *find_identity(const char *user, struct identity *identity)
{
	if (!user) {
		identity->change = rc_sudo_caller(&identity->uid, &identity->gid);
		identity->entry = identity->change ? getpwuid(identity->uid) : NULL;
		return NULL;
	}

	char *end;
	uid_t uid = strtoul(user, &end, 10);

	identity->entry = getpwnam(user) ?: *user && !*end ? getpwuid(uid) : NULL;
	if (!identity->entry)
		return rc_error_new(0, "give --user a name or an id that `getent passwd` lists",
				    "there is no user '%s'", user);
	identity->uid = identity->entry->pw_uid;
	identity->gid = identity->entry->pw_gid;
	identity->change = geteuid() == 0 || identity->uid != geteuid();
	return NULL;
}

static bool assume_identity(const struct identity *identity)
{
	const struct passwd *entry = identity->entry;

	if (!identity->change)
		return true;
	if (entry && (setenv("HOME", entry->pw_dir, 1) || setenv("USER", entry->pw_name, 1) ||
		      setenv("LOGNAME", entry->pw_name, 1)))
		return false;
	return !(entry ? initgroups(entry->pw_name, identity->gid) : setgroups(0, NULL)) &&
	       !setgid(identity->gid) && !setuid(identity->uid);
}

static _Noreturn void run_child(const struct rc_launch *launch, const struct identity *identity,
				int channel)
{
	const struct rc_inherited *inherited = launch->inherited;
	struct failure failure = { STEP_IDENTITY, 0 };
	char go;

	if (read(channel, &go, 1) != 1)
		_exit(EXIT_NOT_STARTED);
	if (launch->stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (assume_identity(identity) && rc_capabilities_drop()) {
		failure.step = STEP_EXEC;
		setrlimit(RLIMIT_NOFILE, &inherited->open_files);
		sigaction(SIGPIPE, &inherited->on_broken_pipe, NULL);
		sigaction(SIGXFSZ, &inherited->on_file_too_big, NULL);
		sigaction(SIGCHLD, &inherited->on_child, NULL);
		sigprocmask(SIG_SETMASK, &inherited->signal_mask, NULL);
		execvp(launch->arguments[0], launch->arguments);
	}
	failure.code = errno;
	send(channel, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(EXIT_NOT_STARTED);
}

static struct rc_error *explain(const char *command, struct failure failure)
{
	uid_t uid;
	gid_t gid;

	if (failure.step == STEP_IDENTITY)
		return rc_error_new(failure.code,
				    rc_remedy_grant(RC_CAP(SETUID) | RC_CAP(SETGID)).text,
				    "cannot change user to run %s", command);
	if (failure.code == ENOENT && strchr(command, ' '))
		return rc_error_new(ENOENT,
				    "check the path; a command and its arguments go after -- as "
				    "separate words, not in one pair of quotes",
				    "cannot run '%s'", command);
	if (strchr(command, '/') || (failure.code != ENOENT && failure.code != EACCES))
		return rc_error_new(failure.code,
				    "check the path, and that the user (see --user) may run it",
				    "cannot run %s", command);

	RC_AUTO_FREE char *remedy = NULL;

	if (!access(command, X_OK))
		remedy = rc_format("for the one in this directory, write ./%s", command);
	else if (rc_sudo_caller(&uid, &gid))
		remedy = rc_format(
			"sudo replaces PATH. Keep yours: sudo env \"PATH=$PATH\" %s -- %s",
			program_invocation_name, command);
	else
		remedy = rc_strdup("give its full path");
	return rc_error_new(0, remedy, "no command '%s' that can be run is in PATH (%s)", command,
			    getenv("PATH") ?: "unset");
}

static void reap(pid_t pid)
{
	int status;

	while (waitpid(pid, &status, __WALL) == pid && WIFSTOPPED(status))
		ptrace(PTRACE_CONT, pid, NULL, NULL);
}

/* Passes on any signal that reaches the child before its exec, or it would never get there. */
static void await_exec_or_exit(pid_t pid)
{
	for (int status; (status = rc_thread_peek_stop(pid)) >= 0 &&
			 status >> 8 != PTRACE_EVENT_EXEC && status >> 8 != PTRACE_EVENT_EXIT;)
		ptrace(PTRACE_CONT, pid, NULL, status >> 8 ? 0L : (long)status);
}

struct rc_error *rc_launch(const struct rc_launch *launch, long ptrace_options, pid_t *pid)
{
	const char *command = launch->arguments[0];
	struct identity identity = { 0 };
	int ends[2];

	RC_TRY(find_identity(launch->user, &identity));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return rc_error_new(errno, NULL, "cannot start %s", command);

	RC_AUTO_CLOSE int ours = ends[0];
	RC_AUTO_CLOSE int theirs = ends[1];

	*pid = fork();
	if (*pid < 0)
		return rc_error_new(errno, NULL, "cannot start %s", command);
	if (!*pid) {
		close(ours);
		run_child(launch, &identity, theirs);
	}
	rc_close_at(&theirs);

	if (ptrace(PTRACE_SEIZE, *pid, NULL, ptrace_options) ||
	    send(ours, "", 1, MSG_NOSIGNAL) != 1) {
		int code = errno;

		rc_close_at(&ours);
		reap(*pid);
		return rc_error_new(code,
				    "following a command needs ptrace, and no other tracer; or "
				    "start it yourself and use -p",
				    "cannot follow %s", command);
	}
	await_exec_or_exit(*pid);

	struct failure failure;

	if (recv(ours, &failure, sizeof(failure), MSG_DONTWAIT) != sizeof(failure))
		return NULL;
	reap(*pid);
	return explain(command, failure);
}

int rc_command_status(int wait_status)
{
	if (!WIFSIGNALED(wait_status))
		return WEXITSTATUS(wait_status);
	rc_log("rcprobe: the command was ended by a signal: %s", strsignal(WTERMSIG(wait_status)));
	return SIGNAL_STATUS_BASE + WTERMSIG(wait_status);
}
