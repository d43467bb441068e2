#include "target/process_tree.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "target/process.h"
#include "target/restart.h"
#include "target/threads.h"

/* So that a storm of stops cannot starve the clock and Ctrl-C. */
#define STOPS_PER_TURN 16
#define PENDING_SIGNALS 32
/* After an ignored signal, how many of the thread's system calls we watch. */
#define WATCHED_CALLS 32
#define CALLS_WATCHED_AFTER_CLONE 4
#define POLL_SECONDS 0.01
/* With many threads, polling their sleeps takes at most one part in this many of our time. */
#define POLL_DUTY 50
/* For a thread that cannot stop, as in vfork. The kernel detaches from it when we exit. */
#define DETACH_TIMEOUT_SECONDS 1.0

struct task {
	pid_t id;
	pid_t process;
	/* A new process can stop before its parent has told us how it was made. It waits. */
	pid_t awaited_parent;
	bool blocks_sigcont; /* and we have unblocked it, only to consume our own */
	struct rc_sleep sleep;
	double timeout_due; /* of a call that we have restarted, or 0 */
	int watched_calls;
	struct rc_syscall call; /* the last that we saw it enter */
	bool interrupted;	/* by us */
	bool has_mapped_code;
	UT_hash_handle hh;
};

struct rc_process_tree {
	const struct rc_process_tree_ops *ops;
	void *context;
	struct task *tasks;
	double next_poll;
	bool can_restart;
	bool detaching; /* each task is detached at its next stop */
};

static struct task *find_task(const struct rc_process_tree *tree, pid_t id)
{
	struct task *task;

	HASH_FIND_INT(tree->tasks, &id, task);
	return task;
}

static struct task *add_task(struct rc_process_tree *tree, pid_t id, pid_t process)
{
	struct task *task = rc_calloc(1, sizeof(*task));

	task->id = id;
	task->process = process;
	HASH_ADD_INT(tree->tasks, id, task);
	return task;
}

static void remove_task(struct rc_process_tree *tree, pid_t id)
{
	struct task *task = find_task(tree, id);

	if (task) {
		HASH_DEL(tree->tasks, task);
		free(task);
	}
}

static void resume(struct rc_process_tree *tree, const struct task *task, long signal)
{
	/* It has one more stop to make while SIGCONT is unblocked for us, or a call awaits its
	 * restart. */
	if (tree->detaching && !task->blocks_sigcont && !task->interrupted) {
		ptrace(PTRACE_DETACH, task->id, NULL, signal);
		remove_task(tree, task->id);
		return;
	}

	bool watched = tree->ops->watches_loads(tree->context, task->process);

	ptrace(watched || task->watched_calls ? PTRACE_SYSCALL : PTRACE_CONT, task->id, NULL,
	       signal);
}

static pid_t event_task(pid_t id)
{
	unsigned long message = 0;

	ptrace(PTRACE_GETEVENTMSG, id, NULL, &message);
	return (pid_t)message;
}

static void announce_child(struct rc_process_tree *tree, struct task *child, pid_t parent,
			   bool separate)
{
	tree->ops->forked(tree->context, parent, child->id, separate);
	child->awaited_parent = 0;
	resume(tree, child, 0);
}

static void on_new_task(struct rc_process_tree *tree, const struct task *creator, int event)
{
	pid_t id = event_task(creator->id);
	struct rc_process_status status;

	if (!rc_process_status(id, &status) || status.pid != id)
		return; /* a thread, which is added when it first stops */
	/* It stops before its first instruction, unless it is killed at birth. */
	if (find_task(tree, id) ? !find_task(tree, id)->awaited_parent
				: rc_thread_peek_stop(id) < 0)
		return;
	announce_child(tree, find_task(tree, id) ?: add_task(tree, id, id), creator->process,
		       event == PTRACE_EVENT_FORK &&
			       syscall(SYS_kcmp, creator->id, id, KCMP_VM, 0, 0) != 0);
}

