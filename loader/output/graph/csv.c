/* The census, and the difference of two, as in RFC 4180. */
#include <inttypes.h>

#include "output/fields.h"
#include "output/graph/formats.h"
#include "output/graph/words.h"
#include "output/tasks/formats.h"

static void start_row(FILE *stream, const char *scope, const char *runtime, const char *name)
{
	fprintf(stream, "%s,", scope);
	rc_csv_field(stream, runtime);
	putc(',', stream);
	rc_csv_field(stream, name);
}

static void write_rows(FILE *stream, const struct rc_graph *graph, const char *scope,
		       const struct rc_census_row *rows, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct rc_census_row *row = &rows[i];

		start_row(stream, scope, rc_graph_text(graph, row->type->runtime), row->name);
		fprintf(stream, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\r\n", row->count,
			row->bytes, row->retained, row->leaked);
	}
}

static void write_census(FILE *stream, const struct rc_heap_analysis *analysis)
{
	fputs("scope,runtime,type,count,bytes,retained,leaked\r\n", stream);
	write_rows(stream, analysis->graph, analysis->query->by_module ? "module" : "type",
		   analysis->rows, analysis->row_count);
	write_rows(stream, analysis->graph, "block", analysis->block_rows,
		   analysis->block_row_count);
}

static void write_leaks(FILE *stream, const struct rc_heap_analysis *analysis)
{
	const struct rc_graph *graph = analysis->graph;

	fputs("scope,runtime,cycle,certainty,count,objects,bytes\r\n", stream);
	for (uint32_t i = 0; i < analysis->leaks.count; i++) {
		const struct rc_leak *leak = &analysis->leaks.items[i];
		RC_AUTO_FREE char *ring = rc_ring_text(graph, &leak->ring);

		start_row(stream, leak->suppressed ? "suppressed" : "leak",
			  rc_graph_text(graph, rc_node_type(graph, leak->ring.start)->runtime),
			  ring);
		fprintf(stream, ",%s,%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\r\n",
			leak->certain ? "certain" : "probable", leak->count, leak->contents.objects,
			leak->contents.bytes);
	}
	for (uint32_t i = 0; i < analysis->leaks.lost_count; i++) {
		const struct rc_lost *lost = &analysis->leaks.lost[i];

		start_row(stream, lost->suppressed ? "suppressed_lost" : "lost",
			  rc_graph_text(graph, lost->row->type->runtime), lost->row->name);
		fprintf(stream, ",,%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\r\n", lost->count,
			lost->contents.objects, lost->contents.bytes);
	}
}

void rc_write_heap_csv(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	if (analysis->query->tasks)
		return rc_write_tasks_csv(sink, analysis);
	(analysis->query->leaks ? write_leaks : write_census)(sink->stream, analysis);
}

static void write_changes(FILE *stream, const struct rc_heap_analysis *after, const char *scope,
			  const struct rc_type_growth *types, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct rc_type_growth *type = &types[i];

		start_row(stream, scope, type->runtime, type->name);
		fprintf(stream, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",",
			type->before.count, type->after.count, type->before.bytes,
			type->after.bytes);
		if (type->route_count) {
			struct rc_path path =
				rc_path_to(&after->census, &after->reach, type->routes->nearest);
			RC_AUTO_FREE char *text = rc_path_text(&after->reach, &path);

			rc_csv_field(stream, text);
		}
		fputs("\r\n", stream);
	}
}

void rc_write_growth_csv(const struct rc_sink *sink, const struct rc_growth *growth)
{
	FILE *stream = sink->stream;

	fputs("scope,runtime,type,count_before,count_after,bytes_before,bytes_after,held_by\r\n",
	      stream);
	write_changes(stream, growth->after, "type", growth->types, growth->type_count);
	write_changes(stream, growth->after, "block", growth->blocks, growth->block_count);
	write_changes(stream, growth->after, "lost", growth->lost, growth->lost_count);
}
