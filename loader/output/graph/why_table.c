/* Why objects are alive, for people. */
#include "output/graph/sections.h"

#define ROUTES_SHOWN 10

static void write_object(const struct rc_sink *sink, const struct rc_graph *graph, uint32_t node,
			 const char *label)
{
	const char *function = rc_function_of(graph, node);

	heap_item(sink, RC_PLAIN, "    ", "%s %s%s%s%s", rc_address_text(graph, node).text,
		  rc_node_type_name(graph, node), *function ? " of " : "", function, label);
}

static void write_edge(const struct rc_sink *sink, const struct rc_graph *graph,
		       const struct rc_step *step)
{
	const struct rc_edge *edge = step->edge;
	RC_AUTO_FREE char *name = rc_edge_text(graph, edge, false);
	RC_AUTO_FREE char *label = rc_format(": %s%s", name, edge->guessed ? " (guessed)" : "");

	if (edge->strength != RC_EDGE_STRONG)
		rc_append(&label, " (%s)", rc_strength_names[edge->strength]);
	if (step->times > 1)
		rc_append(&label, " (%s times)", rc_grouped(step->times).text);
	write_object(sink, graph, edge->from, label);
	if (step->skipped)
		heap_item(sink, RC_FAINT, "    ", "(%s more)", rc_grouped(step->skipped).text);
}

/* A path from an unknown root says little, so find a known one too, in a pass over the edges. */
static void write_known_holder(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
			       uint32_t node)
{
	const struct rc_reach *reach = &analysis->reach;
	const struct rc_edge *end = analysis->graph->edges + analysis->graph->edge_count;
	const struct rc_edge *edge = analysis->graph->edges;

	if (rc_is_leaked(reach, node) || rc_root_label(reach, node).kind != RC_ROOT_UNKNOWN)
		return;
	while (edge < end &&
	       (edge->to != node || edge->from == node || !rc_edge_holds(reach, edge)))
		edge++;
	if (edge == end)
		return;

	struct rc_path path = rc_path_to(&analysis->census, reach, edge->from);
	RC_AUTO_FREE char *text = rc_path_text(reach, &path);

	heap_item(sink, RC_FAINT, "    ", "%s is also held by %s",
		  rc_address_text(analysis->graph, node).text, text);
}

static void write_route(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
			const struct rc_route *route)
{
	struct rc_path path = rc_path_to(&analysis->census, &analysis->reach, route->nearest);
	RC_AUTO_FREE char *text = rc_path_text(&analysis->reach, &path);

	putc('\n', sink->stream);
	rc_draw_text(sink, RC_STRONG, "%s x %s (%s)", rc_grouped(route->count).text, text,
		     rc_bytes_text(route->bytes).text);
	for (size_t i = 0; i < path.step_count; i++)
		write_edge(sink, analysis->graph, &path.steps[i]);
	write_object(sink, analysis->graph, path.end, "");
	if (route < analysis->why.items + ROUTES_SHOWN)
		write_known_holder(sink, analysis, path.start);
}

static void write_referrers(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	const struct rc_graph *graph = analysis->graph;
	uint32_t node = analysis->why_node;
	RC_AUTO_FREE char *what =
		rc_is_block(graph, node)
			? rc_format("Its size is %s", rc_bytes_text(graph->nodes[node].size).text)
			: rc_format("Its strong count is %s",
				    rc_grouped(graph->nodes[node].strong).text);
	size_t count = 0;

	putc('\n', sink->stream);
	rc_draw_text(sink, RC_STRONG, "%s, and it retains %s. References to it:", what,
		     rc_bytes_text(analysis->dominators.retained[node]).text);
	if (analysis->reach.flags[node] & RC_IS_ROOT) {
		RC_AUTO_FREE char *root = rc_root_text(&analysis->reach, node);

		heap_item(sink, RC_PLAIN, "    ", "%s", root);
	}
	for (uint32_t i = 0; i < graph->edge_count; i++)
		if (graph->edges[i].to == node && count++ < heap_shown(sink, SIZE_MAX, SIZE_MAX))
			write_edge(sink, graph, &(struct rc_step){ .edge = &graph->edges[i] });
	rc_draw_remainder(sink, count, heap_shown(sink, count, SIZE_MAX));
}

void heap_why(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	size_t shown = heap_shown(sink, analysis->why.count, ROUTES_SHOWN);

	for (size_t i = 0; i < shown; i++)
		write_route(sink, analysis, &analysis->why.items[i]);
	rc_draw_remainder(sink, analysis->why.count, shown);
	if (analysis->why_node != RC_NONE)
		write_referrers(sink, analysis);
}
