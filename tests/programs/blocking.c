/*
 * blocking SECONDS DISTURBANCE [CASE]: makes each blocking call in a thread of its own, or one in
 * the main thread, and prints "NAME RESULT SECONDS" for each. Every call should take SECONDS.
 * DISTURBANCE is none, signal or signals (which it ignores), loads (of a library), or orphaned
 * (the main thread exits); or fragile, for other calls, which cannot be restarted. The cases
 * kept-waiting and shared-socket are made only if they are named.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "channels.h"

#define BYTES 1000000
#define MESSAGES 1000
#define READERS 32
#define CALL(number, ...) call(number, (long[6]){ __VA_ARGS__ })
#define AT(pointer) ((long)(pointer))

static char data[BYTES];
static struct timespec timeout;
static double seconds;
static atomic_int started;
static atomic_int finished;
static _Thread_local double took;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Compilers rely on the arguments' registers being unchanged afterwards. */
static long call(long number, const long arguments[6])
{
	double start = now();

	started++;
#ifdef __x86_64__
	register long r10 __asm__("r10") = arguments[3];
	register long r8 __asm__("r8") = arguments[4];
	register long r9 __asm__("r9") = arguments[5];
	long rdi = arguments[0], rsi = arguments[1], rdx = arguments[2], result = number;

	__asm__ volatile("syscall"
			 : "+a"(result), "+D"(rdi), "+S"(rsi), "+d"(rdx), "+r"(r10), "+r"(r8),
			   "+r"(r9)
			 :
			 : "rcx", "r11", "memory");
	if (memcmp(arguments, (long[6]){ rdi, rsi, rdx, r10, r8, r9 }, sizeof(long[6])) != 0)
		abort();
#else
	register long x0 __asm__("x0") = arguments[0], x1 __asm__("x1") = arguments[1];
	register long x2 __asm__("x2") = arguments[2], x3 __asm__("x3") = arguments[3];
	register long x4 __asm__("x4") = arguments[4], x5 __asm__("x5") = arguments[5];
	register long x8 __asm__("x8") = number;

	__asm__ volatile("svc 0"
			 : "+r"(x0), "+r"(x1), "+r"(x2), "+r"(x3), "+r"(x4), "+r"(x5), "+r"(x8)
			 :
			 : "memory");

	long result = x0;

	if (x8 != number ||
	    memcmp(arguments + 1, (long[5]){ x1, x2, x3, x4, x5 }, sizeof(long[5])) != 0)
		abort();
#endif
	took = now() - start;
	return result;
}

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

static long received(struct channel *channel, bool parts)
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

static void forbid(int number)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }))
		abort();
}

static void do_nothing(int signal __attribute__((unused)))
{
}

static void interrupt_later(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM };
	timer_t timer;

	event._sigev_un._tid = gettid();
	signal(SIGALRM, do_nothing);
	timer_create(CLOCK_MONOTONIC, &event, &timer);
	timer_settime(timer, 0, &(struct itimerspec){ .it_value = timeout }, NULL);
}

static long transfer(const char *name)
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

static long wait_on_socket(const char *name)
{
	struct channel *channel = strstr(name, "tcp") ? tcp() : local(SOCK_STREAM);
	int fd = limited(limited(channel->ours, SO_RCVTIMEO, seconds), SO_SNDTIMEO, seconds);
	struct sockaddr_in address;
	int server = listener(&address, 0);
	char byte;

	if (strstr(name, "filtered"))
		forbid(strstr(name, "late") ? SYS_ppoll : SYS_reboot);
	if (strstr(name, "accept"))
		return CALL(SYS_accept4, limited(server, SO_RCVTIMEO, seconds));
	if (strstr(name, "connect")) {
		connected(&address); /* fills the backlog */
		fd = limited(socket(AF_INET, SOCK_STREAM, 0), SO_SNDTIMEO, seconds);
		return CALL(SYS_connect, fd, AT(&address), sizeof(address));
	}
	if (strstr(name, "full"))
		while (send(fd, data, BYTES, MSG_DONTWAIT) > 0)
			continue;
	if (strstr(name, "write")) {
		long result = CALL(SYS_write, fd, AT(data), BYTES);

		return result > 0 && result < BYTES ? 1 : result;
	}
	if (strstr(name, "waitall")) {
		send(channel->theirs, data, 1000, 0);
		return received(channel, false);
	}
	return CALL(strstr(name, "read") ? SYS_read : SYS_recvfrom, fd, AT(&byte), 1);
}