static void on_exit_status(struct rc_process_tree *tree, pid_t id, int status)
{
	const struct task *task = find_task(tree, id);
	bool was_process = task && task->process == id;

	remove_task(tree, id);
	if (!was_process)
		return;
	/* It was killed in the middle of a fork. */
	for (struct task *child = tree->tasks, *next; child; child = next) {
		next = child->hh.next;
		if (child->awaited_parent == id)
			announce_child(tree, child, id, false);
	}
	tree->ops->exited(tree->context, id, status);
}

static bool is_hold_signal(const siginfo_t *signal)
{
	return signal->si_signo == SIGCONT && signal->si_code == SI_KERNEL;
}

/* Returns whether SIGCONT was blocked before. */
static bool block_sigcont(pid_t id, bool block)
{
	const uint64_t bit = 1ULL << (SIGCONT - 1);
	uint64_t before = 0;

	ptrace(PTRACE_GETSIGMASK, id, sizeof(before), &before);

	uint64_t mask = block ? before | bit : before & ~bit;

	if (mask != before)
		ptrace(PTRACE_SETSIGMASK, id, sizeof(mask), &mask);
	return before & bit;
}

/*
 * Our probe's SIGCONT would stay pending in a thread that blocks it, and sigwait could return it.
 * Unblocks it so that we can consume it. Returns whether it is pending.
 */
static bool unblock_hold_signal(struct task *task)
{
	struct __ptrace_peeksiginfo_args range = { .nr = PENDING_SIGNALS };
	siginfo_t pending[PENDING_SIGNALS];
	long count = ptrace(PTRACE_PEEKSIGINFO, task->id, &range, pending);

	for (long i = 0; i < count; i++) {
		if (is_hold_signal(&pending[i])) {
			task->blocks_sigcont |= block_sigcont(task->id, false);
			return true;
		}
	}
	return false;
}

static void restart_call(struct task *task)
{
	task->timeout_due =
		rc_restart_interrupted_call(task->id, &task->sleep) ?: task->timeout_due;
}

static bool has_handler(pid_t id, int signal)
{
	return rc_proc_number(id, "status", "\nSigCgt:", 16) >> (signal - 1) & 1;
}

static void on_signal(struct rc_process_tree *tree, struct task *task, int signal)
{
	siginfo_t info;
	bool ours = signal == SIGCONT && !ptrace(PTRACE_GETSIGINFO, task->id, NULL, &info) &&
		    is_hold_signal(&info);

	if (signal == SIGCONT && task->blocks_sigcont) {
		block_sigcont(task->id, true);
		task->blocks_sigcont = false;
	}
	/* Untraced, a signal without a handler would have woken nobody, or ended the process. */
	if (ours || !has_handler(task->id, signal)) {
		restart_call(task);
		if (!ours && tree->can_restart &&
		    rc_proc_number(task->id, "status", "\nThreads:", 10) > 1)
			task->watched_calls = WATCHED_CALLS;
	} else {
		task->sleep = (struct rc_sleep){ 0 }; /* the handler ends it */
	}
	resume(tree, task, ours ? 0 : signal);
}

static void interrupt(struct task *task)
{
	task->interrupted = !ptrace(PTRACE_INTERRUPT, task->id, NULL, NULL);
}

/*
 * A signal for the whole process wakes one thread, but another may take it first. The first then
 * returns with no stop, unless its calls are watched. We ask for one, at which to restart the call.
 */
static void check_result(struct task *task, long result)
{
	struct rc_blocking blocking;

	if (result == -EINTR ||
	    (result > 0 && rc_blocking_describe(task->id, &task->call, &blocking) &&
	     !blocking.form && !blocking.fragile && blocking.transfer != RC_TRANSFER_PEEK &&
	     blocking.transfer != RC_TRANSFER_OTHER)) {
		interrupt(task);
		task->watched_calls = WATCHED_CALLS;
	}
}

