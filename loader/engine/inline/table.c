#include "engine/inline/table.h"

#include <errno.h>
#include <sys/mman.h>

/* What has been taken from one entry so far. */
struct reading {
	uint64_t calls;
	uint64_t weight;
	uint64_t lost;
	struct rc_type *type;
	uint32_t stack;
	bool wanted;
};

struct pass {
	struct table_reader *reader;
	struct inline_image *image;
	struct rc_profile *profile;
	struct rc_calls calls[RC_INLINE_POINTS];
};

struct rc_error *table_open(struct table_reader *reader, int fd, size_t runtime)
{
	void *table = mmap(NULL, sizeof(*reader->table), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (table == MAP_FAILED)
		return rc_error_new(errno, NULL, "cannot map the table of counts");
	*reader = (struct table_reader){ .table = table, .runtime = runtime };
	return NULL;
}

void table_close(struct table_reader *reader)
{
	if (reader->table)
		munmap((void *)reader->table, sizeof(*reader->table));
	free(reader->private_entries.items);
	free(reader->shared_entries.items);
	free(reader->overflow.items);
}

static size_t shared_count(const struct table_reader *reader)
{
	uint64_t count = reader->table->shared_count;

	return count < RC_SHARED_ENTRIES ? count : RC_SHARED_ENTRIES;
}

/* Null if it is not filled in yet. */
static volatile struct rc_inline_entry *private_entry(const struct table_reader *reader,
						      size_t number)
{
	uint32_t index = reader->table->taken[number] - 1;

	return index < RC_PRIVATE_ENTRIES ? &reader->table->private_entries[index] : NULL;
}

static size_t private_count(const struct table_reader *reader)
{
	uint64_t count = reader->table->taken_count;

	return count < RC_PRIVATE_ENTRIES ? count : RC_PRIVATE_ENTRIES;
}

/* The counter writes it last, so an entry that has one is filled in. */
static uint64_t owner_of(const volatile struct rc_inline_entry *entry)
{
	return __atomic_load_n(&entry->owner, __ATOMIC_ACQUIRE);
}

static bool describes_type(const volatile struct rc_inline_entry *entry)
{
	return owner_of(entry) >= RC_TYPE_TAG(0);
}

void table_forget_names(struct table_reader *reader, const struct inline_image *image)
{
	for (size_t i = 0; i < reader->private_entries.count; i++)
		reader->private_entries.items[i].type = NULL;
	for (size_t i = 0; i < reader->shared_entries.count; i++)
		reader->shared_entries.items[i].type = NULL;
	if (!reader->table || !image->ring.common)
		return;
	/* A new type at an old one's address starts as any other does. */
	for (size_t i = 0; i < shared_count(reader); i++) {
		volatile struct rc_inline_entry *entry = &reader->table->shared_entries[i];

		entry->seen = 0;
		if (describes_type(entry))
			entry->left_out = false;
	}
	for (size_t i = 0; i < private_count(reader); i++)
		if (private_entry(reader, i))
			private_entry(reader, i)->limit = private_entry(reader, i)->gap = 0;
}

void table_forget_steps(const struct table_reader *reader)
{
	for (size_t i = 0; i < RC_STEPS; i++)
		reader->table->steps[i] = 0;
}

void table_decide(struct table_reader *reader, struct inline_image *image)
{
	for (size_t i = 0; image->ring.common && i < shared_count(reader); i++) {
		volatile struct rc_inline_entry *entry = &reader->table->shared_entries[i];

		if (!describes_type(entry) || !entry->seen || entry->left_out)
			continue;

		struct rc_type_key key = { entry->type, entry->detail,
					   RC_TAG_INDEX(entry->owner) - RC_TAGS };

		entry->left_out = !inline_image_wants(image, reader->runtime, key) || !image->sink;
	}
}

static void name_entry(struct pass *pass, struct reading *reading,
		       const volatile struct rc_inline_entry *entry, const struct rc_point *point)
{
	struct rc_type_key key = { entry->type, entry->detail, point->form };
	struct rc_namer *namer = &pass->image->namer;

	reading->type = inline_image_type(pass->image, pass->reader->runtime, key);
	reading->wanted = inline_image_wants(pass->image, pass->reader->runtime, key);
	if (pass->profile->depth == RC_SITES)
		reading->stack = rc_namer_stack(
			namer, rc_symbolizer_add_site(&namer->symbolizer,
						      (__u64[]){ entry->site[0], entry->site[1] }));
}

static void add_lost(struct pass *pass, struct call_kind kind, uint64_t lost)
{
	count_kind(pass->profile, kind, RC_NO_STACK, lost);
	if (pass->image->sink)
		pass->image->sink->add_lost(pass->profile, lost);
	else
		pass->profile->losses.stackless += lost;
}

static void read_entry(struct pass *pass, struct readings *readings, size_t index,
		       const volatile struct rc_inline_entry *entry)
{
	const struct rc_runtime_ops *runtime = rc_runtimes[pass->reader->runtime];
	bool overflowed = readings == &pass->reader->overflow;
	bool stacks = pass->profile->depth == RC_STACKS;

	while (readings->count <= index)
		RC_PUSH(readings->items, readings->count, (struct reading){ 0 });

	struct reading *reading = &readings->items[index];
	uint64_t calls = entry->calls - reading->calls;
	uint64_t lost = stacks && readings == &pass->reader->shared_entries
				? entry->lost - reading->lost
				: 0;
	uint64_t tag = overflowed ? index : RC_TAG_INDEX(owner_of(entry));
	uint64_t operand = tag % RC_OPERAND_KINDS;
	uint64_t number = tag / RC_OPERAND_KINDS;

	if (number >= runtime->entry_count)
		return;

	const struct rc_point *point = &runtime->entries[number].point;
	uint64_t weight = point->weighted ? entry->weight - reading->weight : calls;

	/* A call may be seen before its weight is. */
	if (!calls && !weight && !lost)
		return;
	reading->calls += calls;
	reading->weight += weight;
	reading->lost += lost;
	if (operand == RC_OPERAND_NOTHING)
		pass->calls[number].ignored += calls;
	else
		pass->calls[number].with_object += calls + lost;
	if (operand > RC_OPERAND_IMMORTAL)
		return;
	if (overflowed) {
		pass->profile->losses.dropped += calls;
		reading->type = rc_profile_type(pass->profile, runtime->name, RC_UNKNOWN_TYPE, "");
		reading->wanted = true;
	}
	if (!reading->type)
		name_entry(pass, reading, entry, point);
	if (!reading->wanted)
		return;

	struct call_kind kind = { reading->type->number, pass->reader->runtime, number,
				  operand == RC_OPERAND_IMMORTAL };

	if (lost)
		add_lost(pass, kind, lost);
	if (stacks && !overflowed && !pass->image->sink)
		estimates_add_events(&pass->image->estimates, kind, weight);
	else
		count_kind(pass->profile, kind, reading->stack, weight);
}

uint64_t table_collect(struct table_reader *reader, struct inline_image *image)
{
	const volatile struct rc_inline_table *table = reader->table;
	const struct rc_runtime_ops *runtime = rc_runtimes[reader->runtime];
	struct rc_profile *profile = image->profile;
	struct pass pass = { .reader = reader, .image = image, .profile = profile };
	uint64_t calls = 0;

	for (size_t i = 0, count = shared_count(reader); i < count; i++)
		read_entry(&pass, &reader->shared_entries, i, &table->shared_entries[i]);
	for (size_t i = 0, count = private_count(reader); i < count; i++)
		if (private_entry(reader, i))
			read_entry(&pass, &reader->private_entries, i, private_entry(reader, i));
	for (size_t i = 0; i < RC_TAGS; i++)
		read_entry(&pass, &reader->overflow, i, &table->overflow[i]);

	for (size_t i = 0; i < runtime->entry_count; i++) {
		if (!pass.calls[i].with_object && !pass.calls[i].ignored)
			continue;

		struct rc_entry_point *point =
			rc_profile_entry_point(profile, runtime->name, runtime->entries[i].symbol);

		point->calls.with_object += pass.calls[i].with_object;
		point->calls.ignored += pass.calls[i].ignored;
		calls += pass.calls[i].with_object + pass.calls[i].ignored;
	}
	return calls;
}