static long wait_in_kernel(const char *name)
{
	struct timespec left = timeout;
	struct io_event events[2];
	aio_context_t context = 0;
	uint64_t signals = 1ULL << (SIGUSR1 - 1);

	if (!strcmp(name, "epoll_pwait"))
		return CALL(SYS_epoll_pwait, epoll_create1(0), AT(events), 1, (int)(seconds * 1e3),
			    AT(&signals), sizeof(signals));
	if (!strcmp(name, "epoll_pwait2"))
		return CALL(SYS_epoll_pwait2, epoll_create1(0), AT(events), 1, AT(&left));
	if (!strcmp(name, "sigtimedwait"))
		return CALL(SYS_rt_sigtimedwait, AT(&signals), 0, AT(&left), sizeof(signals));
	if (!strcmp(name, "ppoll"))
		return CALL(SYS_ppoll, 0, 0, AT(&left));
	if (!strcmp(name, "tty"))
		return CALL(SYS_read, terminal(seconds)->ours, AT(events), 1);
	if (!strcmp(name, "io_getevents") || !strcmp(name, "io_pgetevents")) {
		syscall(SYS_io_setup, 2, &context);
		return CALL(name[3] == 'p' ? SYS_io_pgetevents : SYS_io_getevents, AT(context), 1,
			    2, AT(events), AT(&left));
	}
	if (!strcmp(name, "io_uring_enter"))
		return CALL(SYS_io_uring_enter,
			    syscall(SYS_io_uring_setup, 2, &(struct io_uring_params){ 0 }), 0, 1,
			    IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
			    AT(&(struct io_uring_getevents_arg){ .ts = AT(&left) }),
			    sizeof(struct io_uring_getevents_arg));

	int semaphore = semget(IPC_PRIVATE, 1, 0600);
	long result =
		CALL(SYS_semtimedop, semaphore, AT(&(struct sembuf){ .sem_op = -1 }), 1, AT(&left));

	semctl(semaphore, 0, IPC_RMID);
	return result;
}

static long end_by_handler(const char *name)
{
	struct epoll_event event;

	interrupt_later();
	if (strstr(name, "write"))
		return CALL(SYS_write, piped()->ours, AT(data), BYTES) < BYTES;
	return CALL(SYS_epoll_pwait, epoll_create1(0), AT(&event), 1, 100000);
}

static void *receive_byte(void *context)
{
	const struct channel *channel = context;
	long result = CALL(SYS_read, channel->ours, AT(&(char){ 0 }), 1);

	return (void *)(long)(took < seconds * 4 / 3 ? result : -ETIME);
}

