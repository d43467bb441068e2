/* pprof's profile.proto, gzipped. Fields may come in any order, so each is written at first use. */
#include <string.h>
#include <zlib.h>

#include "base/text.h"
#include "output/call_tree.h"
#include "output/format.h"
#include "output/protobuf.h"

#define BATCH_BYTES 65536
#define GZIP_WINDOW (MAX_WBITS + 16)
#define MEMORY_LEVEL 8
#define MAIN_MAPPING 1

enum field {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,
	VALUE_TYPE = 1,
	VALUE_UNIT = 2,
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	MAPPING_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_HAS_FUNCTIONS = 7, /* then files, lines and inlined frames */
	MAPPING_HAS_INLINED = 10,
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4,
};

/* A branch on the way to the current one. */
struct step {
	const struct rc_label *label;
	uint32_t frames;    /* in its location: itself, and those that it is inlined into */
	uint32_t *location; /* 0 until it is written */
};

struct writer {
	const struct rc_view *view;
	FILE *stream;
	z_stream gzip;
	struct rc_call_tree tree;
	struct rc_buffer profile;
	struct rc_buffer record;
	struct rc_buffer list;
	struct rc_buffer entry; /* a function or a mapping */
	/* What has been written. But for a string, its id is its number plus one. */
	struct rc_pool strings;
	struct rc_index functions;
	struct rc_index mappings;
	uint32_t location_count;
	uint32_t *place_locations;
	uint32_t *label_locations;
	struct step *path; /* starts at 1 */
};

static void compress_batch(struct writer *writer, int flush)
{
	uint8_t output[BATCH_BYTES];

	writer->gzip.next_in = (Bytef *)writer->profile.bytes;
	writer->gzip.avail_in = writer->profile.length;
	do {
		writer->gzip.next_out = output;
		writer->gzip.avail_out = sizeof(output);
		deflate(&writer->gzip, flush);
		fwrite(output, 1, sizeof(output) - writer->gzip.avail_out, writer->stream);
	} while (!writer->gzip.avail_out);
	writer->profile.length = 0;
}

/* Printable, since pprof passes it on to a terminal. */
static uint64_t string(struct writer *writer, const char *raw)
{
	RC_AUTO_FREE char *text = rc_text_printable(raw);
	uint32_t known = writer->strings.count;
	uint32_t number = rc_pool_number(&writer->strings, text, strlen(text));

	if (number == known)
		rc_message_bytes(&writer->profile, PROFILE_STRING, text, strlen(text));
	return number;
}

/* It says that it has all its names, or pprof would look for them in a file of that path. */
static uint64_t mapping(struct writer *writer, const char *binary)
{
	uint64_t file = string(writer, binary);
	bool added;
	uint64_t id = rc_index_add(&writer->mappings, &file, &added) + 1;

	if (!added)
		return id;
	rc_message_number(&writer->entry, MAPPING_ID, id);
	rc_message_number(&writer->entry, MAPPING_FILE, file);
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED; field++)
		rc_message_number(&writer->entry, field, true);
	rc_message_nest(&writer->profile, PROFILE_MAPPING, &writer->entry);
	return id;
}

/* With no system name, or pprof would take it for C++ and cut out what is in brackets. */
static uint64_t function(struct writer *writer, const struct rc_label *label)
{
	uint64_t name = string(writer, label->text);
	uint64_t file = label->frame ? string(writer, label->frame->file) : 0;
	bool added;
	uint64_t id =
		rc_index_add(&writer->functions, &(uint64_t){ name << 32 | file }, &added) + 1;

	if (!added)
		return id;
	rc_message_number(&writer->entry, FUNCTION_ID, id);
	rc_message_number(&writer->entry, FUNCTION_NAME, name);
	rc_message_number(&writer->entry, FUNCTION_FILE, file);
	rc_message_nest(&writer->profile, PROFILE_FUNCTION, &writer->entry);
	return id;
}

static void write_location(struct writer *writer, const struct step *step)
{
	const struct rc_frame *frame = step->label->frame;

	*step->location = ++writer->location_count;
	rc_message_number(&writer->record, LOCATION_ID, *step->location);
	rc_message_number(&writer->record, LOCATION_MAPPING,
			  frame && *frame->binary ? mapping(writer, frame->binary) : MAIN_MAPPING);
	for (const struct step *outer = step; step - outer < step->frames; outer--) {
		const struct rc_label *label = outer->label;

		rc_message_number(&writer->list, LINE_FUNCTION, function(writer, label));
		rc_message_number(&writer->list, LINE_NUMBER,
				  label->frame ? label->frame->line : 0);
		rc_message_nest(&writer->record, LOCATION_LINE, &writer->list);
	}
	rc_message_nest(&writer->profile, PROFILE_LOCATION, &writer->record);
}

