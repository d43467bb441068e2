/*
 * Copying a type's description out of the target. Its memory is gone the moment it exits or execs,
 * which can be before the loader has had a turn to run.
 *
 * The walk follows pointers that may be garbage, so its reads never fault a page in. What is not
 * resident is nearly always an untouched page of a file, which the loader reads for itself.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "count.h"
#include "loops.bpf.h"

#define WALK_STEPS 1024
/* With it, a walk takes 192 bytes. Older verifiers round each frame up to a multiple of 32. */
#define WALK_DEPTH 23

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RC_RING_BYTES);
} captured SEC(".maps");

/* Types share most of their parts; each is copied once. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, struct rc_visit_key);
	__type(value, __u8);
} visited SEC(".maps");

/* A stack of jobs, each packed into one word because BPF has 512 bytes of stack in all. */
struct walk {
	__u32 image;
	__u32 depth;
	__u64 jobs[WALK_DEPTH];
};

/* An address keeps its MTE tag, in bits 56 to 59, without which it cannot be read. */
#define JOB_ADDRESS(job) ((job)&0x0f00ffffffffffffULL)
#define JOB_COUNT(job) ((job) >> 48 & 0xff)
#define JOB_KIND(job) ((job) >> 60)

static __always_inline void push_job(struct walk *walk, __u64 kind, __u64 address, __u64 count)
{
	__u64 depth = walk->depth;

	if (!address || !count || depth >= WALK_DEPTH)
		return;
	walk->jobs[depth] = kind << 60 | (count > 0xff ? 0xff : count) << 48 | JOB_ADDRESS(address);
	walk->depth = depth + 1;
}

static __always_inline __u64 pop_job(struct walk *walk)
{
	__u64 depth = (__u64)walk->depth - 1;

	if (depth >= WALK_DEPTH)
		return 0;
	walk->depth = depth;
	return walk->jobs[depth];
}

static __always_inline void send_word(struct rc_captured_word *word)
{
	/* A wake-up costs more than the copy, and the loader also drains the ring on a timer. */
	__u64 waiting = bpf_ringbuf_query(&captured, BPF_RB_AVAIL_DATA);
	__u64 wake = waiting % (RC_RING_BYTES / 8) == RC_RING_BYTES / 16;

	bpf_ringbuf_output(&captured, word, sizeof(*word),
			   wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* Sends the aligned word around `address` to the loader. Returns it, or 0 if it is unreadable. */
static __noinline __u64 copy_word(__u32 image, __u64 address)
{
	struct rc_captured_word word = { .address = address & ~7ULL, .image = image };

	if (bpf_probe_read_user(&word.value, sizeof(word.value), (void *)word.address))
		return 0;
	send_word(&word);
	return word.value;
}

static __always_inline __u32 copy_u32(__u32 image, __u64 address)
{
	return copy_word(image, address) >> (address & 4) * 8;
}

/* Returns whether the text ends in that word. */
static __always_inline int copy_text_word(__u32 image, __u64 address)
{
	const __u64 ones = 0x0101010101010101ULL;
	/* The bytes before the text's start must not pass for its end. */
	__u64 word = copy_word(image, address) | ((1ULL << (address & 7) * 8) - 1);

	return ((word - ones) & ~word & ones << 7) != 0;
}

static __always_inline int is_first_visit(__u32 image, __u64 address)
{
	struct rc_visit_key key = { .address = address, .image = image };
	__u8 present = 1;

	if (bpf_map_lookup_elem(&visited, &key))
		return 0;
	/* A full map only means that things are copied again. */
	bpf_map_update_elem(&visited, &key, &present, BPF_NOEXIST);
	return 1;
}
