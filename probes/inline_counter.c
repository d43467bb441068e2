/*
 * The counter that runs inside a target, for all that a stub's fast path does not handle. It is
 * copied there as bare code: one function, with no data, library, lock or vector register.
 *
 * A bad read here kills the target. So it reads only the header of an object that the runtime is
 * about to use, and no metadata that the runtime would not.
 */
#include "cpu_counter.h"
#include "inline.h"

#define INLINE static inline __attribute__((always_inline))

#define PRIVATE_AFTER 32
#define LONGEST_CHAIN 64
#define BEING_FILLED 1
#define LARGEST_GLUE_FRAME 16384

struct call {
	enum rc_operand operand;
	__u64 type;
	__u64 detail;
	__u64 site[2];
};

INLINE __u64 load(__u64 address)
{
	return *(const volatile __u64 *)address;
}

INLINE enum rc_operand classify_count(const struct rc_inline_probe *probe, __u64 count)
{
	const struct rc_layout *layout = &probe->layout;

	if (probe->point.guard == RC_IF_SHARED && !(count & layout->shared_bits))
		return RC_OPERAND_UNCHANGED;
	if ((count & layout->immortal_bits) == layout->immortal_bits)
		return RC_OPERAND_IMMORTAL;
	if (probe->point.guard != RC_UNLESS_DYING)
		return RC_OPERAND_OBJECT;
	if (count & layout->side_table_bit)
		count = load((count << layout->side_table_shift) + layout->side_table_count_offset);
	return (count & layout->dying_bits) ? RC_OPERAND_NOTHING : RC_OPERAND_OBJECT;
}

/* A hidden type never gets an entry, so its objects always come this way. */
INLINE struct call classify_type(const struct rc_inline_probe *probe, __u64 object, __u64 type)
{
	const struct rc_layout *layout = &probe->layout;
	__u64 flags = 0;

	for (int i = 0; layout->flags_offset && i < RC_MAX_HIDDEN_TYPES; i++) {
		flags = load(type + layout->flags_offset);
		if (!(flags & layout->hidden_flags))
			break;
		type = load(type + layout->parent_offset);
	}
	if (probe->point.guard == RC_IF_UNCOUNTED && !(flags & layout->uncounted_flags))
		return (struct call){ .operand = RC_OPERAND_UNCHANGED };
	if (probe->point.guard == RC_UNLESS_DYING &&
	    (load(object + probe->point.count_offset) & layout->dying_bits))
		return (struct call){ .operand = RC_OPERAND_NOTHING };
	return (struct call){ .operand = RC_OPERAND_OBJECT, .type = type };
}

/* For a header without a count. GObject reads the class too, to check its argument. */
INLINE struct call read_type(const struct rc_inline_probe *probe, __u64 pointer)
{
	const struct rc_layout *layout = &probe->layout;

	if (pointer & layout->tag_mask)
		return (struct call){ .operand = RC_OPERAND_IMMORTAL,
				      .type = RC_TAGGED_TYPE(pointer & layout->tag_mask) };
	if ((__s64)(pointer & layout->pointer_mask) <= 0)
		return (struct call){ .operand = RC_OPERAND_NOTHING };

	__u64 word = load(pointer & layout->pointer_mask);

	if (layout->header == RC_HEADER_TYPE)
		return classify_type(probe, pointer, word);
	return word ? (struct call){ .operand = RC_OPERAND_OBJECT, .type = load(word) }
		    : (struct call){ .operand = RC_OPERAND_NOTHING };
}

INLINE struct call identify(const struct rc_inline_probe *probe, __u64 subject)
{
	if (probe->point.subject == RC_SUBJECT_NONE)
		return (struct call){ .operand = RC_OPERAND_OBJECT };
	if (probe->point.subject == RC_SUBJECT_TYPE)
		return subject == probe->detail_type
			       ? (struct call){ .operand = RC_OPERAND_UNCHANGED }
			       : (struct call){ .operand = RC_OPERAND_OBJECT, .type = subject };
	if (probe->point.subject == RC_SUBJECT_OBJECT_SLOT)
		subject = load(subject);
	if (probe->layout.header != RC_HEADER_TYPE_AND_COUNT)
		return read_type(probe, subject);
	if ((__s64)subject <= 0)
		return (struct call){ .operand = RC_OPERAND_NOTHING };

	__u64 object = subject & probe->layout.pointer_mask;
	struct call call = { .operand = classify_count(probe, load(object + 8)) };

	if (call.operand > RC_OPERAND_IMMORTAL)
		return call;
	call.type = load(object);
	if (call.type == probe->detail_type)
		call.detail = load(object + probe->layout.detail_offset);
	return call;
}

INLINE __u64 load_stack(void *context __attribute__((unused)), __u64 address)
{
	return load(address);
}

INLINE const struct rc_rule_slot *find_rule(const struct rc_inline_table *table, __u64 address)
{
	for (__u64 probe = 0; probe < RC_RULE_PROBES; probe++) {
		const struct rc_rule_slot *slot =
			&table->rules[(RC_RULE_HASH(address) + probe) % RC_INLINE_RULES];

		if (!slot->key || slot->key == address)
			return slot->key ? slot : 0;
	}
	return 0;
}

