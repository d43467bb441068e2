#include "engine/inline/table.h"

#include <errno.h>
#include <sys/mman.h>

/* What has been taken from one entry so far. */
struct reading {
	uint64_t calls;
	uint64_t weight;
	struct rc_type *type;
	uint32_t stack;
};

/* A type has an entry for each entry point and thread, and is named once. */
struct named_key {
	struct rc_type_key key;
	struct rc_type *type;
};

struct pass {
	struct table_reader *reader;
	struct rc_namer *namer;
	struct rc_profile *profile;
	struct rc_calls calls[RC_INLINE_POINTS];
};

struct rc_error *table_open(struct table_reader *reader, int fd, size_t runtime)
{
	void *table = mmap(NULL, sizeof(*reader->table), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (table == MAP_FAILED)
		return rc_error_new(errno, NULL, "cannot map the table of counts");
	*reader = (struct table_reader){ .table = table,
					 .runtime = runtime,
					 .names = RC_INDEX_OF(struct named_key) };
	return NULL;
}

void table_close(struct table_reader *reader)
{
	if (reader->table)
		munmap((void *)reader->table, sizeof(*reader->table));
	free(reader->private_entries.items);
	free(reader->shared_entries.items);
	free(reader->overflow.items);
	rc_index_clear(&reader->names);
}

void table_forget_names(struct table_reader *reader)
{
	for (size_t i = 0; i < reader->private_entries.count; i++)
		reader->private_entries.items[i].type = NULL;
	for (size_t i = 0; i < reader->shared_entries.count; i++)
		reader->shared_entries.items[i].type = NULL;
	rc_index_clear(&reader->names);
}

static struct rc_type *type_of(struct pass *pass, struct rc_type_key key)
{
	bool added;
	struct named_key *named = rc_index_item(&pass->reader->names, &key, &added);

	if (added)
		named->type =
			rc_namer_type(pass->namer, pass->profile, pass->reader->runtime, &key);
	return named->type;
}

static void read_entry(struct pass *pass, struct readings *readings, size_t index,
		       const volatile struct rc_inline_entry *entry)
{
	const struct rc_runtime_ops *runtime = rc_runtimes[pass->reader->runtime];
	bool overflowed = readings == &pass->reader->overflow;

	while (readings->count <= index)
		RC_PUSH(readings->items, readings->count, (struct reading){ 0 });

	/* The calls first: an entry that has any is filled in. */
	struct reading *reading = &readings->items[index];
	uint64_t calls = entry->calls - reading->calls;
	uint64_t tag = overflowed ? index : RC_TAG_INDEX(entry->owner);
	uint64_t operand = tag % RC_OPERAND_KINDS;
	uint64_t number = tag / RC_OPERAND_KINDS;

	if (!calls || number >= runtime->entry_count)
		return;

	const struct rc_point *point = &runtime->entries[number].point;
	uint64_t weight = point->weighted ? entry->weight - reading->weight : calls;

	reading->calls += calls;
	reading->weight += weight;
	if (operand == RC_OPERAND_NOTHING)
		pass->calls[number].ignored += calls;
	else
		pass->calls[number].with_object += calls;
	if (operand > RC_OPERAND_IMMORTAL)
		return;
	if (overflowed) {
		pass->profile->losses.dropped += calls;
		reading->type = rc_profile_type(pass->profile, runtime->name, RC_UNKNOWN_TYPE, "");
	}
	if (!reading->type) {
		reading->type = type_of(
			pass, (struct rc_type_key){ entry->type, entry->detail, point->form });
		if (pass->profile->depth)
			reading->stack = rc_namer_stack(
				pass->namer, rc_symbolizer_add_site(
						     &pass->namer->symbolizer,
						     (__u64[]){ entry->site[0], entry->site[1] }));
	}

	struct rc_counts counts = rc_counts_of_point(point, weight, operand == RC_OPERAND_IMMORTAL);

	rc_profile_count(pass->profile, reading->type, reading->stack, &counts);
}

uint64_t table_collect(struct table_reader *reader, struct rc_namer *namer,
		       struct rc_profile *profile)
{
	const volatile struct rc_inline_table *table = reader->table;
	const struct rc_runtime_ops *runtime = rc_runtimes[reader->runtime];
	struct pass pass = { .reader = reader, .namer = namer, .profile = profile };
	uint64_t shared = table->shared_count;
	uint64_t taken = table->taken_count;
	uint64_t calls = 0;

	namer->modules_are_fresh = false;
	for (size_t i = 0; i < shared && i < RC_SHARED_ENTRIES; i++)
		read_entry(&pass, &reader->shared_entries, i, &table->shared_entries[i]);
	for (size_t i = 0; i < taken && i < RC_PRIVATE_ENTRIES; i++) {
		uint32_t index = table->taken[i] - 1;

		if (index < RC_PRIVATE_ENTRIES)
			read_entry(&pass, &reader->private_entries, i,
				   &table->private_entries[index]);
	}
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
