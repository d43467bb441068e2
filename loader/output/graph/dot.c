/* A drawing for Graphviz: all objects, or by default the few that explain the report. */
#include "output/graph/formats.h"
#include "output/graph/words.h"

#define MAX_NODES 40
#define LEAKS_DRAWN 5
#define HOLDERS_DRAWN 5
#define ROUTES_DRAWN 5
#define CONTENT_DEPTH 4
#define LEAKED_FILL "#fbdcd7"
#define LABEL_COLUMNS 48
/* From one object of a small drawing, beside those on paths. */
#define EDGES_DRAWN 16

struct drawing {
	FILE *stream;
	const struct rc_heap_analysis *analysis;
	bool *chosen;
	size_t count;
};

static void put_line(FILE *stream, const char *text)
{
	RC_AUTO_FREE char *printable = rc_text_printable(text);
	RC_AUTO_FREE char *line = rc_text_shorten(printable, LABEL_COLUMNS, "...");
	RC_AUTO_FREE char *escaped = rc_text_backslashed(line);

	/* Graphviz reads HTML entities even in plain labels. */
	for (const char *at = escaped; *at; at++) {
		if (*at == '&')
			fputs("&amp;", stream);
		else
			putc(*at, stream);
	}
}

static void choose(struct drawing *drawing, uint32_t node)
{
	drawing->count += !drawing->chosen[node];
	drawing->chosen[node] = true;
}

/* Where a path skips objects, a dotted line stands for them. */
static void choose_path(struct drawing *drawing, const struct rc_path *path)
{
	choose(drawing, path->end);
	for (size_t i = 0; i < path->step_count; i++) {
		const struct rc_step *step = &path->steps[i];
		uint32_t next = i + 1 < path->step_count ? step[1].edge->from : path->end;
		uint32_t hidden = step->times - 1 + step->skipped;

		choose(drawing, step->edge->from);
		choose(drawing, step->edge->to);
		if (hidden)
			fprintf(drawing->stream, "n%u -> n%u [style=dotted, label=\"%s more\"];\n",
				step->edge->to, next, rc_grouped(hidden).text);
	}
}

static void put_note(const struct drawing *drawing, uint32_t node, uint64_t count, uint64_t bytes)
{
	fprintf(drawing->stream,
		"note%u [shape=plaintext, style=\"\", label=\"%s like this\\n%s\"];\n"
		"note%u -> n%u [arrowhead=none, color=gray];\n",
		node, rc_grouped(count).text, rc_bytes_text(bytes).text, node, node);
}

/* Of the blocks, or the objects, that only this node holds. RC_NONE if there is none. */
static uint32_t biggest_held(const struct rc_heap_analysis *analysis, uint32_t node, bool block)
{
	const struct rc_graph *graph = analysis->graph;
	const uint64_t *retained = analysis->dominators.retained;
	uint32_t best = RC_NONE;

	for (uint32_t i = graph->nodes[node].first_edge; i < rc_edges_end(graph, node); i++) {
		uint32_t to = graph->edges[i].to;

		if (analysis->dominators.parent[to] == node && rc_is_block(graph, to) == block &&
		    (best == RC_NONE || retained[to] > retained[best]))
			best = to;
	}
	return best;
}

/*
 * As an example of its contents: the biggest object that it holds, and so on up to an instance; and
 * any block that is most of one of them.
 */
static void choose_contents(struct drawing *drawing, uint32_t node)
{
	const struct rc_heap_analysis *analysis = drawing->analysis;
	const uint64_t *retained = analysis->dominators.retained;

	for (int depth = 0; depth < CONTENT_DEPTH && node != RC_NONE; depth++) {
		uint32_t block = biggest_held(analysis, node, true);
		bool last = depth && rc_is_instance(analysis->graph, node);

		if (block != RC_NONE && retained[block] > retained[node] / 2)
			choose(drawing, block);
		node = last ? RC_NONE : biggest_held(analysis, node, false);
		if (node != RC_NONE)
			choose(drawing, node);
	}
}

static void choose_routes(struct drawing *drawing)
{
	const struct rc_heap_analysis *analysis = drawing->analysis;

	for (uint32_t i = 0;
	     i < analysis->why.count && i < ROUTES_DRAWN && drawing->count < MAX_NODES; i++) {
		const struct rc_route *route = &analysis->why.items[i];
		struct rc_path path =
			rc_path_to(&analysis->census, &analysis->reach, route->nearest);

		choose_path(drawing, &path);
		if (route->count > 1)
			put_note(drawing, route->nearest, route->count, route->bytes);
	}
}

static void choose_leaks(struct drawing *drawing)
{
	const struct rc_leaks *leaks = &drawing->analysis->leaks;
	size_t drawn = 0;

	for (uint32_t i = 0; i < leaks->count && drawn < LEAKS_DRAWN && drawing->count < MAX_NODES;
	     i++) {
		const struct rc_leak *leak = &leaks->items[i];

		if (leak->suppressed)
			continue;
		drawn++;
		choose_path(drawing, &leak->ring);
		if (leak->count > 1)
			put_note(drawing, leak->ring.start, leak->count, leak->contents.bytes);
	}
}

