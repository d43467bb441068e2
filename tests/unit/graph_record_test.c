/* Recordings of heaps: they give back the graph, and no damage gets past the reader. */
#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>

#include "graphs.h"
#include "output/graph/formats.h"
#include "record/graph.h"

#define MUTANTS 1500

static rc_heap_writer *const writers[] = {
	rc_write_heap_table, rc_write_heap_csv, rc_write_heap_json,
	rc_write_heap_text,  rc_write_heap_dot, rc_write_heap_hprof,
};

struct bytes {
	char *start;
	size_t length;
};

static struct bytes all_outputs(const struct rc_graph *graph, const struct rc_heap_query *query)
{
	struct bytes output;
	struct rc_sink sink = { open_memstream(&output.start, &output.length),
				.style.columns = 60 };
	struct rc_heap_analysis analysis;

	rc_heap_analyze(&analysis, graph, query);
	rc_error_free(rc_heap_explain(&analysis));
	for (size_t i = 0; i < RC_LENGTH(writers); i++)
		writers[i](&sink, &analysis);
	rc_heap_analysis_destroy(&analysis);
	fclose(sink.stream);
	return output;
}

static void assert_same_outputs(const struct rc_graph *left, const struct rc_graph *right)
{
	static const struct rc_heap_query query = { .all_objects = true };
	struct bytes first = all_outputs(left, &query);
	struct bytes second = all_outputs(right, &query);

	cr_assert(first.length == second.length &&
		  !memcmp(first.start, second.start, first.length));
	free(first.start);
	free(second.start);
}

static FILE *new_file(void)
{
	return fdopen(memfd_create("heap", 0), "w+");
}

/* Opening a file costs a buffer of 16 MB, which is slow under ASan, so tests share this one. */
static uint8_t buffer[RC_MAX_CHUNK_BYTES];

static bool load(FILE *file, long first_chunk, struct rc_graph *graph)
{
	struct rc_chunk_reader reader = { file, "heap", .minor_version = RC_FORMAT_MINOR,
					  .bytes = buffer };

	rc_graph_init(graph, RC_CONTENTS_ALL);
	fseek(file, first_chunk, SEEK_SET);

	struct rc_error *error = rc_graph_load(&reader, graph);
	bool loaded = !error;

	if (error && !strstr(error->message, "is damaged"))
		cr_assert_fail("%s", error->message);
	rc_error_free(error);
	return loaded;
}

Test(graph_record, a_recording_and_a_copy_give_the_same_outputs)
{
	uint64_t seed = 1;

	for (int round = 0; round < 50; round++) {
		RC_AUTO_FCLOSE FILE *file = new_file();
		struct rc_graph graph;
		struct rc_graph other;

		make_random_graph(&graph, &seed, 30);
		rc_graph_record(file, &graph);
		cr_assert(load(file, RC_HEADER_BYTES, &other));
		assert_same_outputs(&graph, &other);
		rc_graph_destroy(&other);
		rc_graph_init(&other, RC_CONTENTS_ALL);
		rc_graph_absorb(&other, &graph);
		assert_same_outputs(&graph, &other);
		rc_graph_destroy(&other);
		rc_graph_destroy(&graph);
	}
}

Test(graph_record, an_endless_name_is_cut_to_what_a_file_holds)
{
	RC_AUTO_FCLOSE FILE *file = new_file();
	RC_AUTO_FREE char *name = rc_calloc(RC_MAX_CHUNK_BYTES / 4 + 1, 1);
	struct rc_graph graph;

	rc_graph_init(&graph, RC_CONTENTS_ALL);
	rc_graph_declare(&graph, memset(name, 0xff, RC_MAX_CHUNK_BYTES / 4));
	rc_graph_finish(&graph);
	rc_graph_record(file, &graph);
	rc_graph_destroy(&graph);
	cr_assert(load(file, RC_HEADER_BYTES, &graph));
	cr_assert_eq(strlen(rc_graph_text(&graph, *graph.declared)), 1 << 20);
	rc_graph_destroy(&graph);
}