static void write_sample(struct writer *writer, uint32_t last, const struct rc_counts *counts)
{
	const struct step *path = writer->path;

	for (uint32_t at = last; at; at -= path[at].frames)
		if (!*path[at].location)
			write_location(writer, &path[at]);
	for (uint32_t at = last; at; at -= path[at].frames)
		rc_buffer_put_varint(&writer->list, *path[at].location);
	rc_message_nest(&writer->record, SAMPLE_LOCATIONS, &writer->list);
	for (size_t slot = 0; slot < writer->view->measures->count; slot++)
		rc_buffer_put_varint(&writer->list, counts->events[slot]);
	if (!writer->view->measures->pprof_names[0])
		rc_buffer_put_varint(&writer->list,
				     rc_measures_total(writer->view->measures, counts));
	rc_message_nest(&writer->record, SAMPLE_VALUES, &writer->list);
	rc_message_nest(&writer->profile, PROFILE_SAMPLE, &writer->record);
	if (writer->profile.length >= BATCH_BYTES)
		compress_batch(writer, Z_NO_FLUSH);
}

static void write_branch(void *context, const struct rc_branch *branch)
{
	struct writer *writer = context;
	const struct rc_stacks *stacks = &writer->view->profile->stacks;
	const struct rc_stack_row *leaf = rc_branch_leaf(&writer->tree, branch);
	const struct rc_label *label = &writer->tree.labels[branch->label];
	/* The label is in the cache and the stack is not, so ask the label first. */
	uint32_t place = label->frame && label->frame->flags & RC_FRAME_INLINED
				 ? rc_stack_at(stacks, branch->item)->place
				 : 0;
	struct step *step = &writer->path[branch->depth + 1];

	if (place && rc_place_at(stacks, place)->caller)
		*step = (struct step){ label, step[-1].frames + 1,
				       &writer->place_locations[place] };
	else
		*step = (struct step){ label, 1, &writer->label_locations[branch->label] };
	if (leaf)
		write_sample(writer, branch->depth + 1, &leaf->counts);
}

static void write_samples(struct writer *writer)
{
	const struct rc_call_tree *tree = &writer->tree;

	writer->path = rc_calloc(tree->levels + 1, sizeof(*writer->path));
	writer->place_locations =
		rc_calloc(writer->view->profile->stacks.places.count, sizeof(uint32_t));
	writer->label_locations = rc_calloc(tree->label_count, sizeof(uint32_t));
	rc_call_tree_walk(tree, write_branch, writer);
	free(writer->path);
	free(writer->place_locations);
	free(writer->label_locations);
}

static void write_head(struct writer *writer)
{
	const struct rc_profile *profile = writer->view->profile;
	enum rc_sort sort = writer->view->options->sort;
	const struct rc_measures *measures = writer->view->measures;
	struct rc_measure total = { "total", .unit = measures->items->unit, .in_total = true };
	uint64_t shown = 0;
	struct rc_buffer *head = &writer->profile;

	string(writer, ""); /* must be the first */
	mapping(writer, profile->process_count ? profile->processes[0].name : "");
	for (size_t i = 0; i < measures->count + !measures->pprof_names[0]; i++) {
		const struct rc_measure *measure =
			i < measures->count ? &measures->items[i] : &total;
		uint64_t name = string(writer, measures->pprof_names[0] ? measures->pprof_names[i]
									: measure->name);

		if (sort < RC_SORT_TOTAL ? i == sort : measure->in_total)
			shown = name;
		rc_message_number(&writer->record, VALUE_TYPE, name);
		rc_message_number(&writer->record, VALUE_UNIT, string(writer, measure->unit));
		rc_message_nest(head, PROFILE_SAMPLE_TYPE, &writer->record);
	}
	/* Stores of profiles name a series after this, and know memory by these words. */
	if (measures->pprof_names[0]) {
		rc_message_number(&writer->record, VALUE_TYPE, string(writer, "space"));
		rc_message_number(&writer->record, VALUE_UNIT, string(writer, "bytes"));
		rc_message_nest(head, PROFILE_PERIOD_TYPE, &writer->record);
	}
	rc_message_number(head, PROFILE_DEFAULT_SAMPLE_TYPE, shown);
	rc_message_number(head, PROFILE_TIME,
			  ((uint64_t)profile->started.tv_sec * 1000000 + profile->started.tv_usec) *
				  1000);
	rc_message_number(head, PROFILE_DURATION, (uint64_t)(profile->duration * 1e6) * 1000);
	for (size_t i = 0; i < profile->warnings.count; i++) {
		RC_AUTO_FREE char *comment = rc_format("Warning: %s", profile->warnings.texts[i]);

		rc_message_number(head, PROFILE_COMMENT, string(writer, comment));
	}

	RC_AUTO_FREE char *margin = rc_view_describe_margin(writer->view);

	if (margin)
		rc_message_number(head, PROFILE_COMMENT, string(writer, margin));
}

void rc_write_pprof(const struct rc_sink *sink, const struct rc_view *view)
{
	struct writer writer = { .view = view, .stream = sink->stream };

	writer.functions = writer.mappings = RC_SET_OF(uint64_t);
	/* With these arguments it can fail only for want of memory. */
	if (deflateInit2(&writer.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		rc_allocated(NULL);
	rc_call_tree_build(&writer.tree, view, RC_KEEP_FRAMES);
	write_head(&writer);
	write_samples(&writer);
	compress_batch(&writer, Z_FINISH);

	deflateEnd(&writer.gzip);
	rc_call_tree_destroy(&writer.tree);
	rc_pool_destroy(&writer.strings);
	rc_index_clear(&writer.functions);
	rc_index_clear(&writer.mappings);
	free(writer.profile.bytes);
	free(writer.record.bytes);
	free(writer.list.bytes);
	free(writer.entry.bytes);
}
