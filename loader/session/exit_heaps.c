#include "session/exit_heaps.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/hash.h"
#include "base/log.h"
#include "heap/reading.h"
#include "session/command.h"
#include "target/process.h"
#include "target/process_tree.h"

#define RECENT_EXITS 32
/* More often than we must, as nothing else needs our time. */
#define SERVE_NANOSECONDS ((long)(RC_PROCESS_TREE_SERVE_SECONDS / 2 * 1e9))

/* A wanted process of the command, until it execs or exits. */
struct wanted {
	pid_t pid;
	bool looked_at;
	pid_t recent_exits[RECENT_EXITS]; /* the latest threads to exit on their own */
	size_t exit_count;
	UT_hash_handle hh;
};

struct exit {
	struct rc_heap_reading *reading;
	pid_t pid;
	pid_t kept; /* the thread that waits for the reading, or 0 */
	bool ended;
	bool certain; /* an exec ends the other threads, which looks just like an exit */
};

struct run {
	const char *debug_directory;
	enum rc_graph_contents contents;
	struct rc_follower *follower;
	struct wanted *members;
	pid_t first;
	bool has_forked;
	struct exit *exits;
	size_t exit_count;
	size_t first_open;	      /* the exits before it need nothing more until the end */
	struct rc_error *error;	      /* the first */
	struct rc_error *unsupported; /* about a process whose runtimes have no heap graphs */
};

static struct wanted *find_wanted(const struct run *run, pid_t pid)
{
	struct wanted *member;

	HASH_FIND_INT(run->members, &pid, member);
	return member;
}

static void on_began(void *context, pid_t pid)
{
	struct run *run = context;
	struct wanted *member = rc_calloc(1, sizeof(*member));

	run->first = run->first ?: pid;
	run->has_forked |= pid != run->first;
	member->pid = pid;
	HASH_ADD_INT(run->members, pid, member);
}

static void on_ended(void *context, pid_t pid, bool exited)
{
	struct run *run = context;
	struct wanted *member = find_wanted(run, pid);

	if (!member)
		return;
	for (size_t i = run->first_open; i < run->exit_count; i++) {
		struct exit *exit = &run->exits[i];

		if (exit->pid == pid && !exit->ended) {
			exit->ended = true;
			exit->certain = exited;
		}
	}
	HASH_DEL(run->members, member);
	free(member);
}

static bool is_leaving(const struct wanted *member, pid_t thread)
{
	struct rc_process_status status;

	for (size_t i = 0; i < RECENT_EXITS; i++)
		if (member->recent_exits[i] == thread)
			return true;
	return !rc_process_status(thread, &status) || strchr("ZX", status.state);
}

/* A thread that has just left may still be listed. */
static bool is_last_to_leave(struct wanted *member, pid_t thread)
{
	struct rc_process_status status;
	RC_AUTO_FREE pid_t *threads = NULL;

	member->recent_exits[member->exit_count++ % RECENT_EXITS] = thread;
	if (!rc_process_status(member->pid, &status) || status.threads > RECENT_EXITS)
		return false;
	for (size_t i = 0, count = rc_process_threads(member->pid, &threads); i < count; i++)
		if (!is_leaving(member, threads[i]))
			return false;
	return true;
}

/* Null if it has no runtime, unless it is all of the command: then it is no mere shell or helper.
 */
static struct rc_error *open_if_readable(const struct run *run, pid_t thread,
					 struct rc_image **image)
{
	RC_TRY(rc_image_open(thread, image));
	if (!run->has_forked)
		return NULL;
	for (size_t i = 0; i < (*image)->module_count; i++)
		if (rc_runtime_in((*image)->modules[i]))
			return NULL;
	rc_image_close(*image);
	*image = NULL;
	return NULL;
}

static void keep_first(struct run *run, struct rc_error *error)
{
	struct rc_error **first = error && error->code == ENOTSUP ? &run->unsupported : &run->error;

	if (*first)
		rc_error_free(error);
	else
		*first = error;
}

