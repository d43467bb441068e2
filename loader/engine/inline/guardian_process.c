#include "engine/inline/guardian_process.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include "base/alloc.h"
#include "target/pin.h"
#include "target/restart.h"

#define ATTEMPTS 100
#define SLOW_ATTEMPTS 5 /* each of those holds the target up */
#define RETRY_MICROSECONDS 10000
#define PARENT_POLLS 6000

/* What is done while the target's threads are stopped. */
typedef struct rc_error *stopped_step(const struct guardian_job *job,
				      const struct rc_threads *threads);

static void report(const struct guardian_job *job, int socket, struct rc_error *error)
{
	struct message message = { .kind = error ? FAILED : DONE };

	if (error) {
		message.code = error->code;
		snprintf(message.text, sizeof(message.text), "%s", error->message);
		snprintf(message.remedy, sizeof(message.remedy), "%s", error->remedy ?: "");
	}
	for (size_t i = 0; i < job->count; i++) {
		message.regions[i] = job->patches[i].region;
		message.table_fds[i] = job->patches[i].table_fd;
	}
	send(socket, &message, sizeof(message), MSG_NOSIGNAL);
	rc_error_free(error);
}

static bool is_needed(const struct patch *patch, int fd)
{
	const struct rc_image *image = patch->image;

	for (size_t i = 0; i < image->module_count; i++)
		if (fd == image->modules[i]->fd)
			return true;
	return fd == image->memory_fd || fd == patch->memory_fd;
}

/* Our copy of a pipe, a probe's link or another guardian's socket would keep that open. */
static void daemonize(const struct guardian_job *job, int socket)
{
	DIR *open_files = opendir("/proc/self/fd");
	sigset_t signals;

	setsid();
	prctl(PR_SET_NAME, "rcprobe-guard");
	sigfillset(&signals);
	sigdelset(&signals, SIGALRM);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	signal(SIGALRM, SIG_DFL);
	for (const struct dirent *entry; open_files && (entry = readdir(open_files));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (*entry->d_name != '.' && fd != dirfd(open_files) && fd != socket &&
		    !is_needed(job->patches, fd))
			close(fd);
	}
	if (open_files)
		closedir(open_files);
}

/*
 * Real-time priority keeps the first resumed threads from preempting us while the rest wait. The
 * watchdog runs for as long.
 */
static void set_real_time(bool on)
{
	sched_setscheduler(0, on ? SCHED_FIFO : SCHED_OTHER, &(struct sched_param){ on });
	alarm(on ? WATCHDOG_SECONDS : 0);
}

static struct rc_error *while_stopped(const struct guardian_job *job, stopped_step *step)
{
	struct rc_threads threads;

	set_real_time(true);

	struct rc_error *error =
		rc_threads_stop(&threads, job->patches->image->pid) ?: step(job, &threads);

	rc_threads_release(&threads);
	set_real_time(false);
	return error;
}

static struct rc_error *restore_all(const struct guardian_job *job,
				    const struct rc_threads *threads RC_UNUSED)
{
	for (size_t i = 0; i < job->count; i++)
		RC_TRY(patch_restore(&job->patches[i]));
	return NULL;
}

static struct rc_error *redirect_all(const struct guardian_job *job,
				     const struct rc_threads *threads)
{
	struct rc_error *error = NULL;

	for (size_t i = 0; !error && i < job->count; i++)
		error = patch_redirect(&job->patches[i], threads);
	if (error)
		rc_error_free(restore_all(job, threads));
	return error;
}

static struct rc_error *install(const struct guardian_job *job, const struct rc_threads *threads)
{
	for (size_t i = 0; i < job->count; i++)
		RC_TRY(patch_map(&job->patches[i], threads, PTRACE_O_TRACESYSGOOD));
	return job->start == GUARDIAN_MAPS ? NULL : redirect_all(job, threads);
}

static void set_gates(const struct guardian_job *job, bool open)
{
	for (size_t i = 0; i < job->count; i++)
		patch_set_gate(&job->patches[i], open);
}

