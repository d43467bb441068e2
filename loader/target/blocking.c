#include "target/blocking.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <linux/major.h>
#include <poll.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <termios.h>

#include "base/alloc.h"
#include "target/process.h"

/* Newer than some headers: Linux 6.9's flag of pidfd_open, and those of io_uring_enter since 6.12.
 */
#define THREAD_HANDLE O_EXCL
#define URING_ABSOLUTE_TIMEOUT (1U << 5)
#define URING_REGISTERED_ARGUMENT (1U << 6)

struct known_call {
	long number;
	struct rc_blocking blocking;
	int fd_argument;
};

#define WAITS(form_, argument)                                                                     \
	{                                                                                          \
		.form = (form_), .timeout_argument = (argument)                                    \
	}
#define MOVES(events_, transfer_, flags)                                                           \
	{                                                                                          \
		.events = (events_), .transfer = (transfer_), .flags_argument = (flags)            \
	}

static const struct known_call known_calls[] = {
#ifdef SYS_epoll_wait
	{ SYS_epoll_wait, WAITS(RC_TIMEOUT_MILLISECONDS, 3), 0 },
#endif
	{ SYS_epoll_pwait, WAITS(RC_TIMEOUT_MILLISECONDS, 3), 0 },
	{ SYS_epoll_pwait2, WAITS(RC_TIMEOUT_TIMESPEC, 3), 0 },
	{ SYS_rt_sigtimedwait, WAITS(RC_TIMEOUT_TIMESPEC, 2), 0 },
	{ SYS_semtimedop, WAITS(RC_TIMEOUT_TIMESPEC, 3), 0 },
	{ SYS_io_getevents, WAITS(RC_TIMEOUT_TIMESPEC, 4), 0 },
	{ SYS_io_pgetevents, WAITS(RC_TIMEOUT_TIMESPEC, 4), 0 },
	{ SYS_io_uring_enter, WAITS(RC_TIMEOUT_URING, 4), 0 },
	{ SYS_getrandom, { .transfer = RC_TRANSFER_OTHER }, 0 },
	{ SYS_write, MOVES(POLLOUT, RC_TRANSFER_BUFFER, 0), 0 },
	{ SYS_writev, MOVES(POLLOUT, RC_TRANSFER_VECTOR, 0), 0 },
	{ SYS_pwritev2, MOVES(POLLOUT, RC_TRANSFER_VECTOR, 0), 0 },
	{ SYS_sendto, MOVES(POLLOUT, RC_TRANSFER_BUFFER, 3), 0 },
	{ SYS_sendmsg, MOVES(POLLOUT, RC_TRANSFER_MESSAGE, 2), 0 },
	{ SYS_sendmmsg, MOVES(POLLOUT, RC_TRANSFER_OTHER, 3), 0 },
	{ SYS_sendfile, MOVES(POLLOUT, RC_TRANSFER_OTHER, 0), 0 },
	{ SYS_splice, MOVES(POLLOUT, RC_TRANSFER_OTHER, 0), 2 },
	{ SYS_splice, MOVES(POLLIN, RC_NO_TRANSFER, 0), 0 },
	{ SYS_connect, MOVES(POLLOUT, RC_NO_TRANSFER, 0), 0 },
	{ SYS_read, MOVES(POLLIN, RC_TRANSFER_BUFFER, 0), 0 },
	{ SYS_readv, MOVES(POLLIN, RC_TRANSFER_VECTOR, 0), 0 },
	{ SYS_preadv2, MOVES(POLLIN, RC_TRANSFER_VECTOR, 0), 0 },
	{ SYS_recvfrom, MOVES(POLLIN, RC_TRANSFER_BUFFER, 3), 0 },
	{ SYS_recvmsg, MOVES(POLLIN, RC_TRANSFER_MESSAGE, 2), 0 },
	{ SYS_recvmmsg, MOVES(POLLIN, RC_TRANSFER_OTHER, 3), 0 },
	{ SYS_accept, MOVES(POLLIN, RC_NO_TRANSFER, 0), 0 },
	{ SYS_accept4, MOVES(POLLIN, RC_NO_TRANSFER, 0), 0 },
};

