/*
 * A word that looks like a pointer may be stale, borrowed or unowned. It becomes an edge only where
 * it explains a part of a strong count that nothing surer does. Without it the object is a root, so
 * doubt can hide a leak but not make one up.
 */
#include "base/alloc.h"
#include "heap/scan.h"

struct tally {
	int64_t unexplained; /* strong references */
	uint32_t unowned;    /* known edges of that strength */
	uint32_t guesses;    /* from fields */
	uint32_t last_task;  /* the last task that explained one, plus 1 */
};

static bool is_guess(const struct rc_edge *edge)
{
	return edge->guessed && edge->strength == RC_EDGE_STRONG;
}

static void count_edges(const struct rc_graph *graph, struct tally *tallies)
{
	for (uint32_t node = 0; node < graph->node_count; node++)
		tallies[node].unexplained = graph->nodes[node].strong;
	for (const struct rc_edge *edge = graph->edges; edge < graph->edges + graph->edge_count;
	     edge++) {
		if (is_guess(edge))
			tallies[edge->to].guesses += edge->kind != RC_EDGE_FRAME;
		else if (edge->strength == RC_EDGE_STRONG)
			tallies[edge->to].unexplained--;
		else if (edge->strength == RC_EDGE_UNOWNED)
			tallies[edge->to].unowned++;
	}
}

static void count_labels(const struct rc_graph *graph, struct tally *tallies, bool stacks)
{
	for (uint32_t i = 0; i < graph->root_count; i++)
		if ((graph->roots[i].kind == RC_ROOT_STACK) == stacks)
			tallies[graph->roots[i].node].unexplained--;
}

/* An async frame may have several copies of one reference, so count one for each task. */
static void filter_frame_guesses(struct rc_graph *graph, struct tally *tallies)
{
	for (struct rc_edge *edge = graph->edges; edge < graph->edges + graph->edge_count; edge++) {
		struct tally *tally = &tallies[edge->to];

		if (!is_guess(edge) || edge->kind != RC_EDGE_FRAME)
			continue;
		if (tally->unexplained > 0 && edge->to != edge->from &&
		    tally->last_task != edge->from + 1) {
			tally->unexplained--;
			tally->last_task = edge->from + 1;
		} else {
			edge->to = RC_NONE;
		}
	}
}

/* If the count cannot explain all the guesses at an object, none is believed. */
static bool counts_confirm_guesses(const struct rc_heap_scan *scan, uint32_t node,
				   const struct tally *tally)
{
	const struct rc_runtime_reader *runtime = &scan->runtimes[scan->origins[node].runtime];
	uint64_t address = scan->context.graph->nodes[node].address;

	return tally->guesses <= tally->unexplained &&
	       (!runtime->ops->unowned_count ||
		runtime->ops->unowned_count(runtime->reader, address) <= tally->unowned);
}

static bool has_guesses(const struct rc_graph *graph)
{
	for (uint32_t i = 0; i < graph->edge_count; i++)
		if (is_guess(&graph->edges[i]))
			return true;
	return false;
}

void rc_heap_filter_guesses(struct rc_heap_scan *scan)
{
	struct rc_graph *graph = scan->context.graph;

	if (!has_guesses(graph))
		return;

	RC_AUTO_FREE struct tally *tallies = rc_calloc(graph->node_count, sizeof(*tallies));
	uint32_t kept = 0;

	count_edges(graph, tallies);
	count_labels(graph, tallies, false);
	/* Before stacks, where a thread that once ran the task has left the same words. */
	filter_frame_guesses(graph, tallies);
	count_labels(graph, tallies, true);
	for (uint32_t i = 0; i < graph->edge_count; i++) {
		struct rc_edge edge = graph->edges[i];

		if (edge.to == RC_NONE)
			continue;
		if (is_guess(&edge) && edge.kind != RC_EDGE_FRAME &&
		    !counts_confirm_guesses(scan, edge.to, &tallies[edge.to])) {
			if (!scan->runtimes[scan->origins[edge.from].runtime]
				     .ops->keeps_unconfirmed_fields)
				continue;
			edge.strength = RC_EDGE_UNOWNED;
		}
		graph->edges[kept++] = edge;
	}
	graph->edge_count = kept;
}
