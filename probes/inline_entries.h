/* Finding and adding the entries of the table of counts. */
#pragma once

#include "inline_identify.h"

#define PRIVATE_AFTER 32
#define LONGEST_CHAIN 64
#define BEING_FILLED 1

INLINE int has_key(const struct rc_inline_entry *entry, const struct call *call, int by_site)
{
	return entry->type == call->type && entry->detail == call->detail &&
	       (!by_site || (entry->site[0] == call->site[0] && entry->site[1] == call->site[1]));
}

INLINE void set_key(struct rc_inline_entry *entry, const struct call *call)
{
	entry->type = call->type;
	entry->detail = call->detail;
	entry->site[0] = call->site[0];
	entry->site[1] = call->site[1];
}

/* Two threads may each add an entry for one key. The loader merges them. */
OUT_OF_LINE struct rc_inline_entry *shared_entry(struct rc_inline_table *table, __u64 tag,
						 const struct call *call, int by_site)
{
	__u64 hash = (tag + call->type + 3 * call->detail + 5 * call->site[0] + 7 * call->site[1]) *
		     RC_INLINE_HASH;
	__u32 *bucket = &table->buckets[(hash >> 46) % RC_SHARED_BUCKETS];
	__u64 link = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
	struct rc_inline_entry *entry;

	for (int step = 0; link && step < LONGEST_CHAIN; step++, link = entry->next) {
		entry = &table->shared_entries[(link - 1) % RC_SHARED_ENTRIES];
		if (entry->owner == tag && has_key(entry, call, by_site))
			return entry;
	}

	__u64 index = __atomic_load_n(&table->shared_count, __ATOMIC_RELAXED);

	if (index < table->shared_limit)
		index = __atomic_fetch_add(&table->shared_count, 1, __ATOMIC_RELAXED);
	if (index >= table->shared_limit)
		return &table->overflow[RC_TAG_INDEX(tag) % RC_TAGS];
	entry = &table->shared_entries[index % RC_SHARED_ENTRIES];
	set_key(entry, call);
	/* The loader takes an entry with an owner to be filled in. */
	__atomic_store_n(&entry->owner, tag, __ATOMIC_RELEASE);

	__u32 head = __atomic_load_n(bucket, __ATOMIC_RELAXED);

	do
		entry->next = head;
	while (!__atomic_compare_exchange_n(bucket, &head, index + 1, 0, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED));
	return entry;
}

OUT_OF_LINE int take_private(struct rc_inline_table *table, __u64 index, __u64 owner,
			     const struct call *call)
{
	struct rc_inline_entry *entry = &table->private_entries[index];
	__u64 unowned = 0;

	if (__atomic_load_n(&entry->owner, __ATOMIC_RELAXED) ||
	    !__atomic_compare_exchange_n(&entry->owner, &unowned, BEING_FILLED, 0, __ATOMIC_ACQUIRE,
					 __ATOMIC_RELAXED))
		return 0;
	set_key(entry, call);

	__u64 position = __atomic_fetch_add(&table->taken_count, 1, __ATOMIC_RELEASE);

	table->taken[position % RC_PRIVATE_ENTRIES] = index + 1;
	__atomic_store_n(&entry->owner, owner, __ATOMIC_RELEASE);
	return 1;
}

/* One of two entries that a thread may have for a key. */
struct place {
	__u64 owner;
	__u64 index;
};

INLINE struct place place_of(__u64 tag, const struct call *call)
{
	__u64 owner = tag + thread_pointer();
	__u64 offset = tag + (thread_pointer() >> 8 * RC_THREAD_BYTE) +
		       8 * (call->type + call->detail) +
		       ((call->site[0] + call->site[1]) << RC_SITE_SHIFT);

	/* The fast path knows no details, so an entry with one must not look like its own. */
	return (struct place){ owner + (call->detail ? 2 : 0),
			       (offset & RC_ENTRY_OFFSET_MASK) / sizeof(struct rc_inline_entry) };
}

INLINE struct rc_inline_entry *private_entry(struct rc_inline_table *table, struct place place,
					     const struct call *call, int by_site)
{
	for (__u64 way = 0; way < 2; way++) {
		struct rc_inline_entry *entry = &table->private_entries[place.index ^ way];

		if (entry->owner == place.owner && has_key(entry, call, by_site))
			return entry;
	}
	return 0;
}

INLINE __u32 weight_of(const struct rc_inline_probe *probe, const struct rc_inline_frame *frame)
{
	return probe->point.weighted ? frame->arguments[1] : 1;
}

INLINE void count_private(struct rc_inline_entry *entry, const struct rc_inline_probe *probe,
			  const struct rc_inline_frame *frame)
{
	if (probe->point.weighted)
		add_private(&entry->weight, weight_of(probe, frame));
	add_private(&entry->calls, 1);
}

INLINE void count_shared(struct rc_inline_table *table, struct rc_inline_entry *entry,
			 struct place place, const struct call *call, __u32 weight)
{
	__atomic_fetch_add(&entry->weight, weight, __ATOMIC_RELAXED);
	if (__atomic_add_fetch(&entry->calls, 1, __ATOMIC_RELEASE) % PRIVATE_AFTER == 0 &&
	    entry->owner && !private_entry(table, place, call, call->site[1] != 0) &&
	    !take_private(table, place.index, place.owner, call))
		take_private(table, place.index ^ 1, place.owner, call);
}