static void choose_lost(struct drawing *drawing)
{
	const struct rc_leaks *leaks = &drawing->analysis->leaks;
	size_t drawn = 0;

	for (uint32_t i = 0;
	     i < leaks->lost_count && drawn < LEAKS_DRAWN && drawing->count < MAX_NODES; i++) {
		const struct rc_lost *lost = &leaks->lost[i];

		/* System libraries lose a few small blocks. */
		if (lost->suppressed ||
		    (rc_row_is_block(lost->row) &&
		     lost->contents.bytes < drawing->analysis->bytes / RC_SMALLEST_PART))
			continue;
		drawn++;
		choose(drawing, lost->example);
		choose_contents(drawing, lost->example);
		put_note(drawing, lost->example, lost->count, lost->contents.bytes);
	}
}

static void choose_holders(struct drawing *drawing)
{
	const struct rc_heap_analysis *analysis = drawing->analysis;

	for (uint32_t i = 0;
	     i < analysis->holders.count && i < HOLDERS_DRAWN && drawing->count < MAX_NODES; i++) {
		const struct rc_holder *holder = &analysis->holders.items[i];

		if (i && holder->contents.bytes < analysis->bytes / RC_SMALLEST_PART)
			break;
		choose_path(drawing, &holder->path);
		choose_contents(drawing, holder->path.end);
		if (holder->count > 1)
			put_note(drawing, holder->path.end, holder->count, holder->contents.bytes);
	}
}

static void choose_nodes(struct drawing *drawing)
{
	const struct rc_heap_analysis *analysis = drawing->analysis;
	const struct rc_heap_query *query = analysis->query;

	if (query->all_objects) {
		for (uint32_t node = 0; node < analysis->graph->node_count; node++)
			drawing->chosen[node] = rc_row_of(&analysis->selection, node) != RC_NONE;
	} else if (query->why) {
		choose_routes(drawing);
	} else {
		choose_leaks(drawing);
		choose_lost(drawing);
		if (!query->leaks || !drawing->count)
			choose_holders(drawing);
	}
}

static void draw_node(const struct drawing *drawing, uint32_t node)
{
	const struct rc_heap_analysis *analysis = drawing->analysis;
	const struct rc_graph *graph = analysis->graph;
	FILE *stream = drawing->stream;
	const char *fill = rc_is_instance(graph, node) ? "#dbe9f6" : "#f2f2f2";
	const char *name = rc_node_type_name(graph, node);
	RC_AUTO_FREE char *familiar = rc_familiar_name(rc_node_type(graph, node), name);

	fprintf(stream, "n%u [fillcolor=\"%s\", label=\"", node,
		rc_is_leaked(&analysis->reach, node) ? LEAKED_FILL : fill);
	put_line(stream, rc_is_instance(graph, node) ? name : familiar);
	if (*rc_function_of(graph, node)) {
		fputs("\\n", stream);
		put_line(stream, rc_function_of(graph, node));
	}
	fprintf(stream, "\\n%s\\n%s, retains %s\"];\n", rc_address_text(graph, node).text,
		rc_bytes_text(graph->nodes[node].size).text,
		rc_bytes_text(analysis->dominators.retained[node]).text);
	if (!(analysis->reach.flags[node] & (RC_IS_ROOT | RC_IS_LOST)) ||
	    rc_node_type(graph, node)->kind == RC_OBJECT_TASK)
		return;

	RC_AUTO_FREE char *root = rc_root_text(&analysis->reach, node);

	fprintf(stream, "root%u [style=filled, fillcolor=\"%s\", label=\"", node,
		rc_is_leaked(&analysis->reach, node) ? LEAKED_FILL : "#dff0d8");
	put_line(stream, root);
	fprintf(stream, "\"];\nroot%u -> n%u;\n", node, node);
}

static void draw_edges(const struct drawing *drawing, uint32_t node)
{
	const struct rc_graph *graph = drawing->analysis->graph;
	size_t most = drawing->analysis->query->all_objects ? SIZE_MAX : EDGES_DRAWN;
	size_t drawn = 0;

	for (uint32_t i = graph->nodes[node].first_edge; i < rc_edges_end(graph, node); i++) {
		const struct rc_edge *edge = &graph->edges[i];

		if (!drawing->chosen[edge->to] ||
		    (drawn++ >= most && rc_edge_to(&drawing->analysis->reach, edge->to) != edge))
			continue;

		RC_AUTO_FREE char *name = rc_edge_text(graph, edge, false);

		fprintf(drawing->stream, "n%u -> n%u [label=\"", node, edge->to);
		put_line(drawing->stream, name);
		if (edge->strength != RC_EDGE_STRONG)
			fprintf(drawing->stream, " (%s)\", style=dashed];\n",
				rc_strength_names[edge->strength]);
		else
			fputs(edge->guessed ? " (guessed)\", color=gray40];\n" : "\"];\n",
			      drawing->stream);
	}
}

void rc_write_heap_dot(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	RC_AUTO_FREE bool *chosen = rc_calloc(analysis->graph->node_count, sizeof(*chosen));
	struct drawing drawing = { sink->stream, analysis, chosen, 0 };

	fputs("digraph heap {\n"
	      "rankdir=LR;\n"
	      "node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];\n"
	      "edge [fontname=Helvetica, fontsize=10];\n",
	      sink->stream);
	choose_nodes(&drawing);
	for (uint32_t node = 0; node < analysis->graph->node_count; node++) {
		rc_progress_writing("DOT", node, analysis->graph->node_count);
		if (!chosen[node])
			continue;
		draw_node(&drawing, node);
		draw_edges(&drawing, node);
	}
	fputs("}\n", sink->stream);
}
