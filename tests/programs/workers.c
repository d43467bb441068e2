/*
 * A server with workers that call Swift's entry points. Usage: workers MODE COUNT
 *
 *   busy       they work from one line of input to the next; then it prints their retains
 *   in-step    in each round, each retains once and the parent calls swift_tryRetain once
 *   churn      after a line of input it forks one short-lived worker after another, for ever
 *   killed     after a line it gets busy, and after another it kills COUNT children as they start
 */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

void *swift_allocBox(const void *type);
void *swift_retain(void *object);
void *swift_tryRetain(void *object);
void swift_release(void *object);

static void *object;
static struct {
	pthread_barrier_t barrier;
	atomic_long retains;
	atomic_bool stop;
} * shared;

static void work(void)
{
	for (int i = 0; i < 100; i++)
		swift_release(swift_retain(object));
	shared->retains += 100;
}

static void run_worker(int in_step)
{
	pthread_barrier_wait(&shared->barrier);
	while (in_step && !shared->stop) {
		swift_release(swift_retain(object));
		pthread_barrier_wait(&shared->barrier);
	}
	while (!shared->stop)
		work();
	_exit(EXIT_SUCCESS);
}

static void kill_children(long count)
{
	while (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0))
		work();
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		if (!child)
			_exit(pause());
		usleep(200 * i);
		kill(child, SIGKILL);
		wait(NULL);
	}
}

int main(int argument_count __attribute__((unused)), char **arguments)
{
	const char *mode = arguments[1];
	long count = strtol(arguments[2], NULL, 10);
	int in_step = !strcmp(mode, "in-step");
	int busy = !strcmp(mode, "busy");
	pthread_barrierattr_t attributes;

	object = swift_allocBox(dlsym(RTLD_DEFAULT, "$sSiN"));
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	pthread_barrierattr_init(&attributes);
	pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&shared->barrier, &attributes, count + 1);
	for (long i = 0; (in_step || busy) && i < count; i++)
		if (!fork())
			run_worker(in_step);
	setvbuf(stdin, NULL, _IONBF, 0);
	puts("ready");
	fflush(stdout);
	while (in_step && !shared->stop) {
		pthread_barrier_wait(&shared->barrier);
		swift_release(swift_tryRetain(object));
		usleep(2000);
	}
	getchar();
	while (!strcmp(mode, "churn")) {
		if (!fork())
			_exit(EXIT_SUCCESS);
		wait(NULL);
	}
	if (busy) {
		pthread_barrier_wait(&shared->barrier);
		getchar();
		shared->stop = 1;
		while (wait(NULL) > 0)
			continue;
	} else {
		kill_children(count);
	}
	printf("%ld done\n", (long)shared->retains);
	return EXIT_SUCCESS;
}
