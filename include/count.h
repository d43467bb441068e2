/* What the BPF programs and their loader share. */
#pragma once

#include "cpu.h"
#include "point.h"
#include "unwind.h"

#define RC_MAX_POINTS 128 /* a power of two, so that the verifier sees a mask bound it */
#define RC_CALIBRATION_POINT (RC_MAX_POINTS - 1)
#define RC_EXEC_POINT (RC_MAX_POINTS - 2)
#define RC_MAX_IMAGES 4096
#define RC_HOT_SLOTS 1024
#define RC_RING_BYTES (4U << 20)
#define RC_STACK_RING_BYTES (32U << 20)
#define RC_WALKERS 1024

/*
 * An image is one address space: a process between two execs. Its id is never reused. Its gate,
 * gates[id % RC_MAX_IMAGES], holds the id while its events count.
 */
#define RC_GATE_STALE (1U << 31) /* added to the id once the process has been seen to exec */

/* Eight of the random bytes that the kernel gives a program at each exec. All zeros if unknown. */
struct rc_exec_id {
	__u64 address;
	__u64 value;
};

#define RC_COOKIE(image, point) ((__u64)(image) << 32 | (point))

/* For a probe whose subject is not the first argument, or that is not at a function's entry. */
struct rc_place {
	struct rc_rule rule;
	__u8 holder; /* the register that, plus `offset`, is the subject */
	__u8 offset;
	struct rc_swap_result swap;
};

/* Such a probe adds the index of its place, which is never 0, to its cookie. */
#define RC_MAX_PLACES 1024
#define RC_COOKIE_PLACE(index) ((index) << 8)
#define RC_COOKIE_PLACE_INDEX(cookie) (((cookie) >> 8) % RC_MAX_PLACES)

#define RC_RULE_SPACE(image) ((image) % RC_MAX_IMAGES + 1)

struct rc_probe {
	struct rc_layout layout;
	struct rc_point point;
	__u8 runtime;
};

struct rc_count_key {
	__u64 type;
	__u64 detail;
	__u32 image;
	__u16 runtime;
	__u16 form;
};

/* The path is a site's two addresses (see rc_symbolizer_add_site), or a stack's hash. */
struct rc_traffic_key {
	struct rc_count_key type;
	__u64 path[2];
};

struct rc_new_stack {
	struct rc_traffic_key key;
	__u64 count;
	__u64 words[RC_MAX_STACK];
};

/* The type's counts are these plus, if it has a hot slot, those of every CPU there. */
struct rc_count_value {
	struct rc_counts counts;
	__u32 slot_lock;    /* so that only one thread gives it a slot */
	__u16 hot_slot;	    /* 0 if it has none */
	__u16 needs_detail; /* then it counts nothing: the entries with a detail do */
};

/* Calls of one entry point. */
struct rc_point_stats {
	__u64 calls;	  /* that carried an object */
	__u64 ignored;	  /* that did not */
	__u64 unreadable; /* of `calls`: the header could not be read */
	__u64 dropped;	  /* of `calls`: the map was full */
	__u64 untyped;	  /* the references that those two stand for */
	__u64 missed;	  /* made between an exec and the new attach */
	__u64 stackless;  /* of `calls`: their path found no room */
};

struct rc_anchors_key {
	__u32 image;
	__u32 runtime;
};

struct rc_visit_key {
	__u64 address;
	__u32 image;
	__u32 padding;
};

/* An aligned word of the target's memory, copied while the target was sure to be alive. */
struct rc_captured_word {
	__u64 address;
	__u64 value;
	__u32 image;
	__u32 padding;
};

#define RC_MAX_SAMPLED 64
#define RC_MAX_INSTRUCTIONS (1U << 18)
#define RC_NO_REGISTER 0xff

/* By its id in its own PID namespace, the only one that BPF can ask for. */
struct rc_sampled_process {
	__u64 namespace_device;
	__u64 namespace_inode;
	__u32 pid;
	__u32 image;
};

/*
 * Every sample is sent as a struct rc_new_stack, with words if stacks are taken. It has this form,
 * and its path is the instruction's address, and then its rc_activity or RC_IN_KERNEL.
 */
#define RC_FORM_SAMPLE 0x100
#define RC_IN_KERNEL (RC_ELSEWHERE + 1)

/* A sample's activity comes with the link register, if the CPU has one. */
#define RC_SAMPLE_WORD(activity, link) ((__u64)(link) << 16 | (activity))
#define RC_SAMPLE_ACTIVITY(word) ((word)&0xffff)
#define RC_SAMPLE_LINK(word) ((word) >> 16)

/* The key for all instructions of the outline atomic that returns there. None has such an address.
 */
#define RC_IN_CALLEE_OF(return_address) ((return_address) + 1)

/* An instruction of a runtime's reference counting. */
struct rc_instruction {
	__u8 activity;
	__u8 subject;
	__u8 form;
	__u8 probe;  /* any point of the runtime, for its layout */
	__u8 holder; /* the register that has the subject */
	struct rc_rule rule;
};