static struct rc_error *take_over(const struct guardian_job *job, const struct rc_threads *threads)
{
	RC_TRY(redirect_all(job, threads));
	*job->uprobe_gate = 0;
	set_gates(job, true);
	return NULL;
}

static struct rc_error *plan_and_install(const struct guardian_job *job, stopped_step *step)
{
	for (size_t i = 0; i < job->count; i++)
		RC_TRY(patch_plan(&job->patches[i], job->patches));
	return while_stopped(job, step);
}

/*
 * Tries again if a thread was slow to stop, or the target has just mapped the addresses that we
 * chose. `waits_for_tracer` also retries while another tracer is attached, as a dying rcprobe that
 * was following the target is for a moment.
 */
static struct rc_error *with_retries(const struct guardian_job *job,
				     struct rc_error *(*attempt)(const struct guardian_job *job,
								 stopped_step *step),
				     stopped_step *step, bool waits_for_tracer)
{
	for (int tries = 1, slow = 0;; tries++) {
		struct rc_error *error = attempt(job, step);
		bool busy = error && waits_for_tracer && error->code == EBUSY && tries < ATTEMPTS;
		bool transient = error && (error->code == EAGAIN || error->code == EEXIST) &&
				 ++slow < SLOW_ATTEMPTS;

		if (!(busy || transient) || !rc_image_alive(job->patches->image))
			return error;
		rc_error_free(error);
		usleep(RETRY_MICROSECONDS);
	}
}

/* False if the parent is gone. Exits if it is silent for too long after the target's death. */
static bool await_request(const struct guardian_job *job, int socket, struct message *message)
{
	int seconds_dead = 0;

	while (poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, 1000) <= 0)
		if (!rc_image_alive(job->patches->image) && ++seconds_dead > MEMORY_KEPT_SECONDS)
			_exit(EXIT_SUCCESS);
	return receive(socket, message);
}

static struct rc_error *serve(const struct guardian_job *job, const struct message *request)
{
	if (request->kind == TAKE_OVER)
		return with_retries(job, while_stopped, take_over, false);
	patch_disown(&job->patches[request->code]);
	job->patches[request->code].unloaded = true;
	return NULL;
}

static struct rc_error *restore(const struct guardian_job *job)
{
	for (size_t i = 0; i < job->count; i++)
		if (job->patches[i].redirected && !job->patches[i].unloaded &&
		    rc_image_alive(job->patches->image))
			return with_retries(job, while_stopped, restore_all, true);
	return NULL;
}

/* A killed rcprobe closes the socket first, and may trace on for seconds while its probes go. */
static void await_parents_end(int socket)
{
	struct ucred parent = { 0 };

	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &parent, &(socklen_t){ sizeof(parent) });
	for (int i = 0; i < PARENT_POLLS && getppid() == parent.pid; i++)
		usleep(RETRY_MICROSECONDS);
}

_Noreturn void guardian_main(const struct guardian_job *job, int socket)
{
	const struct rc_image *image = job->patches->image;
	struct message message;
	bool asked;

	daemonize(job, socket);
	rc_restart_prepare();
	for (size_t i = 0; job->start == GUARDIAN_WAITS && i < job->count; i++)
		job->patches[i].redirected = true;
	rc_pin_memory(image->memory_fd, image->random_bytes);

	struct rc_error *error = job->start == GUARDIAN_WAITS
					 ? NULL
					 : with_retries(job, plan_and_install, install, false);
	bool failed = error;

	report(job, socket, error);
	if (failed)
		_exit(EXIT_FAILURE);
	while ((asked = await_request(job, socket, &message)) && message.kind != RESTORE)
		report(job, socket, serve(job, &message));
	set_gates(job, false);
	if (!asked)
		await_parents_end(socket);
	report(job, socket, restore(job));
	for (size_t i = 0; !asked && job->start != GUARDIAN_WAITS && i < job->count; i++)
		region_empty_table(job->patches[i].table_fd, job->patches[i].table_bytes);
	_exit(EXIT_SUCCESS);
}
