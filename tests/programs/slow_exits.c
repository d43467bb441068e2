/* Preloaded into rcprobe: after it has heard of the first exiting thread, waits for that to die. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <unistd.h>

pid_t waitpid(pid_t pid, int *status, int options);

pid_t waitpid(pid_t pid, int *status, int options)
{
	static bool has_waited;
	pid_t (*real)(pid_t, int *, int) = dlsym(RTLD_NEXT, "waitpid");
	pid_t thread = real(pid, status, options);

	if (has_waited || thread <= 0 || !status || *status >> 16 != PTRACE_EVENT_EXIT)
		return thread;
	has_waited = true;
	fputs("waiting\n", stderr);
	while (!ptrace(PTRACE_GETEVENTMSG, thread, NULL, &(unsigned long){ 0 }))
		usleep(1000);
	return thread;
}
