/*
 * A C program that loads a Swift library late, from a thread that blocks every signal, while its
 * main thread is in a system call that a stop would interrupt. Usage: host LIBRARY
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

static int finished;

static void *load(void *path)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	usleep(100000);

	void (*run)(void) = dlsym(dlopen(path, RTLD_NOW), "plugin_run");

	run();
	eventfd_write(finished, 1);
	return NULL;
}

int main(int argc, char **argv)
{
	struct epoll_event event = { .events = EPOLLIN };
	int poller = epoll_create1(0);
	pthread_t thread;

	finished = eventfd(0, 0);
	epoll_ctl(poller, EPOLL_CTL_ADD, finished, &event);
	pthread_create(&thread, NULL, load, argv[argc - 1]);
	if (epoll_wait(poller, &event, 1, -1) != 1) {
		perror("epoll_wait");
		return 1;
	}
	return 0;
}
