#include <string.h>

#include "base/alloc.h"
#include "base/progress.h"
#include "model/graph/analysis.h"
#include "record/graph.h"
#include "record/tasks.h"

static void put_texts(struct rc_chunk_writer *writer, const struct rc_graph *graph)
{
	for (size_t at = 1; at < graph->texts.length; at += strlen(rc_graph_text(graph, at)) + 1) {
		rc_put_record(writer, "HTXT");
		rc_put_text(writer, rc_graph_text(graph, at));
	}
}

static void put_names(struct rc_chunk_writer *writer, const char *tag, const rc_text_id *names,
		      uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		rc_put_record(writer, tag);
		rc_put_u32(writer, names[i]);
	}
}

/* The graph has the texts of warnings only if it was loaded. The others follow its own. */
static void put_warnings(struct rc_chunk_writer *writer, const struct rc_graph *graph)
{
	const struct rc_warnings *warnings = &graph->warnings;
	RC_AUTO_FREE rc_text_id *ids = rc_calloc(warnings->count, sizeof(*ids));
	size_t end = graph->texts.length;

	for (size_t i = 0; i < warnings->count; i++) {
		const char *text = warnings->texts[i];
		size_t at = 0;

		while (at < graph->texts.length && strcmp(rc_graph_text(graph, at), text) != 0)
			at += strlen(rc_graph_text(graph, at)) + 1;
		ids[i] = at < graph->texts.length ? at : end;
		if (at < graph->texts.length)
			continue;
		rc_put_record(writer, "HTXT");
		rc_put_text(writer, text);
		end += strlen(text) + 1;
	}
	put_names(writer, "HWAR", ids, warnings->count);
	for (size_t i = 0; i < warnings->incomplete_count; i++)
		for (size_t j = 0; j < warnings->count; j++)
			if (warnings->texts[j] == warnings->incomplete[i])
				put_names(writer, "HGAP", &ids[j], 1);
}

static void put_kind(struct rc_chunk_writer *writer, const char *tag, uint32_t index, uint8_t kind)
{
	rc_put_record(writer, tag);
	rc_put_u32(writer, index);
	rc_put_u8(writer, kind);
}

static void put_types(struct rc_chunk_writer *writer, const struct rc_graph *graph)
{
	for (uint32_t i = 0; i < graph->type_count; i++) {
		const struct rc_graph_type *type = &graph->types[i];

		rc_put_record(writer, "HTYP");
		rc_put_u32(writer, type->runtime);
		rc_put_u32(writer, type->name);
		rc_put_u32(writer, type->module);
		rc_put_u32(writer, type->function);
		rc_put_u32(writer, type->file);
		rc_put_u32(writer, type->line);
		rc_put_u32(writer, type->superclass);
		rc_put_u32(writer, type->instance_size);
		rc_put_u8(writer, type->kind > RC_OBJECT_OTHER ? RC_OBJECT_OTHER : type->kind);
	}
	/* A reader of format 1.0 refuses a kind that it does not know, but skips a chunk. */
	for (uint32_t i = 0; i < graph->type_count; i++)
		if (graph->types[i].kind > RC_OBJECT_OTHER)
			put_kind(writer, "HTKI", i, graph->types[i].kind);
}

/* Here and below, fields are deltas, so that similar objects compress well and fast. */
static void put_nodes(struct rc_chunk_writer *writer, const struct rc_graph *graph)
{
	for (uint32_t i = 0; i < graph->node_count; i++) {
		const struct rc_node *node = &graph->nodes[i];

		rc_progress_writing("objects", i, graph->node_count);
		rc_put_record(writer, "HOBJ");
		rc_put_u64(writer, node->address - (i ? node[-1].address : 0));
		rc_put_u64(writer, node->size);
		rc_put_u32(writer, node->type);
		rc_put_u32(writer, node->strong);
		rc_put_u32(writer, node->detail);
		rc_put_u8(writer, node->flags);
	}
}

static void put_edges(struct rc_chunk_writer *writer, const struct rc_graph *graph)
{
	struct rc_edge previous = { 0 };

	for (uint32_t i = 0; i < graph->edge_count; previous = graph->edges[i++]) {
		const struct rc_edge *edge = &graph->edges[i];

		if (edge->from != previous.from)
			rc_progress_writing("references", edge->from, graph->node_count);
		rc_put_record(writer, "HREF");
		rc_put_u32(writer, edge->from - previous.from);
		rc_put_u32(writer, edge->to - previous.to);
		rc_put_u32(writer, edge->name);
		rc_put_u32(writer, edge->key - previous.key);
		rc_put_u8(writer, edge->kind);
		rc_put_u8(writer, edge->strength);
		rc_put_u8(writer, edge->guessed);
	}
}

