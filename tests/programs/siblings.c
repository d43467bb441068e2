/*
 * One process exits with much memory to read, while another starts threads. Prints how many it
 * started while rcprobe kept the first at its exit. With `workers`, it forks some and waits.
 * With `thread`, a thread leaves, and then at the end of the input the process does.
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

static void *await_flag(void *flag)
{
	while (!*(_Atomic bool *)flag)
		usleep(1000);
	return NULL;
}

static int exit_after_thread(void)
{
	static _Atomic bool may_leave;

	pthread_create(&(pthread_t){ 0 }, NULL, await_flag, &may_leave);
	/* rcprobe watches a few calls after a clone, and the exit must not have to wait for it. */
	for (int i = 0; i < 16; i++)
		getppid();
	may_leave = true;
	getchar();
	return 0;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return !strcmp(argv[1], "workers") ? wait_with_workers() : exit_after_thread();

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
