/*
 * Threads and their signal handlers call Swift's entry points without pause, from one line of input
 * to the next. Then it prints how many retains, which is also how many releases, they made.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#define THREADS 4

void *swift_allocBox(const void *type);
void *swift_retain(void *object);
void *swift_retain_n(void *object, unsigned count);
void *swift_nonatomic_retain(void *object);
void *swift_tryRetain(void *object);
void swift_release(void *object);
void swift_release_n(void *object, unsigned count);
void swift_nonatomic_release(void *object);
void swift_weakInit(void **slot, void *object);
void *swift_weakLoadStrong(void **slot);

static void *shared;
static void *weak;
static atomic_long retains;
static atomic_bool working = 1;
static pthread_barrier_t start;

static void on_timer(int signal __attribute__((unused)))
{
	for (int i = 0; i < 20; i++)
		swift_release(swift_retain(shared));
	retains += 20;
}

static void *work(void *own)
{
	long made = 0;

	pthread_barrier_wait(&start);
	for (; working; made += 7) {
		swift_release(swift_retain(own));
		swift_release_n(swift_retain_n(own, 3), 3);
		swift_nonatomic_release(swift_nonatomic_retain(own));
		swift_release(swift_tryRetain(own));
		swift_release(swift_weakLoadStrong(&weak));
	}
	retains += made;
	return NULL;
}

int main(void)
{
	const struct timeval period = { 0, 200 };
	const void *int_type = dlsym(RTLD_DEFAULT, "$sSiN");
	pthread_t threads[THREADS];
	sigset_t timer;

	shared = swift_allocBox(int_type);
	swift_weakInit(&weak, shared);
	pthread_barrier_init(&start, NULL, THREADS + 1);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_timer, .sa_flags = SA_RESTART },
		  NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, swift_allocBox(int_type));
	sigemptyset(&timer);
	sigaddset(&timer, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &timer, NULL);
	puts("ready");
	fflush(stdout);
	getchar();
	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
	pthread_barrier_wait(&start);
	getchar();
	working = 0;
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	printf("%ld done\n", (long)retains);
	return EXIT_SUCCESS;
}
