/* Preloaded into rcprobe: kills all of it before its call number $DIE_AT of ptrace or pidfd_getfd.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/types.h>
#include <unistd.h>

static pid_t rcprobe;
static long left;

static __attribute__((constructor)) void start(void)
{
	const char *step = getenv("DIE_AT");

	rcprobe = getpid();
	left = step ? strtol(step, NULL, 10) : 0;
}

static void count_call(void)
{
	if (--left)
		return;
	kill(rcprobe, SIGKILL);
	kill(getpid(), SIGKILL);
}

long ptrace(int request, pid_t thread, void *address, void *data);
int pidfd_getfd(int pidfd, int fd, unsigned flags);

long ptrace(int request, pid_t thread, void *address, void *data)
{
	long (*real)(int, ...) = dlsym(RTLD_NEXT, "ptrace");

	count_call();
	return real(request, thread, address, data);
}

int pidfd_getfd(int pidfd, int fd, unsigned flags)
{
	int (*real)(int, int, unsigned) = dlsym(RTLD_NEXT, "pidfd_getfd");

	count_call();
	return real(pidfd, fd, flags);
}
