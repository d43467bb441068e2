/* C programs that load a Swift library late, in ways that tracing could disturb. Usage: host MODE
 * LIBRARY... */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

static int finished;
static char **libraries;

static void *run_plugin(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*run)(void) = dlsym(library, "plugin_run");

	run();
	return library;
}

/* From a thread that blocks every signal, and then finds none pending. */
static void *load_late(void *unused)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	usleep(100000);
	run_plugin(libraries[0]);
	if (sigtimedwait(&all, NULL, &(struct timespec){ 0 }) > 0)
		_exit(2);
	eventfd_write(finished, 1);
	return unused;
}

static void *load_for_ever(void *unused)
{
	while (!usleep(20000))
		dlclose(dlopen("libutil.so.1", RTLD_NOW));
	return unused;
}

static void *outlive_leader(void *unused)
{
	usleep(500000);
	return unused;
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

/* epoll_wait is one of the calls that fail rather than restart. */
static int wait_while(void *(*work)(void *), int timeout)
{
	struct epoll_event event = { .events = EPOLLIN };
	int poller = epoll_create1(0);
	pthread_t thread;

	finished = eventfd(0, 0);
	epoll_ctl(poller, EPOLL_CTL_ADD, finished, &event);
	if (work)
		pthread_create(&thread, NULL, work, NULL);
	return epoll_wait(poller, &event, 1, timeout) < 0;
}

static int leave(void *unused __attribute__((unused)))
{
	return 0;
}

static int read_input(void *unused __attribute__((unused)))
{
	char byte;

	return read(STDIN_FILENO, &byte, 1) < 0;
}

static void *tick(void *unused)
{
	while (write(STDOUT_FILENO, "tick\n", 5) > 0)
		usleep(10000);
	return unused;
}

/* The main thread cannot be stopped until there is input. */
static int tick_beside_vfork(void)
{
	static char stack[1 << 16];
	pthread_t thread;

	pthread_create(&thread, NULL, tick, NULL);
	clone(read_input, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
	return read_input(NULL);
}

/* As terminal programs do, to restore the terminal first. */
static void suspend(int number)
{
	(void)!write(STDOUT_FILENO, "tidying\n", 8);
	signal(number, SIG_DFL);
	raise(number);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 2 ? argv[1] : "";
	pthread_t thread;

	libraries = argv + 2;
	if (!strcmp(mode, "late"))
		return wait_while(load_late, -1);

	for (int i = 0; !strcmp(mode, "very-late") && i < 10000; i++)
		getppid();

	void *first = run_plugin(libraries[0]);

	if (!strcmp(mode, "timeout"))
		return wait_while(load_for_ever, 300);
	if (!strcmp(mode, "ignored-signal"))
		return fork() ? wait_while(NULL, 500) : usleep(100000);
	if (!strcmp(mode, "reload"))
		return dlclose(first) || !run_plugin(libraries[1]);
	if (!strcmp(mode, "shared-memory")) {
		static char stack[1 << 16];

		waitpid(clone(leave, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL), NULL, 0);
		run_plugin(libraries[0]);
	}
	if (!strcmp(mode, "spawning")) {
		static char stack[1 << 16];

		clone(read_input, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL);
	}
	if (!strcmp(mode, "suspend"))
		signal(SIGTSTP, suspend);
	if (!strcmp(mode, "second-thread"))
		pthread_create(&thread, NULL, idle, NULL);
	puts("ready");
	fflush(stdout);
	if (!strcmp(mode, "wait"))
		return wait_while(NULL, 1000);
	getchar();
	if (!strcmp(mode, "ignored-signal-later"))
		return fork() ? wait_while(NULL, 500) : usleep(100000);
	if (!strcmp(mode, "load-later"))
		return !dlopen(libraries[1], RTLD_NOW) || puts("done") < 0 || fflush(stdout) ||
		       read_input(NULL);
	if (!strcmp(mode, "vfork"))
		return tick_beside_vfork();
	if (!strcmp(mode, "leader-exits")) {
		pthread_create(&thread, NULL, outlive_leader, NULL);
		pthread_exit(NULL);
	}
	return 0;
}
