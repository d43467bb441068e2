/* Calls that a timeout or a handler ends. */
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/sem.h>

#include "blocking.h"

#define READERS 32

long wait_on_socket(const char *name)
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

long wait_in_kernel(const char *name)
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

long end_by_handler(const char *name)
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
long share_socket(const char *name __attribute__((unused)))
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
long wait_behind_another(const char *name __attribute__((unused)))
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
