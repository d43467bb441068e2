#include "engine/inline/guardian.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "engine/inline/ward.h"

static struct rc_error *await_outcome(const struct guardian *guardian, struct message *message)
{
	do {
		if (!receive(guardian->socket, message, 0))
			return rc_error_new(0, RC_REMEDY_UPROBE,
					    "the target's threads did not stop within %d s, or the "
					    "guardian process was killed",
					    WATCHDOG_SECONDS);
	} while (message->kind == EXITING);
	if (message->kind == DONE)
		return NULL;

	struct rc_error *error =
		rc_error_new(0, *message->remedy ? message->remedy : NULL, "%s", message->text);

	error->code = message->code;
	return error;
}

static struct rc_error *take_tables(const struct guardian *guardian, struct patch *patches,
				    size_t count)
{
	struct message message;

	RC_TRY(await_outcome(guardian, &message));
	for (size_t i = 0; i < count; i++) {
		RC_AUTO_FREE char *path =
			rc_format("/proc/%d/fd/%d", guardian->pid, message.table_fds[i]);

		patches[i].region = message.regions[i];
		patches[i].table_fd = open(path, O_RDWR | O_CLOEXEC);
		if (patches[i].table_fd < 0)
			return rc_error_new(errno, NULL, "cannot open the table of counts");
	}
	return NULL;
}

struct rc_error *guardian_start(struct guardian *guardian, struct patch *patches, size_t count,
				bool applies)
{
	int ends[2];

	*guardian = (struct guardian){ .socket = -1 };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return rc_error_new(errno, NULL, "cannot start the guardian process");
	guardian->socket = ends[0];
	guardian->pid = fork();
	if (!guardian->pid)
		ward_guard(patches, count, ends[1], applies);

	struct rc_error *error =
		guardian->pid > 0 ? NULL
				  : rc_error_new(errno, NULL, "cannot start the guardian process");

	close(ends[1]);
	if (!error && applies)
		error = take_tables(guardian, patches, count);
	if (error)
		rc_error_free(guardian_finish(guardian));
	return error;
}

enum guardian_news guardian_news(const struct guardian *guardian)
{
	struct message message;

	errno = 0;
	if (receive(guardian->socket, &message, MSG_DONTWAIT))
		return GUARDIAN_HOLDS_EXIT;
	return errno == EAGAIN ? GUARDIAN_QUIET : GUARDIAN_GONE;
}

void guardian_allow_exit(const struct guardian *guardian)
{
	tell(guardian->socket, ALLOW_EXIT);
}

struct rc_error *guardian_finish(struct guardian *guardian)
{
	struct message message;

	tell(guardian->socket, RESTORE);

	struct rc_error *error = await_outcome(guardian, &message);

	rc_close_at(&guardian->socket);
	if (guardian->pid > 0)
		waitpid(guardian->pid, NULL, 0);
	guardian->pid = 0;
	return error;
}