Test(graph_record, every_cut_is_refused)
{
	RC_AUTO_FCLOSE FILE *file = new_file();
	uint64_t seed = 2;
	struct rc_graph graph;

	make_random_graph(&graph, &seed, 5);
	rc_graph_record(file, &graph);
	rc_graph_destroy(&graph);
	fflush(file);
	for (long length = ftell(file) - 1; length >= RC_HEADER_BYTES; length--) {
		cr_assert_eq(ftruncate(fileno(file), length), 0);
		fflush(file);
		cr_assert_not(load(file, RC_HEADER_BYTES, &graph));
		rc_graph_destroy(&graph);
	}
}

static const char *const tags[] = {
	"HTXT", "HTYP", "HOBJ", "HREF", "HVAL", "HROO", "HPRO", "HSUM"
};

static void keep_chunk(struct rc_chunk_reader *reader, void *context)
{
	struct bytes *chunk = context;

	chunk->length = reader->size;
	chunk->start = rc_calloc(reader->size, 1);
	memcpy(chunk->start, rc_get_bytes(reader, chunk->length), chunk->length);
}

static void take_apart(const struct rc_graph *graph, struct bytes *chunks)
{
	RC_AUTO_FCLOSE FILE *file = new_file();
	struct rc_chunk_reader reader = { file, "heap", .minor_version = RC_FORMAT_MINOR,
					  .bytes = buffer };

	rc_graph_record(file, graph);
	for (size_t i = 0; i < RC_LENGTH(tags); i++) {
		fseek(file, RC_HEADER_BYTES, SEEK_SET);
		cr_assert_null(rc_chunks_read(
			&reader, &(struct rc_record_kind){ tags[i], keep_chunk }, 1, &chunks[i]));
	}
}

/* The checksums are right, so only the checks of each field stand in the way. */
static void write_mutant(FILE *file, const struct bytes *chunks, uint64_t *seed)
{
	size_t victim = below(seed, RC_LENGTH(tags));
	struct rc_chunk_writer writer = { file, .bytes = buffer };

	for (size_t i = 0; i < RC_LENGTH(tags); i++) {
		if (!chunks[i].length || !below(seed, 100))
			continue;
		rc_put_record(&writer, tags[i]);
		rc_put_bytes(&writer, chunks[i].start, chunks[i].length);
		for (uint32_t changes = i == victim ? 1 + below(seed, 2) : 0; changes; changes--) {
			uint8_t *byte = &writer.bytes[below(seed, writer.size)];

			*byte = below(seed, 2) ? *byte + below(seed, 5) - 2 : below(seed, 256);
		}
	}
	rc_chunks_finish(&writer);
}

Test(graph_record, a_mutant_is_refused_or_answered)
{
	struct bytes chunks[RC_LENGTH(tags)] = { 0 };
	struct rc_graph graph;
	uint64_t seed = 3;
	int answered = 0;

	for (int round = 0; round < MUTANTS; round++) {
		RC_AUTO_FCLOSE FILE *file = new_file();
		struct rc_heap_query query = { .leaks = round & 1,
					       .all_objects = round & 2,
					       .why = round & 4 ? "*" : NULL };

		if (round % 250 == 0) {
			make_random_graph(&graph, &seed, 16);
			take_apart(&graph, chunks);
			rc_graph_destroy(&graph);
		}
		write_mutant(file, chunks, &seed);
		if (load(file, 0, &graph)) {
			free(all_outputs(&graph, &query).start);
			answered++;
		}
		rc_graph_destroy(&graph);
		for (size_t i = 0; round % 250 == 249 && i < RC_LENGTH(tags); i++) {
			free(chunks[i].start);
			chunks[i] = (struct bytes){ 0 };
		}
	}
	cr_assert(answered > MUTANTS / 10 && answered < MUTANTS * 9 / 10, "%d", answered);
}
