/*
 * Tells the loader when a running target forks, execs, exits or changes its libraries, and keeps
 * the thread waiting until the loader has stopped it with ptrace. A signal would reach the other
 * threads or outlive the loader; a wait that ends by itself does neither.
 */
#include <asm/ptrace.h>
#include <linux/bpf.h>
#include <linux/sched.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "atomics.bpf.h"
#include "loops.bpf.h"
#include "watch.h"

#define SIGCONT 18
/* Three nested loops of this many looks at the clock take longer than any wait. */
#define ROUNDS 512
#define MOST_YIELDS (1 << 23) /* that bpf_loop allows */
#define YIELDING_ROUNDS 32

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* For which a thread waits in its probe for the loader to take it over. */
volatile __u64 wait_nanoseconds;
volatile struct rc_watch_namespace namespaces[RC_WATCH_NAMESPACES];
/* The time of the event whose thread may go on, at the thread's id % RC_WATCH_THREADS. */
volatile __u64 released[RC_WATCH_THREADS];
/* A wait ran out. There are no more until the loader has shown that it is running. */
volatile __u32 unattended;
volatile __u32 closed;
__u64 events_lost;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RC_WATCH_PROCESSES);
	__type(key, struct rc_watch_key);
	__type(value, struct rc_watch_value);
} processes SEC(".maps");

/* The threads that the loader is tracing, and so hears from anyway. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RC_WATCH_THREADS);
	__type(key, __u32);
	__type(value, __u8);
} traced SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RC_WATCH_RING_BYTES);
} events SEC(".maps");

int spin_briefly(__u64 time, __u32 thread);
int spin_longer(__u64 time, __u32 thread);
int hold_yielding(struct pt_regs *registers);
int hold_spinning(struct pt_regs *registers);
int hold_follower(void *registers);
int see_new_task(struct bpf_raw_tracepoint_args *context);

static __always_inline int is_released(__u64 time, __u32 thread)
{
	return released[thread % RC_WATCH_THREADS] == time || closed;
}

static __always_inline int is_over(__u64 time, __u32 thread)
{
	return is_released(time, thread) || bpf_ktime_get_ns() - time > wait_nanoseconds;
}

/* These say whether the wait is over. The verifier goes through a global function only once. */
__noinline int spin_briefly(__u64 time, __u32 thread)
{
	for (loop_counter i = 0; i < ROUNDS; i++)
		if (is_over(time, thread))
			return 1;
	return 0;
}

__noinline int spin_longer(__u64 time, __u32 thread)
{
	for (loop_counter i = 0; i < ROUNDS; i++)
		if (spin_briefly(time, thread))
			return 1;
	return 0;
}

struct wait {
	__u64 time;
	__u64 code;
	__u32 thread;
};

/* A kernel without preemption gives the CPU away only where it offers to, as in this read. */
static long yield(__u32 round __attribute__((unused)), const struct wait *wait)
{
	char byte;

	bpf_copy_from_user_task(&byte, 1, (void *)wait->code, bpf_get_current_task_btf(), 0);
	return is_over(wait->time, wait->thread);
}

static long yield_longer(__u32 round __attribute__((unused)), struct wait *wait)
{
	bpf_loop(MOST_YIELDS, yield, wait, 0);
	return is_over(wait->time, wait->thread);
}

static __always_inline int find_namespace(struct bpf_pidns_info *ids)
{
	for (loop_counter i = 0; i < RC_WATCH_NAMESPACES && namespaces[i].inode; i++)
		if (!bpf_get_ns_current_pid_tgid(namespaces[i].device, namespaces[i].inode, ids,
						 sizeof(*ids)))
			return (int)i;
	return -1;
}

/* False if the loader has no use for the event. */
static __always_inline int describe(__u8 hook, struct rc_watch_event *event)
{
	struct bpf_pidns_info ids = { 0 };
	struct rc_watch_key key = { .namespace_index = find_namespace(&ids) };

	key.pid = ids.tgid;

	const struct rc_watch_value *process = bpf_map_lookup_elem(&processes, &key);

	if (!process || closed || (hook == RC_HOOK_LEADER_EXIT && ids.pid != ids.tgid) ||
	    (hook == RC_HOOK_THREAD_EXIT && ids.pid != process->stand_in) ||
	    ((hook == RC_HOOK_FORK || hook == RC_HOOK_SPAWN) && !process->forks_matter))
		return 0;
	*event = (struct rc_watch_event){ .time = bpf_ktime_get_ns(),
					  .pid = process->pid,
					  .thread = bpf_get_current_pid_tgid(),
					  .inner_thread = ids.pid,
					  .cpu = bpf_get_smp_processor_id(),
					  .hook = hook };
	return !bpf_map_lookup_elem(&traced, &event->thread);
}

static __always_inline int send(struct rc_watch_event *event)
{
	if (!bpf_ringbuf_output(&events, event, sizeof(*event), BPF_RB_FORCE_WAKEUP))
		return 1;
	ADD(events_lost, 1);
	return 0;
}

static __always_inline int hold(struct pt_regs *registers, int may_sleep)
{
	struct rc_watch_event event;

	if (!describe(bpf_get_attach_cookie(registers), &event))
		return 0;
	if (!unattended) {
		if (!send(&event))
			return 0;

		struct wait wait = { event.time, PT_REGS_IP(registers), event.thread };

		if (may_sleep)
			bpf_loop(YIELDING_ROUNDS, yield_longer, &wait, 0);
		for (loop_counter i = 0; !may_sleep && i < ROUNDS; i++)
			if (spin_longer(event.time, event.thread))
				break;
		if (is_released(event.time, event.thread))
			return 0;
	}
	unattended = 1;
	event.missed = 1;
	send(&event);
	return 0;
}

/* From Linux 6.0. */
SEC("uprobe.s")
int hold_yielding(struct pt_regs *registers)
{
	return hold(registers, 1);
}

SEC("uprobe")
int hold_spinning(struct pt_regs *registers)
{
	return hold(registers, 0);
}

/*
 * On the dynamic loader's debugger hook in a command, whose threads the loader traces all along.
 * SIGCONT makes a seized thread stop for its tracer even where the signal is blocked, and does
 * nothing if the tracer has died. A breakpoint or a SIGSTOP would then kill or freeze the target.
 */
SEC("uprobe")
int hold_follower(void *registers __attribute__((unused)))
{
	bpf_send_signal_thread(SIGCONT);
	return 0;
}

/* A child that the loader did not see born: one made without the C library, for example. */
SEC("raw_tp/task_newtask")
int see_new_task(struct bpf_raw_tracepoint_args *context)
{
	__u64 flags = context->args[1];
	struct rc_watch_event event;

	if (!(flags & CLONE_THREAD) &&
	    describe(flags & CLONE_VM ? RC_HOOK_SPAWN : RC_HOOK_FORK, &event)) {
		event.missed = 1;
		send(&event);
	}
	return 0;
}
