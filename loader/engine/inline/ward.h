/* What runs in the guardian's process (see guardian.h), and its messages to and from rcprobe. */
#pragma once

#include <sys/socket.h>

#include "engine/inline/patch.h"

/* SIGALRM then kills the guardian, which frees the threads at whatever point it has reached. */
#define WATCHDOG_SECONDS 2

enum message_kind {
	DONE,
	FAILED,
	EXITING,
	ALLOW_EXIT,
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

static inline void tell(int socket, enum message_kind kind)
{
	send(socket, &(struct message){ .kind = kind }, sizeof(struct message), MSG_NOSIGNAL);
}

static inline bool receive(int socket, struct message *message, int flags)
{
	return recv(socket, message, sizeof(*message), flags) == sizeof(*message);
}

_Noreturn void ward_guard(struct patch *patches, size_t count, int socket, bool applies);