/* Only forwarders and glue have rules here, and only in files that cannot be unloaded. */
INLINE void find_site(const struct rc_inline_probe *probe, __u64 stack, __u64 frame,
		      struct call *call)
{
	stack = probe->from_frame ? frame : stack;
	frame = probe->frame_slot ? load(stack + 8 * (probe->frame_slot - 1)) : frame;
	stack += 8 * (probe->return_slot + 1);

	struct rc_unwind_cursor cursor = { stack, frame, load(stack - 8) };

	call->site[1] = cursor.address;
	for (int step = 0; step < RC_MAX_SEEN_THROUGH; step++) {
		const struct rc_rule_slot *slot = find_rule(probe->control->table, call->site[1]);

		if (!slot)
			return;

		struct rc_rule rule = slot->rule;
		__u64 end = rc_frame_end(&cursor, rule);

		/* A wrong frame pointer would make a later step read wild memory. */
		if (!end || (rule.flags & (RC_RULE_OUTERMOST | RC_RULE_UNSURE)) ||
		    end - cursor.stack_pointer - 8 > LARGEST_GLUE_FRAME ||
		    (rule.frame_slot && !rc_frame_has_slot(&cursor, end, rule.frame_slot)))
			return;
		call->site[0] = rule.flags & RC_RULE_GLUE ? call->site[1] : call->site[0];
		rc_unwind_step(&cursor, rule, end, load_stack, 0);
		call->site[1] = cursor.address;
	}
}

INLINE int has_key(const struct rc_inline_entry *entry, const struct call *call)
{
	return entry->type == call->type && entry->detail == call->detail &&
	       entry->site[0] == call->site[0] && entry->site[1] == call->site[1];
}

INLINE void set_key(struct rc_inline_entry *entry, const struct call *call)
{
	entry->type = call->type;
	entry->detail = call->detail;
	entry->site[0] = call->site[0];
	entry->site[1] = call->site[1];
}

/* Two threads may each add an entry for one key. The loader merges them. */
INLINE struct rc_inline_entry *shared_entry(struct rc_inline_table *table, __u64 tag,
					    const struct call *call)
{
	__u64 hash = (tag + call->type + 3 * call->detail + 5 * call->site[0] + 7 * call->site[1]) *
		     RC_INLINE_HASH;
	__u32 *bucket = &table->buckets[(hash >> 46) % RC_SHARED_BUCKETS];
	__u64 link = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
	struct rc_inline_entry *entry;

	for (int step = 0; link && step < LONGEST_CHAIN; step++, link = entry->next) {
		entry = &table->shared_entries[(link - 1) % RC_SHARED_ENTRIES];
		if (entry->owner == tag && has_key(entry, call))
			return entry;
	}

	__u64 index = __atomic_load_n(&table->shared_count, __ATOMIC_RELAXED);

	if (index < table->shared_limit)
		index = __atomic_fetch_add(&table->shared_count, 1, __ATOMIC_RELAXED);
	if (index >= table->shared_limit)
		return &table->overflow[RC_TAG_INDEX(tag) % RC_TAGS];
	entry = &table->shared_entries[index % RC_SHARED_ENTRIES];
	entry->owner = tag;
	set_key(entry, call);

	__u32 head = __atomic_load_n(bucket, __ATOMIC_RELAXED);

	do
		entry->next = head;
	while (!__atomic_compare_exchange_n(bucket, &head, index + 1, 0, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED));
	return entry;
}

INLINE int take_private(struct rc_inline_table *table, __u64 index, __u64 owner,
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

void count_call(__u64 first, __u32 second, const struct rc_inline_probe *probe, __u64 stack,
		__u64 frame);

void count_call(__u64 first, __u32 second, const struct rc_inline_probe *probe, __u64 stack,
		__u64 frame)
{
	if (!probe->control->open)
		return;

	struct rc_inline_table *table = probe->control->table;
	struct call call = identify(probe, first);

	if (probe->sites && call.operand <= RC_OPERAND_IMMORTAL)
		find_site(probe, stack, frame, &call);

	__u64 tag = probe->tags[call.operand];
	__u64 owner = tag + thread_pointer();
	__u64 offset = owner + (owner >> RC_OWNER_FOLD) + 8 * (call.type + call.detail) +
		       ((call.site[0] + call.site[1]) << RC_SITE_SHIFT);
	__u64 index = (offset & RC_ENTRY_OFFSET_MASK) / sizeof(struct rc_inline_entry);

	/* The fast path knows no details, so an entry with one must not look like its own. */
	owner += call.detail ? 2 : 0;
	for (__u64 way = 0; way < 2; way++) {
		struct rc_inline_entry *entry = &table->private_entries[index ^ way];

		if (entry->owner == owner && has_key(entry, &call)) {
			if (probe->point.weighted)
				add_private(&entry->weight, second);
			add_private(&entry->calls, 1);
			return;
		}
	}

	struct rc_inline_entry *entry = shared_entry(table, tag, &call);

	if (probe->point.weighted)
		__atomic_fetch_add(&entry->weight, second, __ATOMIC_RELAXED);
	if (__atomic_add_fetch(&entry->calls, 1, __ATOMIC_RELEASE) % PRIVATE_AFTER == 0 &&
	    entry->owner && !take_private(table, index, owner, &call))
		take_private(table, index ^ 1, owner, &call);
}
