/*
 * Blocking writes, while another process sends signals that this one ignores, and while threads
 * come and go that may take such a signal after it has woken the writer. With an argument there
 * are no signals, and it writes until its input ends.
 */
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define BYTES 1000000
/* arm64 is emulated, and a tracer that cannot keep up with the signals lets nothing run. */
#ifdef __aarch64__
#define WRITES 5
#define SIGNAL_MICROSECONDS 100000
#define THREAD_MICROSECONDS 500000
#else
#define WRITES 100
#define SIGNAL_MICROSECONDS 1000
#define THREAD_MICROSECONDS 100
#endif

static char data[BYTES];
static int ends[2];
static atomic_long wrong;
static atomic_long writes_left = WRITES;

static void *drain(void *unused)
{
	char part[30000];

	for (long at = 0, length; (length = read(ends[0], part, sizeof(part))) > 0; usleep(200))
		for (long i = 0; i < length; i++)
			wrong += part[i] != data[at++ % BYTES];
	return unused;
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void *start_threads(void *unused)
{
	/* The writer's calls are watched only from the first signal that stops it. */
	usleep(100000 + THREAD_MICROSECONDS);
	for (pthread_t thread; !pthread_create(&thread, NULL, do_nothing, NULL);
	     usleep(THREAD_MICROSECONDS))
		pthread_join(thread, NULL);
	return unused;
}

static void *await_end_of_input(void *unused)
{
	getchar();
	writes_left = 0;
	return unused;
}

int main(int argc, char **argv __attribute__((unused)))
{
	pid_t writer = getpid();
	int short_writes = 0;

	if (argc > 1) {
		writes_left = LONG_MAX;
		pthread_create(&(pthread_t){ 0 }, NULL, await_end_of_input, NULL);
		puts("ready");
		fflush(stdout);
	} else if (!fork()) {
		while (getppid() == writer && !kill(writer, SIGWINCH))
			usleep(SIGNAL_MICROSECONDS);
		return 0;
	}
	for (int i = 0; i < BYTES; i++)
		data[i] = (char)(i % 251);
	if (pipe(ends) || pthread_create(&(pthread_t){ 0 }, NULL, drain, NULL) ||
	    pthread_create(&(pthread_t){ 0 }, NULL, start_threads, NULL))
		return 1;
	while (writes_left-- > 0)
		for (long done = 0; (done += write(ends[1], data + done, BYTES - done)) < BYTES;)
			short_writes++;
	printf("%d short writes, %ld wrong bytes\n", short_writes, wrong);
}
