#include "engine/inline/ward.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "engine/inline/guardian.h"
#include "target/arch.h"
#include "target/symbols.h"

#define ATTEMPTS 100
#define SLOW_ATTEMPTS 5 /* each of those holds the target up */
#define RETRY_MICROSECONDS 10000

struct ward {
	struct patch *patches;
	size_t count;
	int socket;
	pid_t pid;
	pid_t held; /* the main thread, while we trace it */
	struct rc_restarts restarts;
};

static void report(const struct ward *ward, struct rc_error *error)
{
	struct message message = { .kind = error ? FAILED : DONE };

	if (error) {
		message.code = error->code;
		snprintf(message.text, sizeof(message.text), "%s", error->message);
		snprintf(message.remedy, sizeof(message.remedy), "%s", error->remedy ?: "");
	}
	for (size_t i = 0; i < ward->count; i++) {
		message.regions[i] = ward->patches[i].region;
		message.table_fds[i] = ward->patches[i].table_fd;
	}
	send(ward->socket, &message, sizeof(message), MSG_NOSIGNAL);
	rc_error_free(error);
}

static bool is_needed(const struct ward *ward, int fd)
{
	const struct rc_image *image = ward->patches->image;

	for (size_t i = 0; i < image->module_count; i++)
		if (fd == image->modules[i]->fd)
			return true;
	return fd == ward->socket || fd == image->memory_fd || fd == ward->patches->memory_fd;
}

/* Our copy of a pipe or of another guardian's socket would keep its reader waiting. */
static void stand_apart(const struct ward *ward)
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

		if (*entry->d_name != '.' && fd != dirfd(open_files) && !is_needed(ward, fd))
			close(fd);
	}
	if (open_files)
		closedir(open_files);
}

/* Otherwise the first threads to be resumed push us off the CPU while the rest wait. */
static void set_urgent(bool urgent)
{
	sched_setscheduler(0, urgent ? SCHED_FIFO : SCHED_OTHER, &(struct sched_param){ urgent });
	alarm(urgent ? WATCHDOG_SECONDS : 0);
}

static struct rc_error *restore_all(const struct ward *ward)
{
	for (size_t i = 0; i < ward->count; i++)
		RC_TRY(patch_restore(&ward->patches[i]));
	return NULL;
}

/* LeakSanitizer traces its own process at the exit, and fails the program if it cannot. */
static bool traces_itself(const struct rc_image *image)
{
	for (size_t i = 0; i < image->module_count; i++) {
		const struct rc_module *module = image->modules[i];

		if ((rc_module_find_segment(module, PT_INTERP) || strstr(module->path, "san")) &&
		    rc_module_export(module, "__lsan_do_leak_check"))
			return true;
	}
	return false;
}

static struct rc_error *apply_once(struct ward *ward)
{
	pid_t to_hold = traces_itself(ward->patches->image) ? 0 : ward->pid;
	struct rc_threads threads;

	for (size_t i = 0; i < ward->count; i++)
		RC_TRY(patch_plan(&ward->patches[i], ward->patches));
	set_urgent(true);

	struct rc_error *error = rc_threads_stop(&threads, ward->pid, 0);
	bool stopped = !error;

	for (size_t i = 0; !error && i < ward->count; i++)
		error = patch_apply(&ward->patches[i], &threads, PTRACE_O_TRACESYSGOOD);
	if (error && stopped)
		rc_error_free(restore_all(ward));
	if (rc_threads_release(&threads, error ? 0 : to_hold)) {
		ward->held = ward->pid;
		ptrace(PTRACE_SETOPTIONS, ward->held, NULL,
		       PTRACE_O_TRACEEXIT | PTRACE_O_TRACEEXEC);
		/* One more stop, which tells us whether job control has it stopped. */
		ptrace(PTRACE_INTERRUPT, ward->held, NULL, NULL);
		ptrace(PTRACE_CONT, ward->held, NULL, NULL);
	}
	return error;
}

static struct rc_error *apply(struct ward *ward)
{
	struct rc_error *error = apply_once(ward);

