/*
 * blocking SECONDS DISTURBANCE [CASE...]: makes each blocking call in a thread of its own, or just
 * one in the main thread, and prints "NAME RESULT SECONDS" for each. Every call should take
 * SECONDS. DISTURBANCE is none, signal or signals (which it ignores), loads (of a library), or
 * orphaned (the main thread exits); or fragile, for other calls, which cannot be restarted. The
 * cases kept-waiting and shared-socket are made only if they are named.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>

#include "blocking.h"

char data[BYTES];
struct timespec timeout;
double seconds;
static atomic_int finished;

static struct job {
	long (*run)(const char *name);
	const char *name;
	pid_t thread;
} jobs[64];
static int job_count;

static void add_jobs(long (*function)(const char *name), const char *names)
{
	for (char *rest = strdup(names); rest;)
		jobs[job_count++] = (struct job){ .run = function, .name = strsep(&rest, " ") };
}

static void add_all_jobs(void)
{
	add_jobs(transfer, "write-pipe write-unix write-tcp write-tty write-unix-patient "
			   "write-tcp-filtered writev-pipe writev-tcp-patient sendto-unix "
			   "sendmsg-tcp sendmmsg sendfile-tcp splice-tcp recv-unix recvmsg-tcp "
			   "recvmsg-unix-patient recvmmsg reset-tcp peek-tcp");
	add_jobs(wait_on_socket, "timed-recv timed-read-tcp timed-recv-filtered "
				 "timed-recv-filtered-late timed-waitall-tcp timed-write "
				 "timed-write-full timed-accept timed-connect");
	add_jobs(wait_in_kernel, "epoll_pwait epoll_pwait2 sigtimedwait ppoll tty io_getevents "
				 "io_pgetevents io_uring_enter semtimedop");
	add_jobs(end_by_handler, "handled-write handled-epoll");
}

static void keep_named_jobs(char **names)
{
	int kept = 0;

	for (int i = 0; i < job_count; i++)
		for (char **name = names; *name; name++)
			if (!strcmp(*name, jobs[i].name))
				jobs[kept++] = jobs[i];
	job_count = kept;
}

static void *run(void *context)
{
	struct job *job = context;

	job->thread = gettid();

	long result = job->run(job->name);

	printf("%s %ld %.3f\n", job->name, result, took);
	if (++finished < job_count)
		return NULL;
	/* However slow its tracer is, it is still there. */
	if (getenv("PAUSE"))
		getchar();
	exit(0);
}

int main(int argc, char **argv)
{
	seconds = strtod(argv[1], NULL);
	timeout = (struct timespec){ (time_t)seconds, (long)(seconds * 1e9) % 1000000000 };
	for (int i = 0; i < BYTES; i++)
		data[i] = (char)(i % 251);
	setlinebuf(stdout);
	if (!strcmp(argv[2], "fragile"))
		add_jobs(
			wait_unstoppably,
			"connect-unix read-vmin read-lowat recvmsg-control send-zerocopy sendmmsg-tcp");
	else
		add_all_jobs();
	if (argc > 3) {
		add_jobs(wait_behind_another, "kept-waiting");
		add_jobs(share_socket, "shared-socket");
		keep_named_jobs(argv + 3);
	}
	if (job_count == 1)
		return puts("ready") < 0 || run(jobs);
	for (int i = 0; i < job_count; i++)
		pthread_create(&(pthread_t){ 0 }, NULL, run, &jobs[i]);
	while (started < job_count)
		usleep(1000);
	puts("ready");
	if (!strcmp(argv[2], "orphaned"))
		pthread_exit(NULL);
	/* Half of each timeout is gone by the first disturbance, and they never end. */
	for (usleep((useconds_t)(seconds / 2 * 1e6));; usleep((useconds_t)(seconds / 15 * 1e6))) {
		for (int i = 0; strstr(argv[2], "signal") && i < job_count; i++)
			tgkill(getpid(), jobs[i].thread, SIGWINCH);
		if (!strcmp(argv[2], "signal") && puts("signalled") >= 0)
			pause();
		if (!strcmp(argv[2], "loads"))
			dlclose(dlopen("libresolv.so.2", RTLD_NOW));
	}
}
