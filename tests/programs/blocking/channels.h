/* The files that the calls are made on. */
#pragma once

#include <arpa/inet.h>
#include <pthread.h>
#include <pty.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct channel {
	int ours;
	int theirs;
	pthread_t peer;
	long received; /* that were right */
};

static inline struct channel *channel_of(int ours, int theirs)
{
	struct channel *channel = calloc(1, sizeof(*channel));

	*channel = (struct channel){ .ours = ours, .theirs = theirs };
	return channel;
}

static inline struct channel *local(int type)
{
	int ends[2];

	socketpair(AF_UNIX, type, 0, ends);
	return channel_of(ends[0], ends[1]);
}

static inline struct channel *piped(void)
{
	int ends[2];

	return pipe(ends) ? NULL : channel_of(ends[1], ends[0]);
}

static inline struct channel *terminal(double seconds)
{
	struct termios raw = { 0 };
	int master, slave;

	cfmakeraw(&raw);
	raw.c_cc[VMIN] = 0;
	raw.c_cc[VTIME] = (cc_t)(seconds * 10);
	openpty(&master, &slave, NULL, &raw, NULL);
	return channel_of(slave, master);
}

static inline int listener(struct sockaddr_in *address, int backlog)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	*address = (struct sockaddr_in){ AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ 65536 }, sizeof(int));
	if (bind(fd, address, sizeof(*address)) || listen(fd, backlog))
		abort();
	getsockname(fd, address, &(socklen_t){ sizeof(*address) });
	return fd;
}

static inline int connected(const struct sockaddr_in *address)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ 65536 }, sizeof(int));
	if (connect(fd, address, sizeof(*address)))
		abort();
	return fd;
}

static inline struct channel *tcp(void)
{
	struct sockaddr_in address;
	int server = listener(&address, 1);
	int client = connected(&address);

	return channel_of(client, accept(server, NULL, NULL));
}

static inline int limited(int fd, int option, double limit)
{
	struct timeval time = { (time_t)limit, (long)(limit * 1e6) % 1000000 };

	setsockopt(fd, SOL_SOCKET, option, &time, sizeof(time));
	return fd;
}