	/* A thread was slow to stop, or the target has just taken the addresses that we chose. */
	for (int attempt = 1;
	     error && (error->code == EEXIST || error->code == EAGAIN) && attempt < SLOW_ATTEMPTS;
	     attempt++) {
		rc_error_free(error);
		error = apply_once(ward);
	}
	return error;
}

static struct rc_error *restore_once(struct ward *ward)
{
	struct rc_threads threads;

	set_urgent(true);

	struct rc_error *error =
		rc_threads_stop(&threads, ward->pid, ward->held) ?: restore_all(ward);

	rc_threads_release(&threads, 0);
	ward->held = 0;
	set_urgent(false);
	return error;
}

static struct rc_error *restore(struct ward *ward)
{
	struct rc_error *error = NULL;
	int slow = 0;

	/* A parent that was following the target is still its tracer for a moment as it dies. */
	for (int attempt = 0; attempt < ATTEMPTS && rc_image_alive(ward->patches->image);
	     attempt++) {
		rc_error_free(error);
		error = restore_once(ward);
		if (!error ||
		    (error->code != EBUSY && (error->code != EAGAIN || ++slow == SLOW_ATTEMPTS)))
			return error;
		usleep(RETRY_MICROSECONDS);
	}
	return error;
}

static void serve_held_thread(struct ward *ward)
{
	siginfo_t event = { 0 };

	if (waitid(P_PID, ward->held, &event, WEXITED | WSTOPPED | WNOWAIT | WNOHANG | __WALL) ||
	    (event.si_pid && event.si_code != CLD_TRAPPED)) {
		waitpid(ward->held, NULL, WNOHANG | __WALL);
		ward->held = 0;
		return;
	}

	int kind = event.si_status >> 8;
	long signal = event.si_status & 0xff;

	if (!event.si_pid)
		return;
	if (kind == PTRACE_EVENT_EXIT) {
		tell(ward->socket, EXITING);
		(void)!poll(&(struct pollfd){ ward->socket, POLLIN, 0 }, 1,
			    1000 * EXIT_HOLD_SECONDS);
	}
	if (kind == PTRACE_EVENT_EXIT || kind == PTRACE_EVENT_EXEC) {
		if (!ptrace(PTRACE_DETACH, ward->held, NULL, NULL))
			ward->held = 0;
	} else if (kind == PTRACE_EVENT_STOP && signal != SIGTRAP) {
		ptrace(PTRACE_LISTEN, ward->held, NULL, NULL);
	} else {
		rc_arch_undo_interruption(ward->held, &ward->restarts);
		ptrace(PTRACE_CONT, ward->held, NULL, kind ? 0 : signal);
	}
}

/* Returns whether the parent is still there. */
static bool wait_for_the_end(struct ward *ward)
{
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);

	RC_AUTO_CLOSE int stops = signalfd(-1, &child, SFD_NONBLOCK);
	struct pollfd waits[] = { { ward->socket, POLLIN, 0 }, { stops, POLLIN, 0 } };
	struct signalfd_siginfo signal;
	struct message message;

	for (;;) {
		(void)!read(stops, &signal, sizeof(signal));
		if (ward->held)
			serve_held_thread(ward);
		if (poll(waits, RC_LENGTH(waits), -1) <= 0 || !waits[0].revents)
			continue;
		if (!receive(ward->socket, &message, 0))
			return false;
		if (message.kind == RESTORE)
			return true;
	}
}

_Noreturn void ward_guard(struct patch *patches, size_t count, int socket, bool applies)
{
	struct ward *ward = &(struct ward){ patches, count, socket, .pid = patches->image->pid };

	stand_apart(ward);
	if (applies) {
		struct rc_error *error = apply(ward);
		bool failed = error;

		set_urgent(false);
		report(ward, error);
		if (failed)
			_exit(EXIT_FAILURE);
	}

	bool asked = wait_for_the_end(ward);

	for (size_t i = 0; i < ward->count; i++)
		patch_set_gate(&ward->patches[i], false);
	report(ward, restore(ward));
	for (size_t i = 0; !asked && applies && i < ward->count; i++)
		region_empty_table(ward->patches[i].table_fd);
	_exit(EXIT_SUCCESS);
}
