/* Each object with its fields and references, for reading and for grep. */
#include <inttypes.h>
#include <string.h>

#include "output/graph/formats.h"
#include "output/graph/words.h"

#define ELEMENTS_SHOWN 32

static void put(FILE *stream, const char *before, const char *text)
{
	RC_AUTO_FREE char *printable = rc_text_printable(text);

	fputs(before, stream);
	fputs(printable, stream);
}

static void write_head(FILE *stream, const struct rc_heap_analysis *analysis, uint32_t node)
{
	const struct rc_graph *graph = analysis->graph;
	const struct rc_graph_type *type = rc_node_type(graph, node);

	fputs(rc_address_text(graph, node).text, stream);
	put(stream, " ", rc_graph_text(graph, type->name));
	if (type->superclass != RC_NONE)
		put(stream, " : ", rc_graph_text(graph, graph->types[type->superclass].name));
	fprintf(stream, " size=%" PRIu64, (uint64_t)graph->nodes[node].size);
	if (!rc_is_block(graph, node))
		fprintf(stream, " strong=%u", graph->nodes[node].strong);
	fprintf(stream, " retained=%" PRIu64 "%s\n", analysis->dominators.retained[node],
		rc_is_leaked(&analysis->reach, node) ? " leaked" : "");
	if (analysis->reach.flags[node] & RC_IS_ROOT) {
		RC_AUTO_FREE char *root = rc_root_text(&analysis->reach, node);

		put(stream, "  (held by ", root);
		fputs(")\n", stream);
	}
	if (*rc_function_of(graph, node)) {
		put(stream, type->kind == RC_OBJECT_TASK ? "  (resumes in " : "  (runs ",
		    rc_function_of(graph, node));
		fputs(")\n", stream);
	}
}

static void write_value(FILE *stream, const struct rc_graph *graph, const struct rc_value *value)
{
	uint64_t shown = value->stored < ELEMENTS_SHOWN ? value->stored : ELEMENTS_SHOWN;

	put(stream, "  ", value->name ? rc_graph_text(graph, value->name) : "contents");
	if (value->kind == RC_VALUE_TEXT) {
		RC_AUTO_FREE char *preview = rc_preview_text(value, true);

		put(stream, " = \"", preview);
		putc('"', stream);
		shown = value->stored;
	} else {
		fputs(value->array ? " = [" : " = ", stream);
		for (uint64_t i = 0; i < shown; i++)
			fprintf(stream, "%s%s", i ? ", " : "", rc_element_text(value, i).text);
		fputs(value->array ? "]" : "", stream);
	}
	if (shown < value->length)
		fprintf(stream, "... (%" PRIu64 " in all)", value->length);
	putc('\n', stream);
}

static void write_case(FILE *stream, const struct rc_graph *graph, const struct rc_value *value)
{
	RC_AUTO_FREE char *field = NULL;
	const char *text = rc_case_text(graph, value, &field);

	put(stream, "  ", field);
	put(stream, " = ", text);
	putc('\n', stream);
}

/* A key that is a string has its quotes already, but nothing escaped between them. */
static char *edge_name(const struct rc_graph *graph, const struct rc_edge *edge)
{
	const char *key = rc_graph_text(graph, edge->kind == RC_EDGE_VALUE ? edge->key : 0);
	int length = (int)strlen(key);

	if (length < 2 || *key != '"')
		return rc_edge_text(graph, edge, false);

	RC_AUTO_FREE char *inside = rc_format("%.*s", length - 2, key + 1);
	RC_AUTO_FREE char *escaped = rc_text_backslashed(inside);

	return rc_format("[\"%s\"]%s%s", escaped, edge->name ? "." : "",
			 rc_graph_text(graph, edge->name));
}

static void write_edge(FILE *stream, const struct rc_graph *graph, const struct rc_edge *edge)
{
	RC_AUTO_FREE char *name = edge_name(graph, edge);

	put(stream, "  ", name);
	fprintf(stream, " -> %s", rc_address_text(graph, edge->to).text);
	put(stream, " ", rc_node_type_name(graph, edge->to));
	if (edge->strength != RC_EDGE_STRONG)
		fprintf(stream, " (%s)", rc_strength_names[edge->strength]);
	fputs(edge->guessed ? " (guessed)\n" : "\n", stream);
}

void rc_write_heap_text(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	const struct rc_graph *graph = analysis->graph;

	for (uint32_t node = 0; node < graph->node_count; node++) {
		uint32_t cursor = rc_first_value(graph, node);
		struct rc_value value;

		rc_progress_writing("text", node, graph->node_count);
		if (rc_row_of(&analysis->selection, node) == RC_NONE)
			continue;
		write_head(sink->stream, analysis, node);
		while (rc_graph_next_value(graph, &cursor, &value))
			(rc_value_is_case(&value) ? write_case : write_value)(sink->stream, graph,
									      &value);
		for (uint32_t i = graph->nodes[node].first_edge; i < rc_edges_end(graph, node); i++)
			write_edge(sink->stream, graph, &graph->edges[i]);
	}
}
