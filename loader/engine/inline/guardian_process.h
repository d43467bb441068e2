/* What runs in the guardian's process (see guardian.h), and its messages to and from rcprobe. */
#pragma once

#include <sys/socket.h>

#include "engine/inline/guardian_job.h"

/* SIGALRM then kills the guardian, which frees the threads at whatever point it has reached. */
#define WATCHDOG_SECONDS 2

enum message_kind {
	DONE,
	FAILED,
	TAKE_OVER,
	FORGET, /* the patch that `code` numbers */
	RESTORE,
};

struct message {
	enum message_kind kind;
	int code;
	char text[512];
	char remedy[256];
	struct region regions[MAX_PATCHES];
	int table_fds[MAX_PATCHES];
};

static inline bool receive(int socket, struct message *message)
{
	return recv(socket, message, sizeof(*message), 0) == sizeof(*message);
}

_Noreturn void guardian_main(const struct guardian_job *job, int socket);
