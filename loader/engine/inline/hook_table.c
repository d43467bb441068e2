#include "engine/inline/hook_table.h"

#include <string.h>
#include <sys/random.h>

#include "base/text.h"
#include "hooks.h"
#include "target/lines.h"

/* With longer gaps, fewer levels have room for tens of gigabytes of live blocks. */
#define SPARSE_EVERY (256U << 10)
#define SPARSE_LEVELS 4
#define PLAIN_BLOCK "malloc"

struct hook_reading {
	uint64_t sums[RC_HOOK_SUMS];
	struct rc_type *type; /* null until the record is named */
	uint32_t stack;
	uint32_t check;
	struct rc_buffer_layout buffer;
};

struct hook_reader {
	volatile struct rc_hook_table *table;
	const struct rc_analysis_ops *analysis;
	size_t levels;
	const struct rc_runtime_ops *typed; /* the table whose hooks see types; may be null */
	struct hook_reading *readings;	    /* by the number of a record */
	size_t reading_count;
};

static size_t levels_for(const struct rc_engine_options *options)
{
	if (rc_engine_hooks(options) != RC_HOOKS_ALLOCS)
		return 0;
	return options->every < SPARSE_EVERY ? RC_MOST_LEVELS : SPARSE_LEVELS;
}

uint64_t hook_table_bytes(const struct rc_engine_options *options)
{
	if (!rc_engine_hooks(options))
		return 0;
	return sizeof(struct rc_hook_table) +
	       RC_LEVEL_START(levels_for(options)) * sizeof(struct rc_live_bucket);
}

static void open_reader(struct inline_image *image, const struct rc_engine_options *options)
{
	struct rc_hook_table *table = image->ring.extra;
	struct rc_profile *profile = image->profile;

	image->hooks = rc_calloc(1, sizeof(*image->hooks));
	*image->hooks =
		(struct hook_reader){ table, options->analysis, .levels = levels_for(options) };
	table->every = profile->every = options->every;
	table->levels = image->hooks->levels;
	table->record_limit =
		options->max_stacks < RC_HOOK_RECORDS ? options->max_stacks : RC_HOOK_RECORDS - 1;
	(void)!getrandom(&table->seed, sizeof(table->seed), GRND_NONBLOCK);
	profile->estimated |= options->every > 1;
}

void hook_table_prepare(struct inline_image *image, const struct rc_engine_options *options,
			const struct rc_runtime_copy *copy)
{
	const struct rc_runtime_ops *ops = rc_runtimes[copy->runtime];
	struct rc_hook_table *table = image->ring.extra;

	if (ops->hooks && !image->hooks)
		open_reader(image, options);
	if (!ops->typed_by)
		return;
	image->hooks->typed = ops;
	table->layout = ops->typed_by->layout;
	if (copy->located.detail_type)
		table->detail_type = copy->module->bias + copy->located.detail_type;
	for (size_t i = 0; i < ops->entry_count; i++)
		if (ops->entries[i].point.hook == RC_HOOKED_BOX)
			table->box_form = ops->entries[i].point.form;
}

static void name_type(struct inline_image *image, struct rc_hook_key key,
		      struct hook_reading *reading)
{
	const struct rc_runtime_ops *typed = image->hooks->typed;
	struct rc_type_key type = { key.type, typed->describe_buffer ? 0 : key.detail, key.form };
	struct rc_memory memory = rc_image_constants(image->namer.image);
	size_t runtime = 0;

	while (rc_runtimes[runtime] != typed->typed_by)
		runtime++;
	reading->type = inline_image_type(image, runtime, type);
	if (!typed->describe_buffer)
		return;
	typed->describe_buffer(&memory, &type, reading->type->name, &reading->buffer);
	reading->check = rc_namer_stack(
		&image->namer, rc_symbolizer_add_stack(&image->namer.symbolizer,
						       &(__u64){ RC_ADDRESS_OF(key.detail) }, 1));
}

/* By the function that asked for it, which may have been inlined. Null if that says nothing. */
static char *name_block(const struct inline_image *image, uint64_t stack)
{
	const struct rc_runtime_ops *typed = image->hooks->typed;
	struct rc_program program = rc_namer_program(&image->namer);
	struct rc_file_address at =
		rc_program_locate(&program, inline_image_innermost(image, stack) - 1);
	struct rc_source source;
	char *name = NULL;

	if (!typed || !typed->block_type || !at.binary)
		return NULL;

	const struct rc_symbol *symbol = rc_binary_symbol_at(at.binary, at.address);

	rc_lines_at(at.binary->lines, at.address, &source);
	source.frames[0].function = symbol ? symbol->name : NULL;
	for (size_t i = 0; !name && i < source.count; i++)
		name = source.frames[i].function ? typed->block_type(source.frames[i].function)
						 : NULL;
	return name;
}