/* Unless the thread leaves alone, the kernel has already taken the others out of their code. */
static bool on_exiting(void *context, pid_t pid, pid_t thread)
{
	struct run *run = context;
	struct wanted *member = find_wanted(run, pid);
	struct rc_image *image;

	if (!member || member->looked_at ||
	    (rc_process_system_call(thread) == SYS_exit && !is_last_to_leave(member, thread)))
		return false;
	/* It was leaving alone, and an exit of the whole process has just killed it. */
	if (ptrace(PTRACE_GETEVENTMSG, thread, NULL, &(unsigned long){ 0 }))
		return false;
	member->looked_at = true;
	/* Through this thread, since the first may be gone. */
	keep_first(run, open_if_readable(run, thread, &image));
	if (!image)
		return false;

	struct rc_heap_reading *reading =
		rc_heap_reading_start(image, run->debug_directory, run->contents);

	RC_PUSH(run->exits, run->exit_count,
		(struct exit){ .reading = reading, .pid = pid, .kept = thread });
	return true;
}

/* Returns whether any is still kept. */
static bool let_copied_go(struct run *run)
{
	bool waiting = false;

	for (size_t i = run->first_open; i < run->exit_count; i++) {
		struct exit *exit = &run->exits[i];

		if (exit->kept && !rc_heap_reading_needs_process(exit->reading)) {
			rc_follower_resume(run->follower, exit->kept);
			exit->kept = 0;
		}
		waiting |= exit->kept;
		run->first_open += i == run->first_open && !exit->kept && exit->ended;
	}
	return waiting;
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
	/* Each heap that waits for its turn keeps its libraries open. */
	getrlimit(RLIMIT_NOFILE, &inherited->open_files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ inherited->open_files.rlim_max,
						   inherited->open_files.rlim_max });
}

/* Ctrl-C is the command's to take: its exit is what we wait for. */
static void follow(struct run *run, const sigset_t *handled)
{
	const struct rc_follower_state *state = rc_follower_state(run->follower);
	bool suspension_asked = false;
	bool abandoned = false;

	while (rc_follower_serve(run->follower, &suspension_asked)) {
		if (!let_copied_go(run) && abandoned)
			return;

		struct timespec patience = { .tv_nsec = state->busy ? 0 : SERVE_NANOSECONDS };
		siginfo_t info;
		int signal = sigtimedwait(handled, &info, &patience);

		if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
			suspension_asked = true;
		else if (signal < 0 || signal == SIGCHLD)
			continue;
		else if (state->lingering)
			abandoned = true;
		else if (info.si_code != SI_KERNEL) /* a terminal signals the command as well */
			rc_follower_signal(run->follower, signal);
	}
}

/* Those that we leave running and would have read. */
static size_t list_unchecked(const struct run *run, pid_t **pids)
{
	size_t count = 0;

	for (const struct wanted *member = run->members; member; member = member->hh.next) {
		struct rc_image *image = NULL;

		if (!member->looked_at)
			rc_error_free(open_if_readable(run, member->pid, &image));
		if (image)
			RC_PUSH(*pids, count, member->pid);
		rc_image_close(image);
	}
	return count;
}

static void collect(struct run *run, struct rc_heap_results *results)
{
	for (size_t i = 0; i < run->exit_count; i++) {
		const struct exit *exit = &run->exits[i];
		struct rc_graph graph;
		struct rc_error *error = rc_heap_reading_finish(exit->reading, &graph);
		bool execed = exit->ended && !exit->certain;

		if (error || execed)
			rc_graph_destroy(&graph);
		else
			RC_PUSH(results->graphs, results->count, graph);
		if (execed)
			rc_error_free(error);
		else
			keep_first(run, error);
	}
}