bool rc_thread_read(pid_t thread, uint64_t address, void *bytes, size_t size)
{
	return process_vm_readv(thread, &(struct iovec){ bytes, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size;
}

static bool read_timespec(pid_t thread, uint64_t address, double *seconds)
{
	struct timespec time;

	if (!address || !rc_thread_read(thread, address, &time, sizeof(time)))
		return false;
	*seconds = (double)time.tv_sec + (double)time.tv_nsec / 1e9;
	return true;
}

static bool read_uring_timeout(pid_t thread, const uint64_t *arguments, double *seconds)
{
	const uint64_t forms =
		IORING_ENTER_EXT_ARG | URING_ABSOLUTE_TIMEOUT | URING_REGISTERED_ARGUMENT;
	struct io_uring_getevents_arg extended;

	return (arguments[3] & forms) == IORING_ENTER_EXT_ARG &&
	       rc_thread_read(thread, arguments[4], &extended, sizeof(extended)) &&
	       read_timespec(thread, extended.ts, seconds);
}

static bool describe_wait(pid_t thread, const struct rc_syscall *call, struct rc_blocking *blocking)
{
	const uint64_t *arguments = call->arguments;
	uint64_t value = arguments[blocking->timeout_argument];
	bool timed = false;

	if (blocking->form == RC_TIMEOUT_MILLISECONDS) {
		blocking->timeout = (int)value / 1e3;
		timed = (int)value > 0;
	} else if (blocking->form == RC_TIMEOUT_TIMESPEC) {
		timed = read_timespec(thread, value, &blocking->timeout);
	} else if (blocking->form == RC_TIMEOUT_URING) {
		if (!(arguments[3] & IORING_ENTER_GETEVENTS) || !(uint32_t)arguments[2])
			return false;
		timed = read_uring_timeout(thread, arguments, &blocking->timeout);
		blocking->transfer = RC_TRANSFER_OTHER;
	}
	if (timed && !blocking->timeout)
		return false;
	if ((call->number == SYS_io_getevents || call->number == SYS_io_pgetevents) &&
	    arguments[1] > 1)
		blocking->transfer = RC_TRANSFER_OTHER;
	if (!timed)
		blocking->form = RC_NO_TIMEOUT;
	return timed || blocking->transfer;
}

/* A descriptor of our own for the same open file, or -1. */
static int borrow_file(pid_t thread, int fd)
{
	RC_AUTO_CLOSE int handle = pidfd_open(thread, THREAD_HANDLE);

	if (handle < 0)
		handle = rc_process_handle(thread);
	return pidfd_getfd(handle, fd, 0);
}

static int socket_option(int file, int name)
{
	int value = -1;

	getsockopt(file, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) });
	return value;
}

/* Whether the call returns only once it has moved all, or has met its timeout. */
static bool moves_all(const struct rc_syscall *call, const struct rc_blocking *blocking,
		      bool stream, uint64_t flags)
{
	if (!blocking->transfer || (flags & (MSG_OOB | MSG_ERRQUEUE | MSG_WAITFORONE)))
		return false;
	if (call->number == SYS_sendmmsg || call->number == SYS_recvmmsg)
		return true;
	return stream && (blocking->events == POLLOUT || (flags & MSG_WAITALL));
}

