/* `-- COMMAND`: the graph of each of its programs, taken as it exits. */
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/hash.h"
#include "base/log.h"
#include "heap/heap.h"
#include "runtime/lineage.h"
#include "target/family.h"
#include "target/process.h"

#define LEAVERS 32
#define LINGER_NOTICE_SECONDS 1

struct member {
	pid_t pid;
	struct rc_lineage lineage;
	bool own_memory; /* unlike the child of a vfork */
	bool looked_at;
	pid_t leavers[LEAVERS]; /* the latest threads to exit on their own */
	size_t leaver_count;
	struct rc_graph *graph; /* until its exit is certain */
	UT_hash_handle hh;
};

struct run {
	const struct rc_heap_command *command;
	enum rc_graph_contents contents;
	struct rc_heap_results *results;
	struct member *members;
	pid_t root;
	bool root_exited;
	bool root_suspended;
	bool saw_build_tool;
	struct rc_error *error;	      /* the first */
	struct rc_error *unsupported; /* about a process whose runtimes have no heap graphs */
};

static struct member *find_member(const struct run *run, pid_t pid)
{
	struct member *member;

	HASH_FIND_INT(run->members, &pid, member);
	return member;
}

static void drop_graph(struct member *member)
{
	if (member->graph)
		rc_graph_destroy(member->graph);
	free(member->graph);
	member->graph = NULL;
}

static void free_member(struct member *member)
{
	drop_graph(member);
	free(member);
}

static void on_forked(void *context, pid_t parent_pid, pid_t pid, bool separate)
{
	struct run *run = context;
	const struct member *parent = find_member(run, parent_pid);

	if (find_member(run, pid))
		return;

	struct member *member = rc_calloc(1, sizeof(*member));

	*member = (struct member){ .pid = pid, .own_memory = separate };
	if (parent)
		member->lineage = rc_lineage_of_child(&parent->lineage);
	HASH_ADD_INT(run->members, pid, member);
	run->root = run->root ?: pid;
}

static void on_execed(void *context, pid_t pid)
{
	struct run *run = context;
	struct member *member = find_member(run, pid);

	if (!member)
		return;
	/* An exec ends the other threads, which looks just like an exit. */
	drop_graph(member);
	member->looked_at = false;
	member->own_memory = true;
	rc_lineage_note_exec(&member->lineage, pid, run->command->exe);
	run->saw_build_tool |= member->lineage.role == RC_ROLE_BUILD_TOOL;
}

static bool is_leaving(const struct member *member, pid_t thread)
{
	struct rc_process_status status;

	for (size_t i = 0; i < LEAVERS; i++)
		if (member->leavers[i] == thread)
			return true;
	return !rc_process_status(thread, &status) || strchr("ZX", status.state);
}

/* A thread that has just left may still be listed. */
static bool is_last_to_leave(struct member *member, pid_t thread)
{
	struct rc_process_status status;
	RC_AUTO_FREE pid_t *threads = NULL;

	member->leavers[member->leaver_count++ % LEAVERS] = thread;
	if (!rc_process_status(member->pid, &status) || status.threads > LEAVERS)
		return false;
	for (size_t i = 0, count = rc_process_threads(member->pid, &threads); i < count; i++)
		if (!is_leaving(member, threads[i]))
			return false;
	return true;
}

static struct rc_error *look_at(const struct run *run, struct member *member, pid_t thread)
{
	struct rc_image *image;
	struct rc_error *error = NULL;

	/* Through this thread, since the first may be gone. */
	RC_TRY(rc_image_open(thread, &image));
	for (size_t i = 0; i < image->module_count && !member->graph; i++) {
		if (!rc_runtime_in(image->modules[i]))
			continue;
		member->graph = rc_calloc(1, sizeof(*member->graph));
		rc_graph_init(member->graph, run->contents);
		error = rc_heap_of_exiting(image, run->command->debug_directory, member->graph);
	}
	rc_image_close(image);
	return error;
}

/* Unless the thread leaves alone, the kernel has already taken the others out of their code. */
static void on_exiting(void *context, pid_t pid, pid_t thread)
{
	struct run *run = context;
	struct member *member = find_member(run, pid);

	if (!member || !member->lineage.wanted || !member->own_memory || member->looked_at ||
	    (rc_process_system_call(thread) == SYS_exit && !is_last_to_leave(member, thread)))
		return;
	member->looked_at = true;

	struct rc_error *error = look_at(run, member, thread);

	if (error)
		drop_graph(member);

	struct rc_error **first = error && error->code == ENOTSUP ? &run->unsupported : &run->error;

	if (*first)
		rc_error_free(error);
	else
		*first = error;
}

static void on_suspended(void *context, pid_t pid)
{
	struct run *run = context;

	run->root_suspended |= pid == run->root || run->root_exited;
}

