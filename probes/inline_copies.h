/*
 * Seeing copy-on-write inside a target. A copy is a check that finds an object shared, and soon
 * after it, on the same thread, an allocation of the same class. Growth follows a check that finds
 * the object unique.
 */
#pragma once

#include "inline_records.h"
#include "swift_abi.h"

/* A check is forgotten after 16 objects, or many more blocks: new metadata takes some. */
#define LONGEST_WAIT 1024
#define OBJECT_WAIT 64
/* Copying this much costs far more than taking a stack. */
#define LARGE_COPY 8192
/* Smaller ones have stacks taken for a process's first and a path's first, then for a few. */
#define FIRST_COPIES 50000
#define FIRST_COPIES_OF_PATH 256
#define COPIES_A_STACK 128
#define COPIES_A_STACK_IF_MIXED 16
#define LARGEST_STRIDE 256

INLINE int is_shared(const struct rc_layout *layout, __u64 count)
{
	if ((count & layout->immortal_bits) == layout->immortal_bits)
		return 0;
	if (count & layout->side_table_bit)
		count = load((count << layout->side_table_shift) + layout->side_table_count_offset);
	return count >> layout->strong_shift & layout->strong_mask;
}

/* The caller holds the object, so its fields and its class can be read. */
INLINE void note_check(const struct rc_hook_table *table, struct rc_hook_thread *thread,
		       const struct rc_hook_call *call)
{
	struct rc_checked_object *checked = thread->checked;
	__u64 object = call->arguments[0];
	__u64 type = load(object);

	thread->copy = 0;
	if (checked[1].type == type)
		checked[1].type = 0;
	if (checked[0].type == type)
		checked[0].type = 0;
	if (!is_shared(&table->layout, load(object + 8)) || load(type) != SWIFT_CLASS)
		return;
	if (checked[0].type)
		checked[1] = checked[0];

	__u32 size = load(type + SWIFT_CLASS_INSTANCE_SIZE);

	checked->type = type;
	checked->return_address = call->return_address;
	checked->stack_pointer = (__u64)call;
	checked->waited = checked->block = 0;
	/* An aligned word that starts in the object is on a page that is mapped. */
	for (__u64 i = 0, at = SWIFT_HEADER_BYTES; i < RC_CHECKED_FIELDS; i++, at += 8)
		checked->fields[i] = at < size ? load(object + at) : 0;
}

/* An object that owns a block has a pointer, and the block's size or its number of elements. */
OUT_OF_LINE int may_own(const __u64 *fields, __u64 size)
{
	int has_pointer = 0;
	int has_size = 0;

	for (int i = 0; i < RC_CHECKED_FIELDS; i++) {
		__u64 address = fields[i] & ~TAG_BITS;
		__u64 number =
			fields[i] >> ADDRESS_BITS || !(fields[i] >> 32) ? (__u32)fields[i] : 0;

		has_pointer |= address >> 20 && !(address >> ADDRESS_BITS) && address % 8 == 0;
		has_size |= number && size % number == 0 && size / number <= LARGEST_STRIDE;
	}
	return has_pointer && has_size;
}

INLINE void note_block(struct rc_hook_table *table, struct rc_hook_thread *thread, __u64 size)
{
	__u64 *sums = table->records[thread->copy % RC_HOOK_RECORDS].sums;

	if (size > RC_LARGEST_SAMPLE)
		return;
	/* The object's own. */
	if (size == thread->size) {
		thread->size = 0;
		return;
	}
	if (thread->checked->type && may_own(thread->checked->fields, size))
		thread->checked->block = size;
	if (!thread->copy)
		return;
	add_shared(&sums[RC_SUM_NEXT_BLOCK], size);
	if (may_own(thread->copied_fields, size))
		add_shared(&sums[RC_SUM_OWN_BLOCK], size);
	thread->copy = 0;
}

/*
 * Copies with the same class, callers, depth of stack and magnitude nearly always have one stack.
 * Those that are not sampled go under the latest one that was.
 */
