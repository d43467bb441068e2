/* Runs the scenarios that are named, from whichever runtimes it is linked with. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "scenario.h"

#define THREADS 4
#define TIMED_PAIRS 50000

static bool read_line(void)
{
	char byte = 0;

	while (byte != '\n')
		if (read(STDIN_FILENO, &byte, 1) != 1)
			return false;
	return true;
}

void wait_at(const char *message)
{
	if (!getenv("PAUSE"))
		return;
	puts(message);
	fflush(stdout);
	read_line();
}

struct job {
	do_pairs *pairs;
	void *object;
};

static void *run_job(void *argument)
{
	const struct job *job = argument;

	job->pairs(job->object, 5000);
	return NULL;
}

void pairs_on_threads(do_pairs *pairs, void *object)
{
	struct job job = { pairs, object };
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, run_job, &job);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

void pairs_for_ever(do_pairs *pairs, void *hot, void *warm)
{
	for (;;) {
		pairs(hot, 300);
		pairs(warm, 100);
	}
}

static double nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

void time_pairs(do_pairs *pairs, void *object)
{
	while (read_line()) {
		double start = nanoseconds();

		pairs(object, TIMED_PAIRS);
		printf("%f\n", (nanoseconds() - start) / (2 * TIMED_PAIRS));
		fflush(stdout);
	}
}

void *at_end_of_mapping(long size)
{
	long page = sysconf(_SC_PAGESIZE);
	char *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(pages + page, page, PROT_NONE);
	return pages + page - size;
}

int main(int count, char **arguments)
{
	wait_at("ready");
	for (int i = 1; i < count; i++) {
		void (*scenario)(void) = dlsym(RTLD_DEFAULT, arguments[i]);

		if (!scenario) {
			fprintf(stderr, "there is no scenario %s\n", arguments[i]);
			return 2;
		}
		scenario();
	}
	wait_at("done");
	_exit(0);
}
