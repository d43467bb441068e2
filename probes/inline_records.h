/* What both kinds of hook need inside a target: a thread's state, random numbers and records. */
#pragma once

#include "hooks.h"
#include "inline_walk.h"

#define THREAD_PROBES 64

INLINE void add_shared(__u64 *sum, __u64 amount)
{
	__atomic_fetch_add(sum, amount, __ATOMIC_RELEASE);
}

INLINE __u64 random_below(struct rc_hook_thread *thread, __u64 bound)
{
	return (unsigned __int128)random_word(thread->random++) * bound >> 64;
}

/*
 * The thread pointer is set: each hooked function reads thread-local data itself, or calls one that
 * does, or belongs to a library that starts after the C library. A thread that has ended leaves its
 * state to the next with the same stack. Null if there is no room.
 */
INLINE struct rc_hook_thread *find_thread(struct rc_hook_table *table)
{
	__u64 owner = thread_pointer();
	__u64 home = owner * RC_HOOK_THREAD_HASH >> RC_HOOK_THREAD_FOLD >> RC_HOOK_THREAD_SHIFT;

	for (__u64 probe = 0; probe < THREAD_PROBES; probe++) {
		struct rc_hook_thread *thread = &table->threads[(home + probe) % RC_HOOK_THREADS];
		__u64 found = __atomic_load_n(&thread->owner, __ATOMIC_RELAXED);

		if (found == owner ||
		    (!found && __atomic_compare_exchange_n(&thread->owner, &found, owner, 0,
							   __ATOMIC_RELAXED, __ATOMIC_RELAXED)))
			return thread;
	}
	add_shared(&table->threadless, 1);
	return 0;
}

INLINE void seed(const struct rc_hook_table *table, struct rc_hook_thread *thread)
{
	thread->random = random_word(table->seed + thread->owner) | 1;
}

/* Two threads may each add a record for one key. The loader merges them. */
OUT_OF_LINE __u64 find_record(struct rc_hook_table *table, const struct rc_hook_key *key)
{
	__u64 hash = (key->type + 3 * key->detail + ((__u64)key->stack << 2)) * RC_INLINE_HASH;
	__u32 *bucket = &table->buckets[(hash >> 40) % RC_HOOK_BUCKETS];
	__u64 number = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);

	for (int step = 0; number && step < 64; step++) {
		const struct rc_hook_record *record = &table->records[number % RC_HOOK_RECORDS];

		if (record->key.type == key->type && record->key.detail == key->detail &&
		    record->key.stack == key->stack && record->key.form == key->form)
			return number % RC_HOOK_RECORDS;
		number = record->next;
	}
	if (table->last_record >= table->record_limit)
		return 0;
	number = __atomic_add_fetch(&table->last_record, 1, __ATOMIC_RELAXED);
	if (number >= RC_HOOK_RECORDS)
		return 0;

	struct rc_hook_record *record = &table->records[number];
	__u32 head = __atomic_load_n(bucket, __ATOMIC_RELAXED);

	record->key = *key;
	do
		record->next = head;
	while (!__atomic_compare_exchange_n(bucket, &head, number, 0, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED));
	return number;
}

OUT_OF_LINE __u32 stack_of(const struct rc_hook_call *call)
{
	return take_stack(call->probe->control,
			  (struct rc_unwind_cursor){ (__u64)(call + 1), call->frame_pointer,
						     call->return_address });
}
