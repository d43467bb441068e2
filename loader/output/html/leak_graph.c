#include "output/html/leak_graph.h"

#include "base/alloc.h"
#include "model/graph/births.h"
#include "output/graph/json_parts.h"
#include "output/graph/words.h"

/* The ring is always drawn whole. The other links, and then what is held, fill up to these. */
#define MOST_NODES (RC_PATH_STEPS + 1)
#define NODES_WITH_LINKS 14
#define NODES_WITH_CONTENTS 10
#define MOST_LINKS 32
#define HELD_BY_EACH 2

struct drawing {
	const struct rc_heap_analysis *analysis;
	uint32_t nodes[MOST_NODES];
	size_t count;
	json_object *node_list;
	json_object *edge_list;
};

static size_t add_node(struct drawing *drawing, uint32_t node, bool in_cycle)
{
	const struct rc_graph *graph = drawing->analysis->graph;
	json_object *object = rc_json_object();

	heap_json_identify(object, graph, node);
	rc_json_count(object, "size", graph->nodes[node].size);
	rc_json_count(object, "retained", drawing->analysis->dominators.retained[node]);
	rc_json_flag(object, "leaked", in_cycle);
	json_object_array_add(drawing->node_list, object);
	drawing->nodes[drawing->count] = node;
	return drawing->count++;
}

static json_object *add_edge(struct drawing *drawing, size_t from, size_t to,
			     const struct rc_edge *edge)
{
	RC_AUTO_FREE char *name = rc_edge_text(drawing->analysis->graph, edge, true);
	json_object *object = rc_json_object();

	rc_json_count(object, "from", from);
	rc_json_count(object, "to", to);
	rc_json_text(object, "name", name);
	rc_json_flag(object, "guessed", edge->guessed);
	json_object_array_add(drawing->edge_list, object);
	return object;
}

/* The first of the node's type that is drawn, or else `count`. */
static size_t find_like(const struct drawing *drawing, uint32_t node)
{
	const struct rc_census *census = &drawing->analysis->census;
	size_t at = 0;

	while (at < drawing->count &&
	       rc_row_of(census, drawing->nodes[at]) != rc_row_of(census, node))
		at++;
	return at;
}

static void add_ring(struct drawing *drawing, const struct rc_path *ring)
{
	for (size_t i = 0; i < ring->step_count; i++) {
		const struct rc_step *step = &ring->steps[i];
		size_t to =
			i + 1 < ring->step_count ? add_node(drawing, step[1].edge->from, true) : 0;

		rc_json_count(add_edge(drawing, i, to, step->edge), "skipped",
			      step->times - 1 + step->skipped);
	}
}

/* Links join types. Each is drawn once a node of the type that it leaves is. */
static void add_links(struct drawing *drawing, const struct rc_leak *leak)
{
	uint32_t end = leak->link_count < MOST_LINKS ? leak->link_count : MOST_LINKS;

	for (size_t from = 0; from < drawing->count; from++)
		for (uint32_t i = leak->ring_link_count; i < end; i++) {
			const struct rc_edge *link = leak->links[i];
			size_t to = find_like(drawing, link->to);

			if (find_like(drawing, link->from) != from ||
			    (to == drawing->count && to >= NODES_WITH_LINKS))
				continue;
			if (to == drawing->count)
				add_node(drawing, link->to, true);
			add_edge(drawing, from, to, link);
		}
}

/* To the biggest leaked node that this one holds, outside the cycle and of a type not yet drawn. */
static const struct rc_edge *biggest_held(const struct drawing *drawing, uint32_t node)
{
	const struct rc_heap_analysis *analysis = drawing->analysis;
	const struct rc_graph *graph = analysis->graph;
	const uint64_t *retained = analysis->dominators.retained;
	const struct rc_edge *best = NULL;

	for (uint32_t i = graph->nodes[node].first_edge; i < rc_edges_end(graph, node); i++) {
		const struct rc_edge *edge = &graph->edges[i];

		if (rc_edge_holds(&analysis->reach, edge) &&
		    rc_is_leaked(&analysis->reach, edge->to) &&
		    !(analysis->reach.flags[edge->to] & RC_IN_CYCLE) &&
		    (!best || retained[edge->to] > retained[best->to]) &&
		    find_like(drawing, edge->to) == drawing->count)
			best = edge;
	}
	return best;
}

static void add_contents(struct drawing *drawing)
{
	for (size_t from = 0; from < drawing->count; from++)
		for (int i = 0; i < HELD_BY_EACH && drawing->count < NODES_WITH_CONTENTS; i++) {
			const struct rc_edge *edge = biggest_held(drawing, drawing->nodes[from]);

			if (edge)
				add_edge(drawing, from, add_node(drawing, edge->to, false), edge);
		}
}

static struct drawing start_drawing(json_object *row, const struct rc_heap_analysis *analysis,
				    uint32_t node)
{
	struct drawing drawing = { analysis, .node_list = rc_json_array(),
				   .edge_list = rc_json_array() };
	struct rc_birthplace birthplace = rc_birthplace_of(analysis->graph, node);
	json_object *graph = rc_json_object();

	json_object_object_add(graph, "nodes", drawing.node_list);
	json_object_object_add(graph, "edges", drawing.edge_list);
	json_object_object_add(row, "graph", graph);
	add_node(&drawing, node, true);
	if (birthplace.function) {
		json_object *place = rc_json_object();

		rc_json_text(place, "function",
			     rc_graph_text(analysis->graph, birthplace.function));
		rc_json_text(place, "file", rc_graph_text(analysis->graph, birthplace.file));
		rc_json_count(place, "line", birthplace.line);
		json_object_object_add(row, "place", place);
	}
	return drawing;
}

void html_draw_cycle(json_object *row, const struct rc_heap_analysis *analysis,
		     const struct rc_leak *leak)
{
	struct drawing drawing = start_drawing(row, analysis, leak->ring.start);

	add_ring(&drawing, &leak->ring);
	add_links(&drawing, leak);
	add_contents(&drawing);
}

void html_draw_lost(json_object *row, const struct rc_heap_analysis *analysis,
		    const struct rc_lost *lost)
{
	struct drawing drawing = start_drawing(row, analysis, lost->example);

	add_contents(&drawing);
}
