/* Calls that move data, to or from a peer that waits first. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/un.h>

#include "blocking.h"

#define MESSAGES 1000

static void *drain(void *context)
{
	struct channel *channel = context;
	char part[65536];

	nanosleep(&timeout, NULL);
	for (ssize_t length; (length = read(channel->theirs, part, sizeof(part))) > 0;)
		if (channel->received + length <= BYTES &&
		    !memcmp(part, data + channel->received, length))
			channel->received += length;
		else
			channel->received = BYTES + 1;
	return NULL;
}

static void *feed(void *context)
{
	const struct channel *channel = context;

	send(channel->theirs, data, 1000, 0);
	nanosleep(&timeout, NULL);
	send(channel->theirs, data + 1000, BYTES - 1000, 0);
	return NULL;
}

static void *feed_and_reset(void *context)
{
	const struct channel *channel = context;

	send(channel->theirs, data, 1000, 0);
	nanosleep(&timeout, NULL);
	setsockopt(channel->theirs, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
		   sizeof(struct linger));
	close(channel->theirs);
	return NULL;
}

static struct channel *with(void *(*peer)(void *), struct channel *channel)
{
	pthread_create(&channel->peer, NULL, peer, channel);
	return channel;
}

/* The result, if exactly that much has arrived. */
static long arrived(struct channel *channel, long result)
{
	close(channel->ours);
	pthread_join(channel->peer, NULL);
	return result == channel->received ? result : -EBADMSG;
}

static struct msghdr *in_parts(char *bytes)
{
	static _Thread_local struct iovec parts[4];
	static _Thread_local struct msghdr message;

	parts[0] = (struct iovec){ bytes, 100 };
	parts[1] = (struct iovec){ bytes + 100, 600000 };
	parts[2] = (struct iovec){ NULL, 0 };
	parts[3] = (struct iovec){ bytes + 600100, BYTES - 600100 };
	message = (struct msghdr){ .msg_iov = parts, .msg_iovlen = 4 };
	return &message;
}

static long written(struct channel *channel)
{
	with(drain, channel);
	return arrived(channel, CALL(SYS_write, channel->ours, AT(data), BYTES));
}

static long written_in_parts(struct channel *channel)
{
	with(drain, channel);
	return arrived(channel, CALL(SYS_writev, channel->ours, AT(in_parts(data)->msg_iov), 4));
}

long received(struct channel *channel, bool parts)
{
	char *bytes = calloc(1, BYTES);
	long result = parts ? CALL(SYS_recvmsg, channel->ours, AT(in_parts(bytes)), MSG_WAITALL)
			    : CALL(SYS_recvfrom, channel->ours, AT(bytes), BYTES, MSG_WAITALL);

	result = result > 0 && memcmp(bytes, data, result) != 0 ? -EBADMSG : result;
	free(bytes);
	return result;
}

static void *exchange_messages(void *context)
{
	const struct channel *channel = context;

	send(channel->theirs, data, 1, 0);
	nanosleep(&timeout, NULL);
	for (int i = 1; i < MESSAGES; i++)
		send(channel->theirs, data, 1, MSG_NOSIGNAL);
	return NULL;
}

static long messages(long number, struct channel *channel)
{
	struct mmsghdr headers[MESSAGES];
	struct iovec parts[MESSAGES];
	char bytes[MESSAGES];

	for (int i = 0; i < MESSAGES; i++) {
		parts[i] = (struct iovec){ number == SYS_sendmmsg ? data + i : bytes + i, 1 };
		headers[i] = (struct mmsghdr){ { .msg_iov = &parts[i], .msg_iovlen = 1 }, 0 };
	}
	return CALL(number, channel->ours, AT(headers), MESSAGES);
}

