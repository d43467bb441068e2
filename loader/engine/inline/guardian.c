#include "engine/inline/guardian.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "engine/inline/guardian_process.h"

static struct rc_error *await_outcome(const struct guardian *guardian, struct message *message)
{
	if (!receive(guardian->socket, message))
		return rc_error_new(0, RC_REMEDY_UPROBE,
				    "the target's threads did not stop within %d s, or the "
				    "guardian process was killed",
				    WATCHDOG_SECONDS);
	if (message->kind == DONE)
		return NULL;

	struct rc_error *error =
		rc_error_new(0, *message->remedy ? message->remedy : NULL, "%s", message->text);

	error->code = message->code;
	return error;
}

static struct rc_error *take_tables(const struct guardian *guardian, struct patch *patches,
				    size_t count, const struct message *message)
{
	for (size_t i = 0; i < count; i++) {
		RC_AUTO_FREE char *path =
			rc_format("/proc/%d/fd/%d", guardian->pid, message->table_fds[i]);

		patches[i].region = message->regions[i];
		patches[i].table_fd = open(path, O_RDWR | O_CLOEXEC);
		if (patches[i].table_fd < 0)
			return rc_error_new(errno, NULL, "cannot open the table of counts");
	}
	return NULL;
}

struct rc_error *guardian_start(struct guardian *guardian, const struct guardian_job *job)
{
	struct message message;
	int ends[2];

	*guardian = (struct guardian){ .socket = -1 };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return rc_error_new(errno, NULL, "cannot start the guardian process");
	guardian->socket = ends[0];
	guardian->pid = fork();
	if (!guardian->pid)
		guardian_main(job, ends[1]);

	struct rc_error *error =
		guardian->pid > 0 ? NULL
				  : rc_error_new(errno, NULL, "cannot start the guardian process");

	close(ends[1]);
	error = error ?: await_outcome(guardian, &message);
	if (!error && job->start != GUARDIAN_WAITS)
		error = take_tables(guardian, job->patches, job->count, &message);
	if (error)
		rc_error_free(guardian_finish(guardian));
	return error;
}

static struct rc_error *ask(const struct guardian *guardian, struct message request)
{
	send(guardian->socket, &request, sizeof(request), MSG_NOSIGNAL);
	return await_outcome(guardian, &request);
}

struct rc_error *guardian_take_over(const struct guardian *guardian)
{
	return ask(guardian, (struct message){ .kind = TAKE_OVER });
}

void guardian_forget(const struct guardian *guardian, size_t patch)
{
	rc_error_free(ask(guardian, (struct message){ .kind = FORGET, .code = (int)patch }));
}

bool guardian_is_gone(const struct guardian *guardian)
{
	return poll(&(struct pollfd){ guardian->socket, POLLIN, 0 }, 1, 0) > 0;
}

struct rc_error *guardian_finish(struct guardian *guardian)
{
	struct rc_error *error = ask(guardian, (struct message){ .kind = RESTORE });

	rc_close_at(&guardian->socket);
	if (guardian->pid > 0)
		waitpid(guardian->pid, NULL, 0);
	guardian->pid = 0;
	return error;
}