/* Whether a second call can move the rest, with the same effect as one. */
static bool can_be_split(pid_t thread, const struct rc_syscall *call,
			 const struct rc_blocking *blocking, int file, uint64_t flags)
{
	struct msghdr message;

	/* The parts of a zero-copy send would each be acknowledged. */
	if (flags & MSG_ZEROCOPY)
		return false;
	/* On a stream, the last message may be cut in the middle. */
	if (call->number == SYS_sendmmsg || call->number == SYS_recvmmsg)
		return socket_option(file, SO_TYPE) != SOCK_STREAM;
	if (blocking->events == POLLIN && (flags & MSG_PEEK))
		return call->number == SYS_recvfrom && !blocking->timeout;
	/* Descriptors that came with the second part would be lost. */
	return call->number != SYS_recvmsg || socket_option(file, SO_DOMAIN) != AF_UNIX ||
	       (rc_thread_read(thread, call->arguments[1], &message, sizeof(message)) &&
		!message.msg_control);
}

static void describe_socket(pid_t thread, const struct rc_syscall *call,
			    struct rc_blocking *blocking, uint64_t flags)
{
	RC_AUTO_CLOSE int file = borrow_file(thread, blocking->fd);
	bool local = socket_option(file, SO_DOMAIN) == AF_UNIX;
	bool stream = socket_option(file, SO_TYPE) == SOCK_STREAM;
	bool reads = blocking->events == POLLIN;
	struct timeval timeout = { 0 };

	getsockopt(file, SOL_SOCKET, reads ? SO_RCVTIMEO : SO_SNDTIMEO, &timeout,
		   &(socklen_t){ sizeof(timeout) });
	blocking->socket = true;
	blocking->timeout = (double)timeout.tv_sec + (double)timeout.tv_usec / 1e6;
	blocking->expired = call->number == SYS_connect && !local ? -EINPROGRESS : -EAGAIN;

	bool whole = moves_all(call, blocking, stream, flags);

	if (whole)
		blocking->fragile = !can_be_split(thread, call, blocking, file, flags);
	else if (call->number == SYS_connect) /* no poll waits for room in a Unix backlog */
		blocking->fragile = local && blocking->timeout;
	else /* a second read would wait for the whole low-water mark again */
		blocking->fragile = reads && blocking->transfer && stream &&
				    socket_option(file, SO_RCVLOWAT) > 1;
	if (!whole || blocking->fragile)
		blocking->transfer = RC_NO_TRANSFER;
	else if (reads && (flags & MSG_PEEK))
		blocking->transfer = RC_TRANSFER_PEEK;
	blocking->renews =
		blocking->transfer == RC_TRANSFER_OTHER || (blocking->transfer && local && !reads);
}

static bool is_terminal_device(dev_t device)
{
	if (major(device) == TTY_MAJOR || major(device) == TTYAUX_MAJOR ||
	    major(device) == UNIX98_PTY_SLAVE_MAJOR)
		return true;

	RC_AUTO_FREE char *link =
		rc_format("/sys/dev/char/%u:%u/subsystem", major(device), minor(device));
	RC_AUTO_FREE char *subsystem = realpath(link, NULL);

	return subsystem && !strcmp(basename(subsystem), "tty");
}

static void describe_device(pid_t thread, struct rc_blocking *blocking, dev_t device)
{
	if (major(device) == MEM_MAJOR) /* /dev/zero and /dev/urandom */
		return;

	/* Other drivers may act on an ioctl, or on the closing of our descriptor. */
	bool is_terminal = is_terminal_device(device);

	if (is_terminal && blocking->events == POLLOUT)
		return;
	blocking->transfer = RC_NO_TRANSFER;

	RC_AUTO_CLOSE int file = is_terminal ? borrow_file(thread, blocking->fd) : -1;
	struct termios settings;

	/* A pseudo-terminal's master would give the settings of its other end. */
	if (device == makedev(TTYAUX_MAJOR, 2) || tcgetattr(file, &settings) ||
	    (settings.c_lflag & ICANON))
		return;
	blocking->timeout = settings.c_cc[VMIN] ? 0 : settings.c_cc[VTIME] / 10.0;
	blocking->fragile = settings.c_cc[VMIN] > 1;
}

