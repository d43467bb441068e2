/* Single calls on objects, as probes report them to the loader. */
#pragma once

#include "count.h"

/* Allocations that have begun and not yet returned, in all threads. */
#define RC_MAX_PENDING_ALLOCS 16384
#define RC_THREAD_NAME_BYTES 16

/*
 * A lost event adds one to its object's slot, and every event that is sent carries the slot's
 * value. Objects that share a slot may be marked unsure needlessly, but the table cannot fill.
 */
#define RC_LOSS_SLOTS (1U << 20)
#define RC_LOSS_SLOT(address) ((address)*0x9e3779b97f4a7c15ULL >> 44)

enum rc_event_flag {
	RC_EVENT_IMMORTAL = 1 << 0,
	RC_EVENT_ON_STACK = 1 << 1,
	RC_EVENT_NO_COUNT = 1 << 2,  /* the header's strong count is not known */
	RC_EVENT_NEW_CLASS = 1 << 3, /* the object was first seen with another class */
};

/* The same for every engine. */
struct rc_call_record {
	__u64 address;
	__u64 time; /* nanoseconds on CLOCK_MONOTONIC, when the call began */
	__u32 thread;
	__u32 weight;
	__u32 count;  /* strong references before the call */
	__u32 losses; /* its slot's value */
	__u32 events; /* RC_EVENT_BITs */
	__u32 flags;
	char thread_name[RC_THREAD_NAME_BYTES];
};

struct rc_probed_event {
	struct rc_traffic_key key;
	struct rc_call_record call;
};

/* A type without one sends events, so that nothing is missed while the loader finds its name. */
struct rc_type_filter {
	__u64 left_out;
	__u64 lost; /* its events that found no room */
};

/*
 * The cookie of a probe for the address of a new object: 0 on a return instruction; in a callee,
 * the bits of the entry points that return what it returns.
 */
#define RC_POINT_BIT(index) (1ULL << (index) % 64)

struct rc_pending_alloc {
	struct rc_probed_event event;
	__u64 point_bit;
	__u64 may_change_class;
};

struct rc_pending_key {
	__u64 thread;
	__u64 stack_pointer; /* at the function's entry, and so at its return */
};

struct rc_followed_key {
	__u64 image;
	__u64 address;
};