static struct rc_error *conclude(struct run *run, struct rc_heap_results *results,
				 const pid_t *unchecked, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		RC_AUTO_FREE char *text =
			rc_format("process %d is still running, and is not checked", unchecked[i]);

		if (results->count)
			rc_graph_warn_of_gap(results->graphs, "%s", text);
		else
			rc_log("rcprobe: %s", text);
	}
	if (!run->error && !results->count)
		return run->unsupported
			       ?: rc_follower_found_nothing(run->follower, "no heap was read",
							    " to its exit");
	/* It may be no more than a helper that the command ran. */
	if (!run->error && run->unsupported)
		rc_graph_warn_of_gap(results->graphs, "%s", run->unsupported->message);
	rc_error_free(run->unsupported);
	return run->error;
}

/* The follower has done its work, and no thread is kept. */
static struct rc_error *finish(struct run *run, const pid_t *unchecked, size_t count,
			       struct rc_heap_results *results)
{
	collect(run, results);
	results->status = rc_follower_state(run->follower)->status;
	return conclude(run, results, unchecked, count);
}

static struct rc_error *run_alone(struct run *run, const struct rc_target_options *target,
				  struct rc_heap_results *results)
{
	RC_AUTO_FREE pid_t *unchecked = NULL;
	struct rc_inherited inherited;
	sigset_t handled;

	take_over_signals(&handled, &inherited);
	run->follower = rc_follower_new(target);
	rc_follower_observe(run->follower, *target->observer);
	run->error = rc_follower_start(run->follower, &inherited);
	if (!run->error)
		follow(run, &handled);

	size_t count = list_unchecked(run, &unchecked);

	rc_follower_let_go(run->follower);

	struct rc_error *error = finish(run, unchecked, count, results);

	/* The Ctrl-C that ended the command must not end us before the report. */
	while (sigtimedwait(&handled, NULL, &(struct timespec){ 0 }) > 0)
		continue;
	sigprocmask(SIG_SETMASK, &inherited.signal_mask, NULL);
	rc_follower_free(run->follower);
	return error;
}

/* As `follow` does, but the session takes the signals and serves the follower. */
static void follow_in_session(struct run *run, struct rc_session *session)
{
	bool abandoned = false;

	while (rc_session_step(session, INFINITY) || session->interrupted) {
		if (session->interrupted && rc_follower_state(run->follower)->lingering)
			abandoned = true;
		else if (session->interrupted && !session->terminal_signalled)
			rc_follower_signal(run->follower, session->interrupted);
		session->interrupted = 0;
		if (!let_copied_go(run) && abandoned)
			return;
	}
}

static struct rc_error *run_traced(struct run *run, const struct rc_target_options *target,
				   const struct rc_heap_tracing *tracing,
				   struct rc_heap_results *results)
{
	RC_AUTO_FREE pid_t *unchecked = NULL;
	struct rc_session *session;

	RC_TRY(rc_session_open(target, tracing->engine, tracing->options, tracing->profile,
			       &session));
	run->follower = ((const struct command *)session->source_state)->follower;
	follow_in_session(run, session);

	size_t count = list_unchecked(run, &unchecked);

	/* A heap whose allocations were not traced says so itself. */
	rc_error_free(rc_session_stop(session));

	struct rc_error *error = finish(run, unchecked, count, results);

	rc_session_close(session);
	return error;
}

struct rc_error *rc_heap_of_command(const struct rc_target_options *target,
				    const char *debug_directory, enum rc_graph_contents contents,
				    const struct rc_heap_tracing *tracing,
				    struct rc_heap_results *results)
{
	static const struct rc_observer_ops ops = {
		.began = on_began,
		.ended = on_ended,
		.exiting = on_exiting,
	};
	struct run run = { .debug_directory = debug_directory, .contents = contents };
	struct rc_observer observer = { &ops, &run };
	struct rc_target_options observed = *target;

	observed.observer = &observer;
	*results = (struct rc_heap_results){ 0 };
	RC_TRY(rc_proc_check());

	struct rc_error *error = tracing ? run_traced(&run, &observed, tracing, results)
					 : run_alone(&run, &observed, results);

	RC_HASH_DESTROY(run.members, free);
	free(run.exits);
	return error;
}
