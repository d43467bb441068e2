#include "target/process.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/kcmp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"

#define DELETED " (deleted)"

/* Fields of /proc/PID/stat, numbered as in proc(5), and the kernel's PF_ flags for the first. */
#define STAT_FLAGS 9
#define STAT_CHILDREN_FAULTS 11
#define STAT_PENDING 31
#define STAT_PROCESSOR 39
#define PF_EXITING 0x4
#define PF_SIGNALED 0x400

struct rc_error *rc_proc_check(void)
{
	char self[16] = { 0 };

	if (readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	    strtol(self, NULL, 10) == getpid())
		return NULL;
	return rc_error_new(0, "mount this PID namespace's own: mount -t proc proc /proc",
			    "/proc is missing or belongs to another PID namespace");
}

bool rc_thread_has_memory(pid_t thread)
{
	RC_AUTO_FREE char *link = rc_format("/proc/%d/exe", thread);

	return readlink(link, (char[1]){ 0 }, 1) > 0 || errno != ENOENT;
}

pid_t rc_process_live_thread(pid_t pid, pid_t leaving)
{
	if (pid != leaving && rc_thread_has_memory(pid))
		return pid;

	RC_AUTO_FREE pid_t *threads = NULL;
	size_t count = rc_process_threads(pid, &threads);

	for (size_t i = 0; i < count; i++)
		if (threads[i] != leaving && rc_thread_has_memory(threads[i]))
			return threads[i];
	return pid;
}

int rc_process_open(pid_t pid, const char *name, int flags)
{
	RC_AUTO_FREE char *path = rc_format("/proc/%d/%s", rc_process_live_thread(pid, 0), name);

	return open(path, flags | O_CLOEXEC);
}

/* Up to the first null byte, however far: in `status`, all of its groups precede what we need. */
char *rc_proc_text(pid_t pid, const char *name)
{
	RC_AUTO_FREE char *path = rc_format("/proc/%d/%s", pid, name);
	RC_AUTO_FCLOSE FILE *file = fopen(path, "re");
	char *text = NULL;

	if (file && getdelim(&text, &(size_t){ 0 }, '\0', file) > 0)
		return text;
	free(text);
	return NULL;
}

static const char *field(const char *status, const char *label)
{
	const char *line = strstr(status, label);

	return line ? line + strlen(label) : "";
}

static int number(const char *status, const char *label)
{
	return (int)strtol(field(status, label), NULL, 10);
}

uint64_t rc_proc_number(pid_t thread, const char *name, const char *label, int base)
{
	RC_AUTO_FREE char *text = rc_proc_text(thread, name);

	return text ? strtoull(field(text, label), NULL, base) : 0;
}

bool rc_process_status(pid_t thread, struct rc_process_status *status)
{
	RC_AUTO_FREE char *text = rc_proc_text(thread, "status");

	if (!text)
		return false;
	status->state = *field(text, "\nState:\t");
	status->is_kernel_thread = *field(text, "\nKthread:\t") == '1';
	status->pid = number(text, "\nTgid:");
	status->parent = number(text, "\nPPid:");
	for (char *id = (char *)field(text, "\nNStgid:"); *id == '\t';)
		status->innermost_id = (pid_t)strtol(id, &id, 10);
	for (char *id = (char *)field(text, "\nNSpid:"); *id == '\t';)
		status->innermost_thread = (pid_t)strtol(id, &id, 10);
	status->threads = number(text, "\nThreads:");
	status->tracer = number(text, "\nTracerPid:");
	status->seccomp = number(text, "\nSeccomp:");
	status->seccomp_filters = number(text, "\nSeccomp_filters:");
	return true;
}

struct rc_error *rc_process_missing(pid_t pid)
{
	return rc_error_new(ESRCH, "find its id with pgrep, or choose it by name with --exe NAME",
			    "cannot trace process %d", pid);
}

int rc_process_handle(pid_t thread)
{
	struct rc_process_status status;

	return pidfd_open(rc_process_status(thread, &status) ? status.pid : thread, 0);
}

bool rc_process_has_exited(int pidfd)
{
	return pidfd < 0 || poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) > 0;
}

uint64_t rc_process_auxiliary(pid_t pid, uint64_t type)
{
	RC_AUTO_CLOSE int fd = rc_process_open(pid, "auxv", O_RDONLY);

	for (Elf64_auxv_t entry; read(fd, &entry, sizeof(entry)) == sizeof(entry);)
		if (entry.a_type == type)
			return entry.a_un.a_val;
	return 0;
}

bool rc_process_identity(pid_t pid, struct rc_process_identity *identity)
{
	RC_AUTO_FREE char *path = rc_format("/proc/%d/ns/pid", pid);
	struct rc_process_status status = { 0 };
	struct stat file;

	if (stat(path, &file) || !rc_process_status(pid, &status))
		return false;
	*identity = (struct rc_process_identity){ major(file.st_dev) << 20 | minor(file.st_dev),
						  file.st_ino, status.innermost_id };
	return true;
}

long rc_process_system_call(pid_t thread)
{
	RC_AUTO_FREE char *text = rc_proc_text(thread, "syscall");

	return text ? strtol(text, NULL, 10) : -1;
}

char *rc_thread_name(pid_t thread)
{
	char *name = rc_proc_text(thread, "comm") ?: rc_strdup("");

	name[strcspn(name, "\n")] = '\0';
	return name;
}

char *rc_process_executable(pid_t pid)
{
	RC_AUTO_FREE char *link = rc_format("/proc/%d/exe", rc_process_live_thread(pid, 0));
	char path[PATH_MAX];
	ssize_t length = readlink(link, path, sizeof(path));
	ssize_t suffix = (ssize_t)strlen(DELETED);

	if (length <= 0)
		return NULL;
	if (length > suffix && !memcmp(path + length - suffix, DELETED, suffix))
		length -= suffix;
	return rc_format("%.*s", (int)length, path);
}

