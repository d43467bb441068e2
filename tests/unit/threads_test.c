#include <criterion/criterion.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/threads.h"

/* With this many on one CPU, each waits far longer for its turn than a blocked thread is given. */
#define SPINNERS 24

static pid_t start_spinner(int cpu)
{
	pid_t pid = fork();
	cpu_set_t only;

	if (pid)
		return pid;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sched_setaffinity(0, sizeof(only), &only);
	for (;;)
		continue;
}

Test(threads, one_that_only_waits_for_a_cpu_is_waited_for)
{
	int cpu = sched_getcpu();
	pid_t spinners[SPINNERS];
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	for (int i = 0; i < SPINNERS; i++)
		cr_assert_gt(spinners[i] = start_spinner(cpu), 0);
	for (int i = 0; i < SPINNERS; i += 4) {
		struct rc_threads threads;

		cr_assert_null(rc_threads_stop(&threads, spinners[i]));
		cr_assert_eq(threads.count, 1);
		rc_threads_release(&threads);
	}
	for (int i = 0; i < SPINNERS; i++)
		kill(spinners[i], SIGKILL);
	for (int i = 0; i < SPINNERS; i++)
		waitpid(spinners[i], NULL, 0);
}