static void put_values(struct rc_chunk_writer *writer, const struct rc_graph *graph)
{
	uint32_t previous = 0;
	struct rc_value value;

	for (uint32_t node = 0; node < graph->node_count; node++) {
		rc_progress_writing("values", node, graph->node_count);
		for (uint32_t cursor = rc_first_value(graph, node);
		     rc_graph_next_value(graph, &cursor, &value); previous = node) {
			rc_put_record(writer, "HVAL");
			rc_put_u32(writer, node - previous);
			rc_put_u32(writer, value.name);
			rc_put_u8(writer, value.kind);
			rc_put_u8(writer, value.array);
			if (value.array) {
				rc_put_u64(writer, value.length);
				rc_put_u32(writer, value.stored);
			}
			rc_put_bytes(writer, value.data, value.stored * rc_value_width(value.kind));
		}
	}
}

static void put_roots(struct rc_chunk_writer *writer, const struct rc_graph *graph)
{
	for (uint32_t i = 0; i < graph->root_count; i++) {
		rc_put_record(writer, "HROO");
		rc_put_u32(writer, graph->roots[i].node);
		rc_put_u32(writer, graph->roots[i].name);
		rc_put_u8(writer, graph->roots[i].kind > RC_ROOT_UNKNOWN ? RC_ROOT_UNKNOWN
									 : graph->roots[i].kind);
	}
	for (uint32_t i = 0; i < graph->root_count; i++)
		if (graph->roots[i].kind > RC_ROOT_UNKNOWN)
			put_kind(writer, "HRKI", i, graph->roots[i].kind);
}

static void put_memory(struct rc_chunk_writer *writer, const struct rc_graph *graph)
{
	if (!graph->allocator)
		return;
	rc_put_record(writer, "HMEM");
	rc_put_u32(writer, graph->allocator);
	for (int i = 0; i < RC_MEMORY_ROWS; i++)
		rc_put_u64(writer, rc_memory_row(&graph->memory, i));
}

static void put_births(struct rc_chunk_writer *writer, const struct rc_births *births)
{
	for (uint32_t i = 0; i < births->frame_count; i++) {
		rc_put_record(writer, "HFRA");
		rc_put_u32(writer, births->frames[i].caller);
		rc_put_u32(writer, births->frames[i].function);
		rc_put_u32(writer, births->frames[i].file);
		rc_put_u32(writer, births->frames[i].line);
		rc_put_u8(writer, births->frames[i].own);
	}
	for (uint32_t node = 0; node < births->node_count; node++) {
		rc_put_record(writer, "HBIR");
		rc_put_u32(writer, births->stacks[node]);
	}
}

static void put_facts(struct rc_chunk_writer *writer, const struct rc_graph *graph)
{
	for (uint32_t i = 0; i < graph->process_count; i++) {
		rc_put_record(writer, "HPRO");
		rc_put_u32(writer, graph->processes[i].pid);
		rc_put_u32(writer, graph->processes[i].name);
		rc_put_u32(writer, graph->processes[i].first_node);
	}
	rc_put_record(writer, "HSUM");
	rc_put_u32(writer, graph->node_count);
	rc_put_u32(writer, graph->edge_count);
	rc_put_real(writer, graph->pause);
	rc_put_u64(writer, graph->resident);
	rc_put_u8(writer, rc_graph_takes_values(graph) ? RC_CONTENTS_ALL : graph->contents);
}

void rc_graph_record(FILE *stream, const struct rc_graph *graph)
{
	struct rc_recording_header header = { RC_CONTENT_HEAP, .seconds = graph->time };
	struct rc_chunk_writer writer;

	rc_chunks_start(&writer, stream, &header);
	put_texts(&writer, graph);
	put_warnings(&writer, graph);
	put_names(&writer, "HDEC", graph->declared, graph->declared_count);
	put_names(&writer, "HDEF", graph->definitions, graph->definition_count);
	put_types(&writer, graph);
	put_nodes(&writer, graph);
	put_edges(&writer, graph);
	put_values(&writer, graph);
	put_roots(&writer, graph);
	put_memory(&writer, graph);
	put_births(&writer, &graph->births);
	rc_tasks_record(&writer, graph);
	put_facts(&writer, graph);
	rc_chunks_finish(&writer);
	rc_chunk_writer_destroy(&writer);
}
