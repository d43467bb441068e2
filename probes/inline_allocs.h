/*
 * Sampling allocations inside a target, and following the sampled blocks until they are freed.
 *
 * Points are drawn on the line of a thread's allocated bytes, at random gaps of `every` on average,
 * and an allocation stands for `every` bytes for each point in it. That is unbiased whatever the
 * sizes and their order. One that is larger than any gap stands for itself. Each takes one byte
 * more than its size, so that empty ones are counted too.
 */
#pragma once

#include "inline_records.h"
#include "swift_abi.h"

/* An allocator's own frames take less than this. */
#define DEEPEST_NESTING 16384

INLINE __u32 *filter_of(struct rc_hook_table *table, __u64 address)
{
	return &table->filter[(address >> 4) % RC_FILTER_SLOTS];
}

INLINE struct rc_live_bucket *bucket_of(struct rc_hook_table *table, __u64 address, __u64 level)
{
	return &table->live[RC_LEVEL_START(level) +
			    (address * RC_INLINE_HASH >> (64 - RC_FIRST_LEVEL_BITS - 2 * level))];
}

/* Returns the block's sample, or 0. Only the thread that owns a block looks for it. */
OUT_OF_LINE __u64 forget_block(struct rc_hook_table *table, __u64 address)
{
	for (__u64 level = 0; *filter_of(table, address) && level < table->levels; level++) {
		struct rc_live_bucket *bucket = bucket_of(table, address, level);

		for (struct rc_live_block *block = bucket->blocks;
		     block < (typeof(block))(bucket + 1); block++) {
			if (__atomic_load_n(&block->key, __ATOMIC_RELAXED) != ~address)
				continue;

			__u64 sample = block->sample;

			__atomic_store_n(&block->key, 0, __ATOMIC_RELEASE);
			__atomic_fetch_sub(filter_of(table, address), 1, __ATOMIC_RELAXED);
			return sample;
		}
		if (!bucket->overflowed)
			break;
	}
	return 0;
}