static void read_record(struct inline_image *image, size_t number, bool last)
{
	const struct hook_reader *reader = image->hooks;
	const volatile struct rc_hook_record *record = &reader->table->records[number];
	struct hook_reading *reading = &reader->readings[number];
	uint64_t sums[RC_HOOK_SUMS];

	/* What is freed comes first, and so is never more than what is made. */
	for (size_t i = 0; i < RC_HOOK_SUMS; i++)
		sums[i] = __atomic_load_n(&record->sums[i], __ATOMIC_ACQUIRE);
	if (!memcmp(sums, reading->sums, sizeof(sums)))
		return;

	/* A record that has a sum has its key. */
	struct rc_hook_key key = record->key;

	if (!reading->type) {
		if (key.stack && !last && !inline_image_has_stack(image, key.stack))
			return;
		reading->stack = inline_image_stack(image, key.stack);
		if (key.type && reader->typed) {
			name_type(image, key, reading);
		} else {
			RC_AUTO_FREE char *name =
				number ? name_block(image, key.stack) : rc_strdup(RC_UNKNOWN_TYPE);

			reading->type = rc_profile_type(image->profile, PLAIN_BLOCK,
							name ?: PLAIN_BLOCK, "");
		}
	}
	reader->analysis->add_sums(image->profile,
				   &(struct rc_named_sums){ reading->type, reading->stack, sums,
							    reading->sums, reading->check,
							    &reading->buffer });
	memcpy(reading->sums, sums, sizeof(sums));
}

void hook_table_collect(struct inline_image *image, bool last)
{
	struct hook_reader *reader = image->hooks;

	if (!reader)
		return;

	uint64_t newest = reader->table->last_record;

	while (reader->reading_count <= newest && reader->reading_count < RC_HOOK_RECORDS)
		RC_PUSH(reader->readings, reader->reading_count, (struct hook_reading){ 0 });
	for (size_t i = 0; i < reader->reading_count; i++)
		read_record(image, i, last);
	image->profile->estimated |= reader->table->estimated != 0;
}

struct live_list {
	struct rc_live_allocation *items;
	size_t count;
};

/* Looks only where blocks have been, as reading a page makes it real. */
static void list_live(const struct hook_reader *reader, size_t level, size_t index,
		      struct live_list *list)
{
	const volatile struct rc_live_bucket *bucket =
		&reader->table->live[RC_LEVEL_START(level) + index];

	for (size_t i = 0; i < RC_LENGTH(bucket->blocks); i++) {
		struct rc_live_block block = bucket->blocks[i];
		size_t record = RC_SAMPLE_RECORD(block.sample);
		uint64_t size = RC_SAMPLE_SIZE(block.sample);

		if (block.key && record < reader->reading_count)
			RC_PUSH(list->items, list->count,
				(struct rc_live_allocation){ ~block.key,
							     size < UINT32_MAX ? size : UINT32_MAX,
							     reader->readings[record].stack });
	}
	for (size_t i = 0; i < 4 && bucket->overflowed && level + 1 < reader->levels; i++)
		list_live(reader, level + 1, 4 * index + i, list);
}

static void warn_of_losses(const struct inline_image *image)
{
	const struct hook_reader *reader = image->hooks;
	pid_t pid = image->namer.image->pid;
	bool stackless = false;

	for (size_t i = 0; i < reader->reading_count; i++)
		stackless |= reader->readings[i].type && reader->readings[i].stack == RC_NO_STACK;
	if (stackless)
		rc_profile_warn_of_gap(image->profile,
				       "there was no room for some stacks of process %d, which are "
				       "counted under " RC_LOST_STACK "; raise --max-stacks",
				       pid);
	if (reader->table->threadless)
		rc_profile_warn_of_gap(image->profile,
				       "process %d had too many threads (there is room for about "
				       "%d): %s calls went uncounted",
				       pid, RC_HOOK_THREADS,
				       rc_grouped(reader->table->threadless).text);
	if (reader->table->untracked)
		rc_profile_warn_of_gap(image->profile,
				       "process %d had too many live blocks: %s count as live even "
				       "if they were freed; raise --every",
				       pid, rc_grouped(reader->table->untracked).text);
}

void hook_table_end(struct inline_image *image)
{
	struct hook_reader *reader = image->hooks;
	struct live_list live = { 0 };

	if (!reader)
		return;
	warn_of_losses(image);
	if (reader->analysis->take_live) {
		for (size_t i = 0; i < RC_LEVEL_START(1); i++)
			list_live(reader, 0, i, &live);
		reader->analysis->take_live(image->profile, image->namer.image->pid, live.items,
					    live.count);
	}
	free(reader->readings);
	free(reader);
	image->hooks = NULL;
}