static void on_system_call(const struct rc_process_tree *tree, struct task *task)
{
	struct __ptrace_syscall_info call;

	if (ptrace(PTRACE_GET_SYSCALL_INFO, task->id, sizeof(call), &call) <= 0)
		return;
	if (task->watched_calls && call.op == PTRACE_SYSCALL_INFO_EXIT) {
		check_result(task, call.exit.rval);
		task->watched_calls--;
	}
	if (call.op != PTRACE_SYSCALL_INFO_ENTRY)
		return;
	task->call.number = (long)call.entry.nr;
	memcpy(task->call.arguments, call.entry.args, sizeof(task->call.arguments));
	task->sleep = (struct rc_sleep){ 0 };
	if (call.entry.nr == SYS_mmap && (call.entry.args[2] & PROT_EXEC) &&
	    !(call.entry.args[3] & MAP_ANONYMOUS))
		task->has_mapped_code = true;
	if (call.entry.nr == SYS_close && task->has_mapped_code) {
		task->has_mapped_code = false;
		tree->ops->mapped_code(tree->context, task->process, task->id);
	}
}

/* Every thread of a process makes this stop when one of them gets a SIGCONT. */
static void on_trap(const struct rc_process_tree *tree, struct task *task)
{
	double start = rc_now();

	restart_call(task);
	if (unblock_hold_signal(task) || !task->interrupted)
		tree->ops->held(tree->context, task->process, task->id);
	task->interrupted = false;
	rc_restart_refresh(task->id, rc_now() - start);
}

static void on_stop(struct rc_process_tree *tree, struct task *task, int signal, int event)
{
	pid_t id = task->id;

	task->sleep.stops++;
	task->interrupted &= event == PTRACE_EVENT_STOP; /* any stop clears the request */
	switch (event) {
	case 0:
		if (signal != RC_SYSCALL_STOP) {
			on_signal(tree, task, signal);
			return;
		}
		on_system_call(tree, task);
		/* This stop has taken the place of the one at which a cut call is restarted. */
		if (tree->detaching)
			interrupt(task);
		break;
	case PTRACE_EVENT_STOP:
		if (signal != SIGTRAP && !tree->detaching) {
			/* Job control: it stays stopped until someone continues it. */
			ptrace(PTRACE_LISTEN, id, NULL, NULL);
			tree->ops->suspended(tree->context, task->process);
			return;
		}
		on_trap(tree, task);
		break;
	case PTRACE_EVENT_EXEC: {
		/* The thread that called exec has taken over the leader's id. */
		pid_t former = event_task(id);

		if (former != id)
			remove_task(tree, former);
		tree->ops->execed(tree->context, id);
		break;
	}
	case PTRACE_EVENT_EXIT:
		if (tree->ops->exiting(tree->context, task->process, id))
			return;
		break;
	default:
		on_new_task(tree, task, event);
		/* As it starts, the new thread may take a signal that has woken its creator. */
		if (event == PTRACE_EVENT_CLONE && tree->can_restart &&
		    task->watched_calls < CALLS_WATCHED_AFTER_CLONE)
			task->watched_calls = CALLS_WATCHED_AFTER_CLONE;
	}
	resume(tree, task, 0);
}

static void on_first_stop(struct rc_process_tree *tree, pid_t id)
{
	struct rc_process_status status;

	if (!rc_process_status(id, &status))
		return;

	struct task *task = add_task(tree, id, status.pid);

	if (status.pid != id) {
		resume(tree, task, 0);
		return;
	}
	task->awaited_parent = status.parent ?: id;
	if (!find_task(tree, status.parent))
		announce_child(tree, task, status.parent, false);
}