OUT_OF_LINE void remember_block(struct rc_hook_table *table, __u64 address, __u64 sample)
{
	for (__u64 level = 0; level < table->levels; level++) {
		struct rc_live_bucket *bucket = bucket_of(table, address, level);

		for (struct rc_live_block *block = bucket->blocks;
		     block < (typeof(block))(bucket + 1); block++) {
			__u64 empty = 0;

			if (__atomic_load_n(&block->key, __ATOMIC_RELAXED) ||
			    !__atomic_compare_exchange_n(&block->key, &empty, ~address, 0,
							 __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
				continue;
			block->sample = sample;
			__atomic_fetch_add(filter_of(table, address), 1, __ATOMIC_RELAXED);
			return;
		}
		bucket->overflowed = 1;
	}
	add_shared(&table->untracked, 1);
}

/* `sum` is RC_SUM_MADE or RC_SUM_FREED, and the bytes follow it. */
OUT_OF_LINE void add_sample(struct rc_hook_table *table, __u64 sample, enum rc_alloc_sum sum)
{
	__u64 *sums = table->records[RC_SAMPLE_RECORD(sample)].sums + sum;
	__u64 size = RC_SAMPLE_SIZE(sample);
	__u64 weight = RC_SAMPLE_DRAWS(sample) * table->every;

	if (!sample)
		return;
	add_shared(&sums[1], weight ? weight - weight / (size + 1) : size);
	add_shared(&sums[0],
		   weight ? (weight << RC_FRACTION_BITS) / (size + 1) : 1 << RC_FRACTION_BITS);
}

/* Whether the allocation is sampled. */
INLINE int draw(const struct rc_hook_table *table, struct rc_hook_thread *thread,
		struct rc_hook_call *call)
{
	__u64 every = table->every;
	__u64 longest = 2 * every - 1;
	__u64 left = call->size + 1;

	call->draws = 0;
	if (every <= 1 || call->size >= longest)
		return 1;
	if (!thread->random) {
		/* The distance to the next point from a place that has nothing to do with them. */
		seed(table, thread);
		thread->countdown = random_below(thread, longest + 1);

		__u64 other = random_below(thread, longest);

		thread->countdown = other < thread->countdown ? other : thread->countdown;
	}
	while (left > thread->countdown) {
		left -= thread->countdown + 1;
		thread->countdown = random_below(thread, longest);
		call->draws += call->draws < RC_MOST_DRAWS;
	}
	thread->countdown -= left;
	return call->draws;
}

INLINE __u64 box_size(__u64 type)
{
	__u64 witnesses = load(type + SWIFT_WITNESSES);
	__u64 mask = load(witnesses + SWIFT_WITNESS_FLAGS) & 0xff;

	return ((SWIFT_HEADER_BYTES + mask) & ~mask) + load(witnesses + SWIFT_WITNESS_SIZE);
}

/* A runtime may allocate for itself before it does so for the object; the sizes tell them apart. */
INLINE struct rc_hook_key take_type(const struct rc_hook_table *table,
				    struct rc_hook_thread *thread, __u64 size)
{
	struct rc_hook_key key = { .type = thread->type };

	if (!key.type || thread->size != size)
		return (struct rc_hook_key){ 0 };
	thread->type = 0;
	if (thread->detail == key.type)
		key.form = table->box_form;
	else if (key.type == table->detail_type)
		key.detail = thread->detail;
	return key;
}

/* It reads what the function itself is about to. */
INLINE __u64 size_of_duplicate(const struct rc_hook_call *call)
{
	const volatile char *text = (const char *)call->arguments[0];
	__u64 limit = call->probe->point.arguments > 1 ? call->arguments[1] : ~0ULL;
	__u64 length = 0;

	while (text && length < limit && text[length])
		length++;
	return length + 1;
}

INLINE __u64 size_of(const struct rc_hook_call *call)
{
	const struct rc_point *point = &call->probe->point;
	const __u64 *size = &call->arguments[point->argument];
	__u64 product;

	if (point->hook == RC_HOOKED_DUPLICATE)
		return size_of_duplicate(call);
	if (point->hook != RC_HOOKED_ALLOCATE_ARRAY && point->hook != RC_HOOKED_REALLOCATE_ARRAY)
		return *size;
	return __builtin_mul_overflow(size[0], size[1], &product) ? ~0ULL : product;
}

INLINE int reallocates(const struct rc_hook_call *call)
{
	return call->probe->point.hook == RC_HOOKED_REALLOCATE ||
	       call->probe->point.hook == RC_HOOKED_REALLOCATE_ARRAY;
}

INLINE __u64 enter_allocation(struct rc_hook_table *table, struct rc_hook_thread *thread,
			      struct rc_hook_call *call)
{
	const struct rc_hook_probe *probe = call->probe;

	call->size = size_of(call);
	call->sampled = draw(table, thread, call);
	/* The outer call has had its chance. One that was left by a longjmp lies below. */
	if (thread->inside - (__u64)call - 1 < DEEPEST_NESTING)
		return 0;
	if (!call->sampled)
		thread->type = 0;
	if (!call->sampled && probe->point.hook == RC_HOOKED_MALLOC)
		return 0;
	call->thread = thread;
	thread->inside = (__u64)call;
	/* Before the block is free, and another thread can be given its address. */
	call->replaced = reallocates(call) ? forget_block(table, call->arguments[0]) : 0;
	/* No exception can pass through the stub's frame. If malloc fails, the operator runs. */
	return probe->point.hook == RC_HOOKED_NEW ? probe->malloc : probe->original;
}

INLINE __u64 allocs_enter(struct rc_hook_table *table, struct rc_hook_call *call)
{
	const __u64 *arguments = call->arguments;
	enum rc_hooked_call hook = call->probe->point.hook;

	if (hook == RC_HOOKED_FREE) {
		add_sample(table, forget_block(table, arguments[0]), RC_SUM_FREED);
		return 0;
	}

	struct rc_hook_thread *thread = find_thread(table);

	if (!thread)
		return 0;
	if (hook < RC_HOOKED_FREE)
		return enter_allocation(table, thread, call);
	if (hook != RC_HOOKED_OBJECT)
		thread->detail = arguments[0];
	if (hook != RC_HOOKED_DETAIL) {
		thread->type = arguments[0];
		thread->size = hook == RC_HOOKED_BOX ? box_size(arguments[0]) : arguments[1];
	}
	return 0;
}

INLINE void allocs_leave(struct rc_hook_table *table, struct rc_hook_call *call)
{
	__u64 address = call->result;

	if (call->probe->point.hook == RC_HOOKED_ALLOCATE_INTO)
		address = (__u32)call->result ? 0 : load(call->arguments[0]);
	/* A reallocation that fails keeps its block, but one to no bytes frees it. */
	if (call->replaced && !address && call->size)
		remember_block(table, call->arguments[0], call->replaced);
	else
		add_sample(table, call->replaced, RC_SUM_FREED);
	if (!call->sampled || !address || call->size > RC_LARGEST_SAMPLE)
		return;

	struct rc_hook_key key = take_type(table, call->thread, call->size);

	key.stack = stack_of(call);

	__u64 sample = RC_SAMPLE(call->size, call->draws, find_record(table, &key));

	/* The allocator has the last word on whether an earlier block there was freed. */
	add_sample(table, forget_block(table, address), RC_SUM_FREED);
	add_sample(table, sample, RC_SUM_MADE);
	remember_block(table, address, sample);
}