static bool is_blocking_file(pid_t thread, int fd)
{
	RC_AUTO_FREE char *name = rc_format("fdinfo/%d", fd);

	return !(rc_proc_number(thread, name, "\nflags:", 8) & O_NONBLOCK);
}

static bool describe_file(pid_t thread, const struct rc_syscall *call, struct rc_blocking *blocking)
{
	RC_AUTO_FREE char *path = rc_format("/proc/%d/fd/%d", thread, blocking->fd);
	uint64_t flags = blocking->flags_argument ? call->arguments[blocking->flags_argument] : 0;
	bool splices = call->number == SYS_sendfile || call->number == SYS_splice;
	struct statx file;

	if ((flags & MSG_DONTWAIT) ||
	    ((call->number == SYS_pwritev2 || call->number == SYS_preadv2) &&
	     (call->arguments[5] & RWF_NOWAIT)) ||
	    statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &file) ||
	    S_ISREG(file.stx_mode) || !is_blocking_file(thread, blocking->fd))
		return false;
	if (S_ISSOCK(file.stx_mode))
		describe_socket(thread, call, blocking, flags);
	else if (S_ISCHR(file.stx_mode))
		describe_device(thread, blocking,
				makedev(file.stx_rdev_major, file.stx_rdev_minor));
	else if (!S_ISFIFO(file.stx_mode) || blocking->events == POLLIN || splices)
		return false;
	if (blocking->timeout)
		blocking->form = RC_TIMEOUT_OF_FILE;
	return blocking->form || blocking->transfer || blocking->fragile;
}

bool rc_blocking_describe(pid_t thread, const struct rc_syscall *call, struct rc_blocking *blocking)
{
	for (size_t i = 0; i < RC_LENGTH(known_calls); i++) {
		if (known_calls[i].number != call->number)
			continue;
		*blocking = known_calls[i].blocking;
		blocking->fd = (int)call->arguments[known_calls[i].fd_argument];
		if (blocking->events ? describe_file(thread, call, blocking)
				     : describe_wait(thread, call, blocking))
			return true;
	}
	return false;
}

static bool shorten(uint64_t *count, uint64_t done)
{
	if (*count > RC_LONGEST_TRANSFER)
		*count = RC_LONGEST_TRANSFER;
	if (done >= *count)
		return false;
	*count -= done;
	return true;
}

bool rc_blocking_skip(pid_t thread, struct rc_syscall *call, uint64_t done)
{
	uint64_t *arguments = call->arguments;

	switch (call->number) {
	case SYS_getrandom:
		arguments[0] += done;
		return shorten(&arguments[1], done);
	case SYS_sendfile:
		return shorten(&arguments[3], done);
	case SYS_splice:
		/* It had ended once its pipe was empty. */
		arguments[5] |= done ? SPLICE_F_NONBLOCK : 0;
		return shorten(&arguments[4], done);
	case SYS_io_uring_enter:
		/* Its result is the number submitted, and it waits only if that is all of them. */
		if (done && done != (uint32_t)arguments[1])
			return false;
		arguments[1] -= done;
		return true;
	case SYS_io_getevents:
	case SYS_io_pgetevents:
		arguments[3] += done * sizeof(struct io_event);
		return shorten(&arguments[1], done) && shorten(&arguments[2], done);
	default:
		arguments[1] += done * sizeof(struct mmsghdr);
		arguments[2] = (uint32_t)arguments[2] < IOV_MAX ? (uint32_t)arguments[2] : IOV_MAX;
		if (!shorten(&arguments[2], done))
			return false;
		/* recvmmsg keeps the interruption as the socket's error, for the next call. */
		if (call->number == SYS_recvmmsg && done) {
			RC_AUTO_CLOSE int file = borrow_file(thread, (int)arguments[0]);

			socket_option(file, SO_ERROR);
		}
		return true;
	}
}