/* Bytes for half of them come late in their timeouts. Returns how many time out on time. */
static long share_socket(const char *name __attribute__((unused)))
{
	struct channel *channel = local(SOCK_DGRAM);
	pthread_t readers[READERS];
	long expired = 0;

	limited(channel->ours, SO_RCVTIMEO, seconds);
	for (int i = 0; i < READERS; i++)
		pthread_create(&readers[i], NULL, receive_byte, channel);
	usleep((useconds_t)(seconds / 2 * 1e6));
	for (int i = 0; i < READERS / 2; i++) {
		send(channel->theirs, data, 1, 0);
		usleep(1000);
	}
	for (int i = 0; i < READERS; i++) {
		void *result;

		pthread_join(readers[i], &result);
		expired += (long)result == -EAGAIN;
	}
	return expired;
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
static long wait_unstoppably(const char *name)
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

static void *keep_cpu(void *unused)
{
	usleep((useconds_t)((seconds - 0.05) * 1e6));
	for (double end = now() + 0.06; now() < end;)
		continue;
	puts("woken");
	for (double end = now() + 0.2; now() < end;)
		continue;
	return unused;
}

/* Of two real-time threads on one CPU, the second waits for as long as the first runs. */
static long wait_behind_another(const char *name __attribute__((unused)))
{
	cpu_set_t here;

	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	if (sched_setaffinity(0, sizeof(here), &here) ||
	    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		abort();
	pthread_create(&(pthread_t){ 0 }, NULL, keep_cpu, NULL);

	long result = wait_in_kernel("io_getevents");

	sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
	return result;
}

static struct job {
	long (*run)(const char *name);
	const char *name;
	pid_t thread;
} jobs[64];
static int job_count;

static void add_jobs(long (*function)(const char *name), const char *names)
{
	for (char *rest = strdup(names); rest;)
		jobs[job_count++] = (struct job){ .run = function, .name = strsep(&rest, " ") };
}

static void add_all_jobs(void)
{
	add_jobs(transfer, "write-pipe write-unix write-tcp write-tty write-unix-patient "
			   "write-tcp-filtered writev-pipe writev-tcp-patient sendto-unix "
			   "sendmsg-tcp sendmmsg sendfile-tcp splice-tcp recv-unix recvmsg-tcp "
			   "recvmsg-unix-patient recvmmsg reset-tcp peek-tcp");
	add_jobs(wait_on_socket, "timed-recv timed-read-tcp timed-recv-filtered "
				 "timed-recv-filtered-late timed-waitall-tcp timed-write "
				 "timed-write-full timed-accept timed-connect");
	add_jobs(wait_in_kernel, "epoll_pwait epoll_pwait2 sigtimedwait ppoll tty io_getevents "
				 "io_pgetevents io_uring_enter semtimedop");
	add_jobs(end_by_handler, "handled-write handled-epoll");
}

static void *run(void *context)
{
	struct job *job = context;

	job->thread = gettid();

	long result = job->run(job->name);

	printf("%s %ld %.3f\n", job->name, result, took);
	if (++finished < job_count)
		return NULL;
	/* However slow its tracer is, it is still there. */
	if (getenv("PAUSE"))
		getchar();
	exit(0);
}

int main(int argc, char **argv)
{
	seconds = strtod(argv[1], NULL);
	timeout = (struct timespec){ (time_t)seconds, (long)(seconds * 1e9) % 1000000000 };
	for (int i = 0; i < BYTES; i++)
		data[i] = (char)(i % 251);
	setlinebuf(stdout);
	if (!strcmp(argv[2], "fragile"))
		add_jobs(
			wait_unstoppably,
			"connect-unix read-vmin read-lowat recvmsg-control send-zerocopy sendmmsg-tcp");
	else
		add_all_jobs();
	if (argc > 3) {
		add_jobs(wait_behind_another, "kept-waiting");
		add_jobs(share_socket, "shared-socket");
	}
	for (int i = 0; i < job_count; i++) {
		if (argc <= 3) {
			pthread_create(&(pthread_t){ 0 }, NULL, run, &jobs[i]);
		} else if (!strcmp(argv[3], jobs[i].name)) {
			finished = job_count - 1;
			return puts("ready") < 0 || run(&jobs[i]);
		}
	}
	while (started < job_count)
		usleep(1000);
	puts("ready");
	if (!strcmp(argv[2], "orphaned"))
		pthread_exit(NULL);
	/* Half of each timeout is gone by the first disturbance, and they never end. */
	for (usleep((useconds_t)(seconds / 2 * 1e6));; usleep(200000)) {
		for (int i = 0; strstr(argv[2], "signal") && i < job_count; i++)
			tgkill(getpid(), jobs[i].thread, SIGWINCH);
		if (!strcmp(argv[2], "signal") && puts("signalled") >= 0)
			pause();
		if (!strcmp(argv[2], "loads"))
			dlclose(dlopen("libresolv.so.2", RTLD_NOW));
	}
}
