/* What /proc says about a process. Ids are those of our own PID namespace. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct rc_process_status {
	pid_t pid; /* of the process, when asked about one of its threads */
	pid_t parent;
	pid_t innermost_id; /* in its own PID namespace */
	pid_t innermost_thread;
	char state;
	int threads;
	pid_t tracer;
	int seccomp; /* its mode, or 0 */
	int seccomp_filters;
	bool is_kernel_thread;
};

/* Fails if /proc belongs to another PID namespace, where the same ids mean other processes. */
RC_MUST_CHECK struct rc_error *rc_proc_check(void);

/* False from early in its exit. */
bool rc_thread_has_memory(pid_t thread);

/*
 * The id under which /proc shows the process's memory and files: its own, or after its main thread
 * has exited, that of the oldest other. `leaving` is a thread to pass over if there is a choice.
 */
pid_t rc_process_live_thread(pid_t pid, pid_t leaving);

/* As open(), for /proc/ID/NAME with that id. */
int rc_process_open(pid_t pid, const char *name, int flags);

/* The text of /proc/ID/NAME, or null. */
char *rc_proc_text(pid_t pid, const char *name);
/* The number after `label` in that text, or 0. Start the label with a newline to match a line. */
uint64_t rc_proc_number(pid_t thread, const char *name, const char *label, int base);

bool rc_process_status(pid_t thread, struct rc_process_status *status);

struct rc_error *rc_process_missing(pid_t pid);

/* A pidfd for the process that a thread is in, or -1. */
int rc_process_handle(pid_t thread);
bool rc_process_has_exited(int pidfd);

/* The system call that a stopped thread is in, or -1. */
long rc_process_system_call(pid_t thread);

/* As getauxval(), for another process. */
uint64_t rc_process_auxiliary(pid_t pid, uint64_t type);

/* A process as its own PID namespace knows it. The device number is in the kernel's form. */
struct rc_process_identity {
	uint64_t namespace_device;
	uint64_t namespace_inode;
	pid_t pid;
};

bool rc_process_identity(pid_t pid, struct rc_process_identity *identity);

/* -1 if it is gone. */
int rc_thread_last_cpu(pid_t thread);

/* The kernel's PF_FORKNOEXEC, among a task's flags. */
#define RC_FORKED_WITHOUT_EXEC 0x40
/* Whether it came from a fork, and has run no other program since. */
bool rc_process_is_fork(pid_t pid);

/* Empty if it is gone. */
char *rc_thread_name(pid_t thread);

/* The path of its executable as it sees it, or null. */
char *rc_process_executable(pid_t pid);

/*
 * A glob with a slash is matched against its executable's path, which it may also lead to from here
 * or through links. Any other is matched against the executable's name, or argv[0]'s.
 */
bool rc_process_matches(pid_t pid, const char *glob);

/* Every process but this one, or the descendants of `ancestor` if that is not 0. */
size_t rc_process_list(pid_t ancestor, pid_t **pids);

/* Whether it has the executable at that path, which is as rc_process_executable gives it. */
bool rc_process_runs(pid_t pid, const char *executable);
/* As after vfork or posix_spawn. Such a child is about to exec, most likely something else. */
bool rc_process_shares_memory_with_parent(pid_t pid);
/*
 * Its workers: the descendants that run the same program in memory of their own, each after its
 * ancestors.
 */
size_t rc_process_workers(pid_t pid, pid_t **workers);

/* The leader comes first. */
size_t rc_process_threads(pid_t pid, pid_t **threads);

/* The thread with that id in its own PID namespace, or 0. `guess` is tried first. */
pid_t rc_process_find_thread(pid_t pid, pid_t innermost, pid_t guess);

/* The page faults of the children that it has reaped. */
uint64_t rc_process_children_faults(pid_t pid);

/* Whether all of its threads have exited, or are on their way out. */
bool rc_process_is_ending(pid_t pid);
/* Whether its main thread has exited, and another is not on its way out as well. */
bool rc_process_outlives_leader(pid_t pid);