bool rc_process_matches(pid_t pid, const char *glob)
{
	RC_AUTO_FREE char *path = rc_process_executable(pid);

	if (!path)
		return false;
	if (strchr(glob, '/')) {
		RC_AUTO_FREE char *resolved = realpath(glob, NULL);

		return !fnmatch(glob, path, 0) || (resolved && !strcmp(resolved, path));
	}
	if (!fnmatch(glob, basename(path), 0))
		return true;

	RC_AUTO_FREE char *first_argument = rc_proc_text(rc_process_live_thread(pid, 0), "cmdline");

	return first_argument && !fnmatch(glob, basename(first_argument), 0);
}

static size_t list_ids(const char *directory, pid_t **pids)
{
	DIR *proc = opendir(directory);
	size_t count = 0;

	*pids = NULL;
	if (!proc)
		return 0;
	for (const struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && pid != getpid())
			RC_PUSH(*pids, count, pid);
	}
	closedir(proc);
	return count;
}

size_t rc_process_list(pid_t ancestor, pid_t **pids)
{
	if (!ancestor)
		return list_ids("/proc", pids);

	RC_AUTO_FREE pid_t *all = NULL;
	size_t total = list_ids("/proc", &all);
	RC_AUTO_FREE pid_t *parents = rc_calloc(total, sizeof(*parents));
	struct rc_process_status status;
	size_t count = 0;

	for (size_t i = 0; i < total; i++)
		parents[i] = rc_process_status(all[i], &status) ? status.parent : 0;

	*pids = NULL;
	for (size_t next = 0;; ancestor = (*pids)[next++]) {
		for (size_t i = 0; i < total; i++) {
			if (parents[i] == ancestor) {
				parents[i] = 0;
				RC_PUSH(*pids, count, all[i]);
			}
		}
		if (next == count)
			return count;
	}
}

bool rc_process_runs(pid_t pid, const char *executable)
{
	RC_AUTO_FREE char *path = rc_process_executable(pid);

	return path && !strcmp(path, executable);
}

bool rc_process_shares_memory_with_parent(pid_t pid)
{
	struct rc_process_status status;

	return rc_process_status(pid, &status) &&
	       !syscall(SYS_kcmp, pid, rc_process_live_thread(status.parent, 0), KCMP_VM, 0, 0);
}

size_t rc_process_workers(pid_t pid, pid_t **workers)
{
	RC_AUTO_FREE char *executable = rc_process_executable(pid);
	size_t descendants = rc_process_list(pid, workers);
	size_t count = 0;

	for (size_t i = 0; executable && i < descendants; i++)
		/* In this order, or a child that execs in between would pass both tests. */
		if (!rc_process_shares_memory_with_parent((*workers)[i]) &&
		    rc_process_runs((*workers)[i], executable))
			(*workers)[count++] = (*workers)[i];
	return count;
}

size_t rc_process_threads(pid_t pid, pid_t **threads)
{
	RC_AUTO_FREE char *directory = rc_format("/proc/%d/task", pid);

	return list_ids(directory, threads);
}

static uint64_t stat_field(const char *text, int wanted)
{
	/* The second is the name, which can hold anything. */
	const char *at = strrchr(text, ')');

	for (int passed = 2; at && passed < wanted; passed++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

uint64_t rc_process_children_faults(pid_t pid)
{
	RC_AUTO_FREE char *text = rc_proc_text(pid, "stat");

	return text ? stat_field(text, STAT_CHILDREN_FAULTS) : 0;
}

int rc_thread_last_cpu(pid_t thread)
{
	RC_AUTO_FREE char *text = rc_proc_text(thread, "stat");

	return text ? (int)stat_field(text, STAT_PROCESSOR) : -1;
}

bool rc_process_is_fork(pid_t pid)
{
	RC_AUTO_FREE char *text = rc_proc_text(pid, "stat");

	return text && (uint64_t)stat_field(text, STAT_FLAGS) & RC_FORKED_WITHOUT_EXEC;
}

static bool is_thread(pid_t pid, pid_t thread, pid_t innermost)
{
	struct rc_process_status status = { 0 };

	return rc_process_status(thread, &status) && status.pid == pid &&
	       status.innermost_thread == innermost;
}

pid_t rc_process_find_thread(pid_t pid, pid_t innermost, pid_t guess)
{
	if (is_thread(pid, guess, innermost))
		return guess;
	if (is_thread(pid, innermost, innermost))
		return innermost;

	RC_AUTO_FREE pid_t *threads = NULL;
	size_t count = rc_process_threads(pid, &threads);

	for (size_t i = 0; i < count; i++)
		if (is_thread(pid, threads[i], innermost))
			return threads[i];
	return 0;
}

static bool is_dying(pid_t pid, pid_t thread)
{
	RC_AUTO_FREE char *name = rc_format("task/%d/stat", thread);
	RC_AUTO_FREE char *text = rc_proc_text(pid, name);

	return !text || (stat_field(text, STAT_FLAGS) & (PF_EXITING | PF_SIGNALED)) ||
	       (stat_field(text, STAT_PENDING) & 1U << (SIGKILL - 1));
}

bool rc_process_is_ending(pid_t pid)
{
	RC_AUTO_FREE pid_t *threads = NULL;
	size_t count = rc_process_threads(pid, &threads);

	for (size_t i = 0; i < count; i++)
		if (!is_dying(pid, threads[i]))
			return false;
	return true;
}

bool rc_process_outlives_leader(pid_t pid)
{
	struct rc_process_status status;

	return rc_process_status(pid, &status) && status.state == 'Z' && !rc_process_is_ending(pid);
}
