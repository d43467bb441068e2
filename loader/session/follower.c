#include "session/follower.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "target/process_tree.h"

#define LINGER_NOTICE_SECONDS 1.0
/* For the rest of the process tree to run its own handlers first. */
#define SUSPEND_DELAY_SECONDS 0.1

/* Runs a statement with `observer` set to each one that has the callback. */
#define EACH_OBSERVER(follower, callback)                                                          \
	for (const struct rc_observer *observer = (follower)->observers;                           \
	     observer != (follower)->observers + (follower)->observer_count; observer++)           \
		if (observer->ops->callback)

struct process {
	pid_t pid;
	struct rc_lineage lineage;
	bool observed;
	UT_hash_handle hh;
};

struct rc_follower {
	const struct rc_target_options *target;
	struct rc_observer *observers;
	size_t observer_count;
	struct rc_process_tree *tree;
	struct process *processes;
	struct rc_follower_state state;
	pid_t root; /* -1 once it has exited */
	bool ignores_status;
	pid_t *kept; /* threads at their exit, once for each observer that keeps them there */
	size_t kept_count;
	double suspension;    /* when to stop, as the command has */
	double linger_notice; /* when to say why we have not ended with the command */
};

static struct process *find_process(const struct rc_follower *follower, pid_t pid)
{
	struct process *process;

	HASH_FIND_INT(follower->processes, &pid, process);
	return process;
}

static void begin(const struct rc_follower *follower, struct process *process)
{
	process->observed = process->lineage.wanted;
	if (!process->observed)
		return;
	EACH_OBSERVER(follower, began)
		observer->ops->began(observer->context, process->pid);
}

static void end(const struct rc_follower *follower, const struct process *process, bool exited)
{
	if (!process->observed)
		return;
	EACH_OBSERVER(follower, ended)
		observer->ops->ended(observer->context, process->pid, exited);
}

static void on_forked(void *context, pid_t parent_pid, pid_t pid, bool separate)
{
	struct rc_follower *follower = context;
	const struct process *parent = find_process(follower, parent_pid);

	if (find_process(follower, pid))
		return;

	struct process *process = rc_calloc(1, sizeof(*process));

	process->pid = pid;
	HASH_ADD_INT(follower->processes, pid, process);
	follower->state.processes++;
	follower->root = follower->root ?: pid;
	if (parent)
		process->lineage = rc_lineage_of_child(&parent->lineage);
	if (separate)
		begin(follower, process);
}

static void on_execed(void *context, pid_t pid)
{
	struct rc_follower *follower = context;
	struct process *process = find_process(follower, pid);

	if (!process)
		return;
	end(follower, process, false);
	rc_lineage_note_exec(&process->lineage, pid, follower->target->exe);
	follower->state.saw_build_tool |= process->lineage.role == RC_ROLE_BUILD_TOOL;
	begin(follower, process);
}

static void on_held(void *context, pid_t pid, pid_t thread)
{
	const struct rc_follower *follower = context;

	EACH_OBSERVER(follower, held)
		observer->ops->held(observer->context, pid, thread);
}

static bool watches_loads(void *context, pid_t pid)
{
	const struct rc_follower *follower = context;
	bool watched = false;

	EACH_OBSERVER(follower, watches_loads)
		watched |= observer->ops->watches_loads(observer->context, pid);
	return watched;
}

static void on_mapped_code(void *context, pid_t pid, pid_t thread)
{
	const struct rc_follower *follower = context;

	EACH_OBSERVER(follower, mapped_code)
		observer->ops->mapped_code(observer->context, pid, thread);
}

static bool on_exiting(void *context, pid_t pid, pid_t thread)
{
	struct rc_follower *follower = context;
	size_t before = follower->kept_count;

	EACH_OBSERVER(follower, exiting) {
		if (observer->ops->exiting(observer->context, pid, thread))
			RC_PUSH(follower->kept, follower->kept_count, thread);
	}
	return follower->kept_count > before;
}

/* The shell sees only us. We stop once the command has, since its signals pass through us. */
static void on_suspended(void *context, pid_t pid)
{
	struct rc_follower *follower = context;

	if (pid == follower->root || follower->root < 0)
		follower->suspension = rc_now() + SUSPEND_DELAY_SECONDS;
}