static void on_exited(void *context, pid_t pid, int status)
{
	struct run *run = context;
	struct member *member = find_member(run, pid);

	if (!member)
		return;
	if (member->graph)
		RC_PUSH(run->results->graphs, run->results->count, *member->graph);
	HASH_DEL(run->members, member);
	free(member->graph);
	free(member);
	if (pid != run->root || run->root_exited)
		return;
	run->root_exited = true;
	run->results->status = rc_command_status(status);
}

static void take_over_signals(sigset_t *handled, struct rc_inherited *inherited)
{
	static const int signals[] = {
		SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU
	};

	sigemptyset(handled);
	for (size_t i = 0; i < RC_LENGTH(signals); i++)
		sigaddset(handled, signals[i]);
	sigprocmask(SIG_BLOCK, handled, &inherited->signal_mask);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inherited->on_child);
	sigaction(SIGPIPE, NULL, &inherited->on_broken_pipe);
	sigaction(SIGXFSZ, NULL, &inherited->on_file_too_big);
	getrlimit(RLIMIT_NOFILE, &inherited->open_files);
}

/* Ctrl-C is the command's to take: its exit is what we wait for. */
static void follow(struct run *run, struct rc_family *family, const sigset_t *handled)
{
	const struct timespec patience = { .tv_sec = LINGER_NOTICE_SECONDS };
	bool suspension_asked = false;
	bool lingering = false;

	for (;;) {
		while (rc_family_serve(family))
			continue;
		if (!run->members)
			return;
		/* The shell sees only us, and the command's signals pass through us. */
		if (suspension_asked && run->root_suspended) {
			suspension_asked = run->root_suspended = false;
			raise(SIGSTOP);
		}

		siginfo_t info;
		int signal = sigtimedwait(handled, &info, &patience);

		if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU) {
			suspension_asked = true;
		} else if (signal > 0 && signal != SIGCHLD) {
			if (lingering)
				return;
			/* A terminal signals the command as well. */
			if (info.si_code != SI_KERNEL)
				rc_family_signal(family, signal);
		} else if (signal < 0 && run->root_exited && !lingering) {
			lingering = true;
			rc_log("rcprobe: the command has exited; waiting for the processes that it "
			       "left running (%u), or for Ctrl-C",
			       HASH_COUNT(run->members));
		}
	}
}

static struct rc_error *nothing_seen(const struct run *run)
{
	RC_AUTO_FREE char *runtimes = rc_runtime_titles();
	const char *command = run->command->arguments[0];

	if (run->command->exe)
		return rc_error_new(
			0, "--exe takes the name of the executable, or a glob",
			"no heap was read: %s ran no process named '%s' with a %s runtime", command,
			run->command->exe, runtimes);
	return rc_error_new(
		0,
		run->saw_build_tool
			? "build tools and what they start are left out; to see one, name "
			  "it with --exe"
			: "check that the command starts the program that you mean",
		"no heap was read: %s ran no program with a %s runtime to its exit", command,
		runtimes);
}

struct rc_error *rc_heap_of_command(const struct rc_heap_command *command,
				    enum rc_graph_contents contents,
				    struct rc_heap_results *results)
{
	static const struct rc_family_ops ops = {
		.forked = on_forked,
		.execed = on_execed,
		.exiting = on_exiting,
		.suspended = on_suspended,
		.exited = on_exited,
	};
	struct run run = { .command = command, .contents = contents, .results = results };
	struct rc_inherited inherited;
	struct rc_launch launch = { command->arguments, command->user, command->stdout_taken,
				    &inherited };
	struct rc_family *family = NULL;
	sigset_t handled;

	*results = (struct rc_heap_results){ 0 };
	RC_TRY(rc_proc_check());
	take_over_signals(&handled, &inherited);

	struct rc_error *error = rc_family_start(&launch, &ops, &run, &family);

	if (!error)
		follow(&run, family, &handled);
	for (const struct member *member = run.members; member; member = member->hh.next)
		rc_log("rcprobe: process %d is still running, and is not checked", member->pid);
	rc_family_free(family);
	RC_HASH_DESTROY(run.members, free_member);
	/* The Ctrl-C that ended the command must not end us before the report. */
	while (sigtimedwait(&handled, NULL, &(struct timespec){ 0 }) > 0)
		continue;
	sigprocmask(SIG_SETMASK, &inherited.signal_mask, NULL);
	error = error ?: run.error;
	if (!error && !results->count)
		return run.unsupported ?: nothing_seen(&run);
	/* It may be no more than a helper that the command ran. */
	if (!error && run.unsupported)
		rc_graph_warn(results->graphs, "%s", run.unsupported->message);
	rc_error_free(run.unsupported);
	return error;
}