INLINE __u64 record_of_copy(struct rc_hook_table *table, struct rc_hook_thread *thread,
			    const struct rc_checked_object *checked,
			    const struct rc_hook_call *call)
{
	/* The second field is the length of a buffer that keeps its bytes elsewhere. */
	__u64 size = call->arguments[1] + (checked->fields[1] >> 32 ? 0 : checked->fields[1]);
	__u64 hash = (checked->type + 3 * checked->return_address + 5 * call->return_address) *
		     RC_INLINE_HASH;

	hash = (hash ^ hash >> 29) + 7 * checked->stack_pointer + 11 * (__u64)call +
	       __builtin_clzll(size | 1);
	hash *= RC_INLINE_HASH;

	struct rc_copy_path *path = &table->paths[(hash >> 50) % RC_COPY_PATHS];
	/* Whoever sees the sums that we add must see the key, which another thread wrote. */
	__u64 latest = __atomic_load_n(&path->latest, __ATOMIC_ACQUIRE);
	int known = !((latest ^ hash) >> RC_RECORD_BITS);

	if (!thread->random)
		seed(table, thread);
	if (!known)
		path->copies = path->mixed = 0;

	int samples = path->copies >= FIRST_COPIES_OF_PATH && size < LARGE_COPY &&
		      table->first_copies >= FIRST_COPIES;

	if (samples &&
	    random_below(thread, path->mixed ? COPIES_A_STACK_IF_MIXED : COPIES_A_STACK)) {
		if (path->mixed && !table->estimated)
			table->estimated = 1;
		return latest % RC_HOOK_RECORDS;
	}

	struct rc_hook_key key = { checked->type, checked->return_address, stack_of(call), 0 };
	__u64 record = find_record(table, &key);

	if (known && record != latest % RC_HOOK_RECORDS) {
		table->estimated |= samples;
		path->mixed = 1;
	}
	path->copies += path->copies < FIRST_COPIES_OF_PATH;
	if (table->first_copies < FIRST_COPIES)
		table->first_copies++;
	__atomic_store_n(&path->latest, hash >> RC_RECORD_BITS << RC_RECORD_BITS | record,
			 __ATOMIC_RELEASE);
	return record;
}

INLINE void note_object(struct rc_hook_table *table, struct rc_hook_thread *thread,
			const struct rc_hook_call *call)
{
	struct rc_checked_object *checked =
		&thread->checked[thread->checked->type != call->arguments[0]];

	thread->copy = 0;
	thread->size = call->arguments[1];
	if (checked->type != call->arguments[0])
		return;

	__u64 record = record_of_copy(table, thread, checked, call);
	__u64 *sums = table->records[record].sums;

	add_shared(&sums[RC_SUM_ELEMENTS], checked->fields[0]);
	add_shared(&sums[RC_SUM_LENGTH], checked->fields[1] << 16 >> 16);
	add_shared(&sums[RC_SUM_SIZE], call->arguments[1]);
	if (checked->block)
		add_shared(&sums[RC_SUM_OWN_BLOCK], checked->block);
	add_shared(&sums[RC_SUM_COPIES], 1);
	for (int i = 0; i < RC_CHECKED_FIELDS; i++)
		thread->copied_fields[i] = checked->block ? 0 : checked->fields[i];
	thread->copy = record;
	checked->type = 0;
}

INLINE void copies_enter(struct rc_hook_table *table, const struct rc_hook_call *call)
{
	const struct rc_point *point = &call->probe->point;
	const __u64 *arguments = call->arguments + point->argument;
	struct rc_hook_thread *thread = find_thread(table);

	if (!thread)
		return;
	if (point->hook == RC_HOOKED_CHECK && *arguments)
		note_check(table, thread, call);
	else if (point->hook == RC_HOOKED_COPY_OBJECT)
		note_object(table, thread, call);
	else if (point->hook != RC_HOOKED_CHECK)
		note_block(table, thread,
			   arguments[0] * (point->hook == RC_HOOKED_COPY_BLOCK ? 1 : arguments[1]));
	for (int i = 0; i < 2; i++) {
		thread->checked[i].waited += point->hook == RC_HOOKED_COPY_OBJECT ? OBJECT_WAIT : 1;
		if (thread->checked[i].waited > LONGEST_WAIT)
			thread->checked[i].type = 0;
	}
	thread->countdown = !(thread->checked[0].type || thread->checked[1].type || thread->copy);
}
