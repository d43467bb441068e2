/* What probes/watch.bpf.c and its loader share. */
#pragma once

#include <linux/types.h>

#define RC_WATCH_PROCESSES 4096
#define RC_WATCH_NAMESPACES 64
#define RC_WATCH_THREADS 1024
#define RC_WATCH_RING_BYTES (256U << 10)

/* What a thread is about to do. A probe's cookie is one of these. */
enum rc_hook {
	RC_HOOK_LIBRARIES = 1, /* the dynamic loader starts or ends a change of them */
	RC_HOOK_FORK,
	RC_HOOK_SPAWN, /* a child that shares its memory until it execs */
	RC_HOOK_EXEC,
	RC_HOOK_EXIT,
	RC_HOOK_LEADER_EXIT,
	RC_HOOK_THREAD_EXIT, /* of the one that stands in for the main thread since its exit */
};

/* The device number is in the kernel's form. */
struct rc_watch_namespace {
	__u64 device;
	__u64 inode;
};

/* A process by its id in its own PID namespace, the only one that BPF can ask for. */
struct rc_watch_key {
	__u32 namespace_index;
	__u32 pid;
};

struct rc_watch_value {
	__u32 pid;	/* as the loader knows it */
	__u32 stand_in; /* that thread, in its own PID namespace; or 0 */
	__u32 forks_matter;
};

struct rc_watch_event {
	__u64 time;
	__u32 pid;	    /* as the loader knows it */
	__u32 thread;	    /* in the first PID namespace */
	__u32 inner_thread; /* in its own */
	__u16 cpu;
	__u8 hook;
	__u8 missed; /* the thread is not waiting, or no longer */
};
