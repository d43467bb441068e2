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

/* An unknown holder says little, so show a known one too. It costs a pass over the edges. */
static void write_known_holder(const struct rc_sink *sink, const struct rc_answers *answers,
			       uint32_t node)
{
	const struct rc_reach *reach = &answers->reach;
	const struct rc_edge *end = answers->graph->edges + answers->graph->edge_count;
	const struct rc_edge *edge = answers->graph->edges;

	if (rc_is_leaked(reach, node) || rc_root_label(reach, node).kind != RC_ROOT_UNKNOWN)
		return;
	while (edge < end &&
	       (edge->to != node || edge->from == node || !rc_edge_holds(reach, edge)))
		edge++;
	if (edge == end)
		return;

	struct rc_path path = rc_path_to(&answers->census, reach, edge->from);
	RC_AUTO_FREE char *text = rc_path_text(reach, &path);

	heap_item(sink, RC_FAINT, "    ", "%s is also held by %s",
		  rc_address_text(answers->graph, node).text, text);
}

static void write_route(const struct rc_sink *sink, const struct rc_answers *answers,
			const struct rc_route *route)
{
	struct rc_path path = rc_path_to(&answers->census, &answers->reach, route->nearest);
	RC_AUTO_FREE char *text = rc_path_text(&answers->reach, &path);

	putc('\n', sink->stream);
	rc_draw_text(sink, RC_STRONG, "%s x %s (%s)", rc_grouped(route->count).text, text,
		     rc_bytes_text(route->bytes).text);
	for (size_t i = 0; i < path.step_count; i++)
		write_edge(sink, answers->graph, &path.steps[i]);
	write_object(sink, answers->graph, path.end, "");
	if (route < answers->why.items + ROUTES_SHOWN)
		write_known_holder(sink, answers, path.start);
}

static void write_referrers(const struct rc_sink *sink, const struct rc_answers *answers)
{
	const struct rc_graph *graph = answers->graph;
	uint32_t node = answers->why_node;
	size_t count = 0;

	putc('\n', sink->stream);
	rc_draw_text(sink, RC_STRONG,
		     "Its strong count is %s, and it retains %s. References to it:",
		     rc_grouped(graph->nodes[node].strong).text,
		     rc_bytes_text(answers->dominators.retained[node]).text);
	if (answers->reach.flags[node] & RC_IS_ROOT) {
		RC_AUTO_FREE char *root = rc_root_text(&answers->reach, node);

		heap_item(sink, RC_PLAIN, "    ", "%s", root);
	}
	for (uint32_t i = 0; i < graph->edge_count; i++)
		if (graph->edges[i].to == node && count++ < heap_shown(sink, SIZE_MAX, SIZE_MAX))
			write_edge(sink, graph, &(struct rc_step){ .edge = &graph->edges[i] });
	rc_draw_remainder(sink, count, heap_shown(sink, count, SIZE_MAX));
}

void heap_why(const struct rc_sink *sink, const struct rc_answers *answers)
{
	size_t shown = heap_shown(sink, answers->why.count, ROUTES_SHOWN);

	if (!shown)
		rc_draw_text(sink, RC_PLAIN, "Nothing alive matches %s.", answers->questions->why);
	for (size_t i = 0; i < shown; i++)
		write_route(sink, answers, &answers->why.items[i]);
	rc_draw_remainder(sink, answers->why.count, shown);
	if (answers->why_node != RC_NONE)
		write_referrers(sink, answers);
}