/* Once a signal has woken a thread, nothing tells how long it had waited. */
static void poll_sleeps(struct rc_process_tree *tree)
{
	double before = rc_clock_seconds(CLOCK_THREAD_CPUTIME_ID);

	for (struct task *task = tree->tasks; task; task = task->hh.next) {
		rc_sleep_update(task->id, &task->sleep);
		if (!task->timeout_due || rc_now() < task->timeout_due)
			continue;
		task->timeout_due = 0;
		if (task->sleep.needs_restart && rc_sleep_continues(task->id, &task->sleep))
			interrupt(task);
	}
	tree->next_poll =
		rc_now() + fmax(POLL_SECONDS,
				POLL_DUTY * (rc_clock_seconds(CLOCK_THREAD_CPUTIME_ID) - before));
}

bool rc_process_tree_serve(struct rc_process_tree *tree)
{
	if (rc_now() >= tree->next_poll)
		poll_sleeps(tree);
	for (int turn = 0; turn < STOPS_PER_TURN; turn++) {
		siginfo_t event = { 0 };

		if (waitid(P_ALL, 0, &event, WEXITED | WNOHANG | WNOWAIT | __WALL) || !event.si_pid)
			return false;

		pid_t id = event.si_pid;
		struct task *task = find_task(tree, id);
		int status = W_STOPCODE(event.si_status);

		/* A signal whose stop had been consumed would be lost if we died. */
		if ((!task || event.si_code != CLD_TRAPPED || event.si_status >= NSIG) &&
		    waitpid(id, &status, WNOHANG | __WALL) != id)
			continue;
		if (!WIFSTOPPED(status))
			on_exit_status(tree, id, status);
		else if (task)
			on_stop(tree, task, WSTOPSIG(status), status >> 16);
		else
			on_first_stop(tree, id);
	}
	return true;
}

void rc_process_tree_resume(struct rc_process_tree *tree, pid_t thread)
{
	const struct task *task = find_task(tree, thread);

	if (task)
		resume(tree, task, 0);
}

void rc_process_tree_signal(const struct rc_process_tree *tree, int signal)
{
	/* An id cannot be reused before its tracer has been told of the exit. */
	for (const struct task *task = tree->tasks; task; task = task->hh.next)
		if (task->id == task->process && kill(task->id, signal) && errno == EPERM)
			rc_log("rcprobe: warning: cannot signal process %d; %s", task->id,
			       rc_remedy_grant(RC_CAP(KILL)).text);
}

struct rc_error *rc_process_tree_start(const struct rc_launch *launch,
				       const struct rc_process_tree_ops *ops, void *context,
				       struct rc_process_tree **result)
{
	bool can_restart = rc_restart_prepare();
	pid_t pid;

	RC_TRY(rc_launch(launch, RC_PROCESS_TREE_OPTIONS, &pid));

	struct rc_process_tree *tree = rc_calloc(1, sizeof(*tree));

	tree->ops = ops;
	tree->can_restart = can_restart;
	tree->context = context;
	add_task(tree, pid, pid);
	ops->forked(context, 0, pid, false);
	*result = tree;
	return NULL;
}

/* Left attached, a thread would wait at its next stop until we exit, with its call cut short. */
static void detach_all(struct rc_process_tree *tree)
{
	double deadline = rc_now() + DETACH_TIMEOUT_SECONDS;

	poll_sleeps(tree);
	tree->detaching = true;
	for (struct task *task = tree->tasks, *next; task; task = next) {
		struct rc_process_status status;

		next = task->hh.next;
		if (!rc_process_status(task->id, &status) || status.state == 'Z' ||
		    (task->sleep.needs_restart && !tree->can_restart))
			remove_task(tree, task->id);
		else
			ptrace(PTRACE_INTERRUPT, task->id, NULL, NULL);
	}
	while ((rc_process_tree_serve(tree) || tree->tasks) && rc_now() < deadline)
		usleep(100);
}

void rc_process_tree_free(struct rc_process_tree *tree)
{
	if (!tree)
		return;
	detach_all(tree);
	RC_HASH_DESTROY(tree->tasks, free);
	free(tree);
}