static void on_exited(void *context, pid_t pid, int status)
{
	struct rc_follower *follower = context;
	struct process *process = find_process(follower, pid);

	if (!process)
		return;
	end(follower, process, true);
	HASH_DEL(follower->processes, process);
	free(process);
	follower->state.processes--;
	if (pid != follower->root || follower->ignores_status)
		return;
	follower->root = -1;
	follower->state.status = rc_command_status(status);
	follower->linger_notice = rc_now() + LINGER_NOTICE_SECONDS;
}

struct rc_follower *rc_follower_new(const struct rc_target_options *target)
{
	struct rc_follower *follower = rc_calloc(1, sizeof(*follower));

	follower->target = target;
	return follower;
}

void rc_follower_observe(struct rc_follower *follower, struct rc_observer observer)
{
	RC_PUSH(follower->observers, follower->observer_count, observer);
}

struct rc_error *rc_follower_start(struct rc_follower *follower,
				   const struct rc_inherited *inherited)
{
	static const struct rc_process_tree_ops ops = {
		.forked = on_forked,
		.execed = on_execed,
		.held = on_held,
		.watches_loads = watches_loads,
		.mapped_code = on_mapped_code,
		.exiting = on_exiting,
		.suspended = on_suspended,
		.exited = on_exited,
	};
	const struct rc_target_options *target = follower->target;
	struct rc_launch launch = { target->command, target->user, target->stdout_taken,
				    inherited };

	return rc_process_tree_start(&launch, &ops, follower, &follower->tree);
}

void rc_follower_let_go(struct rc_follower *follower)
{
	follower->observer_count = 0;
	follower->ignores_status = true;
	rc_process_tree_free(follower->tree);
	follower->tree = NULL;
}

void rc_follower_free(struct rc_follower *follower)
{
	rc_follower_let_go(follower);
	RC_HASH_DESTROY(follower->processes, free);
	free(follower->observers);
	free(follower->kept);
	free(follower);
}

const struct rc_follower_state *rc_follower_state(const struct rc_follower *follower)
{
	return &follower->state;
}

/* True once, when the time has come. */
static bool is_due(double *time)
{
	bool due = *time && rc_now() >= *time;

	if (due)
		*time = 0;
	return due;
}

bool rc_follower_serve(struct rc_follower *follower, bool *suspension_asked)
{
	struct rc_follower_state *state = &follower->state;

	state->busy = rc_process_tree_serve(follower->tree);
	if (is_due(&follower->suspension) && *suspension_asked) {
		*suspension_asked = false;
		raise(SIGSTOP);
	}
	if (!follower->kept_count && is_due(&follower->linger_notice) && state->processes &&
	    !follower->ignores_status) {
		state->lingering = true;
		rc_log("rcprobe: the command has exited; following the processes that it left "
		       "running (%u) until they do too, or Ctrl-C",
		       state->processes);
	}
	return state->processes;
}

void rc_follower_resume(struct rc_follower *follower, pid_t thread)
{
	size_t keepers = 0;

	for (size_t i = follower->kept_count; i--;)
		if (follower->kept[i] == thread && !keepers++)
			follower->kept[i] = follower->kept[--follower->kept_count];
	if (keepers == 1)
		rc_process_tree_resume(follower->tree, thread);
}

void rc_follower_signal(struct rc_follower *follower, int signal)
{
	rc_process_tree_signal(follower->tree, signal);
}

void rc_follower_ignore_status(struct rc_follower *follower)
{
	follower->ignores_status = true;
}

size_t rc_follower_list(const struct rc_follower *follower, pid_t **pids)
{
	size_t count = 0;

	*pids = NULL;
	for (const struct process *process = follower->processes; process;
	     process = process->hh.next)
		RC_PUSH(*pids, count, process->pid);
	return count;
}

struct rc_error *rc_follower_found_nothing(const struct rc_follower *follower, const char *outcome,
					   const char *condition)
{
	const struct rc_target_options *target = follower->target;
	RC_AUTO_FREE char *runtimes = rc_runtime_titles();

	if (target->exe)
		return rc_error_new(0, "--exe takes the name of the executable, or a glob",
				    "%s: %s ran no process named '%s' with a %s runtime%s", outcome,
				    target->command[0], target->exe, runtimes, condition);
	return rc_error_new(0,
			    follower->state.saw_build_tool
				    ? "build tools and what they start are left out; to take one "
				      "in, name it with --exe"
				    : "check that the command starts the program that you mean",
			    "%s: %s ran no program with a %s runtime%s", outcome,
			    target->command[0], runtimes, condition);
}
