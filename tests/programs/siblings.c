/*
 * One process exits with much memory to read, while another starts threads. Prints how many it
 * started while rcprobe kept the first at its exit. With an argument, it forks workers and waits.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define BYTES (512 << 20)

static void *do_nothing(void *unused)
{
	return unused;
}

/* The system call that it is stopped or asleep in. */
static long stopped_call(pid_t pid)
{
	char path[32];
	char text[32] = "";

	snprintf(path, sizeof(path), "/proc/%d/syscall", pid);

	FILE *file = fopen(path, "r");

	if (file && !fgets(text, sizeof(text), file))
		*text = '\0';
	if (file)
		fclose(file);
	return strtol(text, NULL, 10);
}

static int wait_with_workers(void)
{
	for (int i = 0; i < 2; i++)
		if (!fork())
			return pause();
	return puts("ready") < 0 || fflush(stdout) || pause();
}

int main(int argc, char **argv __attribute__((unused)))
{
	if (argc > 1)
		return wait_with_workers();

	pid_t child = fork();
	int threads = 0;

	if (!child) {
		memset(mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			    0),
		       1, BYTES);
		_exit(0);
	}
	while (!waitpid(child, NULL, WNOHANG)) {
		bool exiting = stopped_call(child) == SYS_exit_group;
		pthread_t thread;

		pthread_create(&thread, NULL, do_nothing, NULL);
		pthread_join(thread, NULL);
		threads += exiting && stopped_call(child) == SYS_exit_group;
	}
	printf("%d\n", threads);
}
