/* A C program whose allocations are known. With PAUSE set, it waits for a line before its work. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "operators.h"

#define THREADS 4

static void *volatile latest;

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void *with_posix_memalign(size_t alignment, size_t size)
{
	void *block = NULL;

	require(!posix_memalign(&block, alignment, size));
	return block;
}

/* Makes `count` blocks, and loses every tenth. */
#define DEFINE(name, call)                                                                         \
	static void name(int count)                                                                \
	{                                                                                          \
		for (int i = 0; i < count; i++) {                                                  \
			latest = call;                                                             \
			if (i % 10)                                                                \
				free(latest);                                                      \
		}                                                                                  \
		latest = NULL;                                                                     \
	}

/* NOLINTBEGIN(clang-analyzer-*) */
DEFINE(by_malloc, malloc(100))
DEFINE(by_malloc_too, malloc(100))
DEFINE(by_empty_malloc, malloc(0))
DEFINE(by_calloc, calloc(10, 11))
DEFINE(by_realloc, realloc(NULL, 120))
DEFINE(by_reallocarray, reallocarray(NULL, 10, 13))
DEFINE(by_posix_memalign, with_posix_memalign(16, 140))
DEFINE(by_wide_posix_memalign, with_posix_memalign(256, 150))
DEFINE(by_aligned_alloc, aligned_alloc(16, 160))
DEFINE(by_memalign, memalign(64, 170))
DEFINE(by_valloc, valloc(180))
DEFINE(by_strdup, strdup("nineteen characters"))
DEFINE(by_strndup, strndup("nineteen characters", 8))

static void *regrow(void *block, size_t size)
{
	return realloc(block, size);
}

/* The first block of each pair ends in the reallocation, but not in one that fails. */
static void by_growing(int count)
{
	volatile size_t too_much = 1ULL << 62;

	for (int i = 0; i < count; i++) {
		void *block = regrow(malloc(30), 3000);

		require(!regrow(block, too_much) && !malloc(too_much));
		if (i % 10)
			free(block);
	}
}
/* NOLINTEND(clang-analyzer-*) */

static void each_function(int count)
{
	void (*const functions[])(int) = {
		by_malloc,
		by_malloc_too,
		by_empty_malloc,
		by_calloc,
		by_realloc,
		by_reallocarray,
		by_posix_memalign,
		by_wide_posix_memalign,
		by_aligned_alloc,
		by_memalign,
		by_valloc,
		by_strdup,
		by_strndup,
		by_growing,
		by_new,
		by_new_array,
		by_new_nothrow,
		by_new_aligned,
	};

	for (size_t i = 0; i < sizeof(functions) / sizeof(*functions); i++)
		functions[i](count);
	require(catches_bad_alloc());
}

static void small_step(void)
{
	free(malloc(1023));
}

static void nested_step(void)
{
	free(realloc(NULL, 1023));
}

static void large_step(void)
{
	free(malloc(2047));
}

/* A round takes 4,096 bytes of the countdown, and so keeps step with any power of two. */
static void *repeat_steps(void *count)
{
	for (long i = 0; i < (long)count; i++) {
		small_step();
		nested_step();
		large_step();
	}
	return NULL;
}

static void in_threads(void *(*work)(void *), long argument)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		require(!pthread_create(&threads[i], NULL, work, (void *)argument));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void huge_step(void)
{
	latest = malloc(50000000);
}

static void periodic(int count)
{
	in_threads(repeat_steps, count / THREADS);
	huge_step();
}

static void *free_all(void *blocks)
{
	for (void **block = blocks; *block; block++)
		free(*block);
	return NULL;
}

/* Another thread frees the second half. */
static void hoard(int count)
{
	void **blocks = calloc(count + 1, sizeof(*blocks));
	pthread_t thread;

	for (int i = 0; i < count; i++)
		blocks[i] = malloc(24);
	require(!pthread_create(&thread, NULL, free_all, blocks + count / 2));
	pthread_join(thread, NULL);
	latest = blocks;
}

static void churn(void)
{
	for (size_t size = 1; size < 3000; size += 37) {
		char *block = calloc(size, 1);

		require(block && !block[size - 1]);
		block[size - 1] = 1;
		block = regrow(block, 2 * size);
		require(block && block[size - 1] == 1);
		free(block);
		free(with_posix_memalign(64, size));
		free(malloc(size));
	}
}

static void *churn_and_exit(void *key)
{
	/* Its destructor frees while the thread is being taken down. */
	pthread_setspecific((pthread_key_t)(long)key, malloc(40));
	churn();
	return NULL;
}

static void on_signal(int number)
{
	if (number == SIGUSR1)
		churn();
}

static void in_coroutine(void)
{
	static char stack[65536];
	ucontext_t outside, inside;

	getcontext(&inside);
	inside.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	inside.uc_link = &outside;
	makecontext(&inside, churn, 0);
	swapcontext(&outside, &inside);
}

static void *wait_for_end(void *ended)
{
	while (getchar() != EOF) {
		puts("done");
		fflush(stdout);
	}
	__atomic_store_n((bool *)ended, true, __ATOMIC_RELAXED);
	return NULL;
}

/* Allocates in every awkward place until its input ends, and answers each line meanwhile. */
static void storm(void)
{
	static char signal_stack[65536];
	static bool ended;
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK };
	pthread_key_t key;
	pthread_t reader;
	int status;

	sigaltstack(&(stack_t){ signal_stack, 0, sizeof(signal_stack) }, NULL);
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGPROF, &action, NULL);
	setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 500 }, { 0, 500 } }, NULL);
	pthread_key_create(&key, free);
	require(!pthread_create(&reader, NULL, wait_for_end, &ended));
	for (int round = 0; !__atomic_load_n(&ended, __ATOMIC_RELAXED); round++) {
		in_threads(churn_and_exit, key);
		raise(SIGUSR1);
		in_coroutine();
		require(catches_bad_alloc());
		usleep(2000);
		if (round % 16)
			continue;
		if (!fork()) {
			churn();
			_exit(0);
		}
		require(wait(&status) > 0 && !status);
	}
}

static void pause_if_asked(const char *message)
{
	char byte;

	if (!getenv("PAUSE"))
		return;
	puts(message);
	fflush(stdout);
	while (read(0, &byte, 1) == 1 && byte != '\n')
		continue;
}

int main(int argc, char **argv)
{
	int count = argc > 2 ? atoi(argv[2]) : 0;

	pause_if_asked("ready");
	if (!strcmp(argv[1], "each"))
		each_function(count);
	else if (!strcmp(argv[1], "periodic"))
		periodic(count);
	else if (!strcmp(argv[1], "hoard"))
		hoard(count);
	else
		storm();
	pause_if_asked("done");
	return 0;
}
