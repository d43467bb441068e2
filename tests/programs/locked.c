/* A target that has called mlockall; with "limited", under a limit that the table would exceed. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

void *swift_retain(void *object);

int main(int count, char **words)
{
	const char *mode = count > 1 ? words[1] : "";

	if (mlockall(MCL_FUTURE))
		return 1;
	/* The limit binds only a process without CAP_IPC_LOCK. */
	if (!strcmp(mode, "limited") &&
	    (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 1 << 20, 1 << 20 }) || setuid(65534)))
		return 1;
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF) {
		for (int i = 0; i < 1000; i++)
			swift_retain(NULL);
		puts("done");
		fflush(stdout);
	}
	return 0;
}
