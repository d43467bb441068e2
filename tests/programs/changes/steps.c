/*
 * A process that forks, execs and loads libraries, as its arguments say. Usage: steps STEP...
 *
 *   load=FILE, isolate=FILE, unload    dlopen, dlmopen and dlclose
 *   make=N                             N objects, from the library that was loaded last
 *   fork, clone or spawn STEP... end   a child, by fork(), the bare system call or posix_spawn()
 *   reap, orphan                       wait for the children, or for the parent to be gone
 *   exec, exec=FILE                    this program again for the remaining steps, or another
 *   system=COMMAND
 *   leave                              the thread exits, and another takes the remaining steps
 *   thread                             the same, but the thread stays
 *   say=WORD, pause, nap               print, wait for a byte of input or its end, or wait 0.2 s
 *   writer, written                    start a thread's long write to a pipe, and check it
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define WRITE_BYTES 1000000

static char *program;
static void *library;
static pid_t parent;
static pthread_t leaver;
static pthread_t writer;
static int channel[2];

static void check(bool ok, const char *step)
{
	if (!ok) {
		fprintf(stderr, "steps: %s failed: %s\n", step, dlerror() ?: "");
		_exit(9);
	}
}

static const char *value_of(const char *step, const char *prefix)
{
	return strncmp(step, prefix, strlen(prefix)) ? NULL : step + strlen(prefix);
}

static bool is_child(const char *step)
{
	return !strcmp(step, "fork") || !strcmp(step, "clone") || !strcmp(step, "spawn");
}

static char **end_of(char **step)
{
	for (step++; strcmp(*step, "end") != 0; step++)
		if (is_child(*step))
			step = end_of(step);
	return step;
}

/* Returns the last step that the caller is done with. */
static char **start_child(char **step)
{
	pid_t self = getpid();
	pid_t child = 1;

	if (!strcmp(*step, "fork"))
		child = fork();
	else if (!strcmp(*step, "clone"))
		child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	else
		check(!posix_spawn(&child, program, NULL, NULL, step, environ), *step);
	check(child >= 0, *step);
	parent = child ? parent : self;
	return child ? end_of(step) : step;
}

static void *write_much(void *unused)
{
	static char bytes[WRITE_BYTES];

	check(write(channel[1], bytes, sizeof(bytes)) == sizeof(bytes), "writer");
	return unused;
}

static void take_step(char **step)
{
	const char *value;
	char byte;

	if ((value = value_of(*step, "load=")))
		check((library = dlopen(value, RTLD_NOW)), *step);
	else if ((value = value_of(*step, "isolate=")))
		check((library = dlmopen(LM_ID_NEWLM, value, RTLD_NOW)), *step);
	else if (!strcmp(*step, "unload"))
		check(!dlclose(library), *step);
	else if ((value = value_of(*step, "make=")))
		((void (*)(int))dlsym(library, "make"))((int)strtol(value, NULL, 10));
	else if (!strcmp(*step, "exec"))
		check(!execv(program, step), *step);
	else if ((value = value_of(*step, "exec=")))
		execl(value, value, NULL);
	else if ((value = value_of(*step, "system=")))
		check(!system(value), *step); /* NOLINT(cert-env33-c) */
	else if ((value = value_of(*step, "say=")))
		dprintf(STDOUT_FILENO, "%s\n", value);
	else if (!strcmp(*step, "pause"))
		check(read(STDIN_FILENO, &byte, 1) >= 0, *step);
	else if (!strcmp(*step, "nap"))
		usleep(200000);
	else if (!strcmp(*step, "writer"))
		check(!pipe(channel) && !pthread_create(&writer, NULL, write_much, NULL), *step);
	else if (!strcmp(*step, "written"))
		for (ssize_t left = WRITE_BYTES; left || pthread_join(writer, NULL);)
			left -= read(channel[0], (char[4096]){ 0 }, 4096);
	else if (!strcmp(*step, "reap"))
		for (int status; wait(&status) > 0;)
			check(!status, *step);
	else if (!strcmp(*step, "orphan"))
		while (getppid() == parent)
			usleep(1000);
	else
		check(false, *step);
}

static void *take_steps(void *first)
{
	pthread_t next;

	if (leaver)
		pthread_join(leaver, NULL);
	for (char **step = first; *step && strcmp(*step, "end") != 0; step++) {
		if (is_child(*step)) {
			step = start_child(step);
		} else if (!strcmp(*step, "leave")) {
			leaver = pthread_self();
			pthread_create(&next, NULL, take_steps, step + 1);
			pthread_exit(NULL);
		} else if (!strcmp(*step, "thread")) {
			pthread_create(&next, NULL, take_steps, step + 1);
			pthread_join(next, NULL);
		} else {
			take_step(step);
		}
	}
	exit(0);
}

int main(int argc __attribute__((unused)), char **argv)
{
	program = realpath("/proc/self/exe", NULL);
	take_steps(argv + 1);
}