long transfer(const char *name)
{
	struct channel *channel = !strcmp(name, "sendmmsg") || !strcmp(name, "recvmmsg")
					  ? local(SOCK_SEQPACKET)
				  : strstr(name, "pipe") ? piped()
				  : strstr(name, "tty")	 ? terminal(seconds)
				  : strstr(name, "tcp")	 ? tcp()
							 : local(SOCK_STREAM);
	int fd = channel->ours;

	if (strstr(name, "patient"))
		limited(limited(fd, SO_SNDTIMEO, 100), SO_RCVTIMEO, 100);
	if (strstr(name, "filtered"))
		forbid(SYS_sendto);
	if (strstr(name, "writev"))
		return written_in_parts(channel);
	if (strstr(name, "write"))
		return written(channel);
	if (strstr(name, "peek"))
		return CALL(SYS_recvfrom, with(feed, channel)->ours, AT((char[2000]){ 0 }), 2000,
			    MSG_WAITALL | MSG_PEEK);
	if (strstr(name, "reset"))
		return received(with(feed_and_reset, channel), false) == 1000 &&
		       recv(fd, &(char){ 0 }, 1, 0) < 0 && errno == ECONNRESET;
	if (strstr(name, "recvmmsg"))
		return messages(SYS_recvmmsg, with(exchange_messages, channel));
	if (strstr(name, "recv"))
		return received(with(feed, channel), strstr(name, "recvmsg"));
	with(drain, channel);
	if (strstr(name, "sendmmsg"))
		return arrived(channel, messages(SYS_sendmmsg, channel));
	if (strstr(name, "sendmsg"))
		return arrived(channel, CALL(SYS_sendmsg, fd, AT(in_parts(data))));
	if (strstr(name, "sendto"))
		return arrived(channel, CALL(SYS_sendto, fd, AT(data), BYTES));

	struct channel *source = piped();
	int file = memfd_create("data", 0);

	fcntl(source->ours, F_SETPIPE_SZ, BYTES);
	if (write(file, data, BYTES) != BYTES || write(source->ours, data, BYTES) != BYTES)
		abort();
	return arrived(channel, strstr(name, "splice")
					? CALL(SYS_splice, source->theirs, 0, fd, 0, 2L * BYTES)
					: CALL(SYS_sendfile, fd, file, AT(&(off_t){ 0 }), BYTES));
}

static long connect_to_full_backlog(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t size = sizeof(address);
	int server = socket(AF_UNIX, SOCK_STREAM, 0);

	if (bind(server, &address, sizeof(address.sun_family)) || listen(server, 0) ||
	    getsockname(server, &address, &size) ||
	    connect(socket(AF_UNIX, SOCK_STREAM, 0), &address, size))
		abort();
	return CALL(SYS_connect, limited(socket(AF_UNIX, SOCK_STREAM, 0), SO_SNDTIMEO, seconds),
		    AT(&address), size);
}

static void *type_slowly(void *context)
{
	const struct channel *channel = context;

	(void)!write(channel->theirs, "a", 1);
	nanosleep(&timeout, NULL);
	(void)!write(channel->theirs, "b", 1);
	return NULL;
}

/* The calls that no stub can finish. */
long wait_unstoppably(const char *name)
{
	struct channel *channel = strstr(name, "vmin") ? terminal(0) : tcp();
	char *bytes = calloc(1, BYTES);
	struct msghdr *message = in_parts(strstr(name, "send") ? data : bytes);
	struct termios settings;
	long result;

	if (strstr(name, "connect")) {
		result = connect_to_full_backlog();
	} else if (strstr(name, "vmin")) {
		tcgetattr(channel->ours, &settings);
		settings.c_cc[VMIN] = 2;
		tcsetattr(channel->ours, TCSANOW, &settings);
		result = CALL(SYS_read, with(type_slowly, channel)->ours, AT(bytes), 2);
	} else if (strstr(name, "lowat")) {
		setsockopt(channel->ours, SOL_SOCKET, SO_RCVLOWAT, &(int){ 2000 }, sizeof(int));
		result = CALL(SYS_read, with(feed, channel)->ours, AT(bytes), 2000);
	} else if (strstr(name, "control")) {
		message->msg_control = bytes;
		result = CALL(SYS_recvmsg, with(feed, local(SOCK_STREAM))->ours, AT(message),
			      MSG_WAITALL);
	} else if (strstr(name, "zerocopy")) {
		result = CALL(SYS_sendmsg, with(drain, channel)->ours, AT(message), MSG_ZEROCOPY);
	} else {
		struct mmsghdr header = { *message, 0 };

		CALL(SYS_sendmmsg, with(drain, channel)->ours, AT(&header), 1);
		result = header.msg_len;
	}
	free(bytes);
	return result;
}
