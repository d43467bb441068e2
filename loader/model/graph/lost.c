#include "model/graph/lost.h"

#include "base/large.h"

static bool has_no_path(const struct rc_reach *reach, uint32_t node)
{
	return reach->via[node] == RC_NONE && !rc_starts_path(reach, node);
}

/* The blocks that no other leaked node points to. Returns how many there are. */
static uint32_t list_first_blocks(struct rc_reach *reach, uint32_t *anchors)
{
	const struct rc_graph *graph = reach->graph;
	RC_AUTO_FREE bool *held = rc_calloc_large(graph->node_count, sizeof(*held));
	uint32_t count = 0;

	RC_FOR_EACH_LEAKED(node, reach)
		for (uint32_t i = graph->nodes[node].first_edge;
		     has_no_path(reach, node) && i < rc_edges_end(graph, node); i++)
			held[graph->edges[i].to] |= rc_edge_holds(reach, &graph->edges[i]);
	RC_FOR_EACH_LEAKED(node, reach) {
		if (has_no_path(reach, node) && !held[node]) {
			reach->flags[node] |= RC_IS_LOST;
			anchors[count++] = node;
		}
	}
	return count;
}

/*
 * A lost block that points to another like it is a list, or has what the allocator left in it. So
 * both count as lost, and neither as the other's contents.
 */
static void mark_chains(struct rc_reach *reach, const struct rc_census *census, uint32_t first)
{
	for (uint32_t i = first; i < reach->ordered; i++) {
		uint32_t node = reach->order[i];
		const struct rc_edge *edge = rc_edge_to(reach, node);

		if (edge && reach->flags[edge->from] & RC_IS_LOST &&
		    rc_row_of(census, edge->from) == rc_row_of(census, node))
			reach->flags[node] |= RC_IS_LOST;
	}
}

/* Frames may retain an object several times, and those references are not lost. */
static void leave_to_tasks(struct rc_reach *reach, uint32_t task)
{
	const struct rc_graph *graph = reach->graph;

	for (uint32_t i = graph->nodes[task].first_edge; i < rc_edges_end(graph, task); i++)
		if (rc_edge_holds(reach, &graph->edges[i]) &&
		    !rc_is_abandoned(reach, graph->edges[i].to))
			reach->flags[graph->edges[i].to] &= ~RC_IS_LOST;
}

void rc_anchor_leaks(struct rc_reach *reach, const struct rc_census *census)
{
	const struct rc_graph *graph = reach->graph;
	RC_AUTO_FREE uint32_t *anchors =
		rc_calloc(graph->node_count - reach->reachable, sizeof(*anchors));
	uint32_t count = 0;

	RC_FOR_EACH_LEAKED(node, reach)
		if (rc_is_abandoned(reach, node))
			leave_to_tasks(reach, node);
	RC_FOR_EACH_LEAKED(node, reach)
		if (reach->flags[node] & (RC_IS_ANCHOR | RC_IS_LOST))
			anchors[count++] = node;
	rc_reach_extend(reach, anchors, count);

	uint32_t first_block = reach->ordered;

	if (first_block == graph->node_count)
		return;
	rc_reach_extend(reach, anchors, list_first_blocks(reach, anchors));
	/* What is left is in a ring of blocks, or held by one. */
	RC_FOR_EACH_LEAKED(node, reach) {
		if (has_no_path(reach, node) && !graph->nodes[node].strong) {
			reach->flags[node] |= RC_IS_LOST;
			rc_reach_extend(reach, &node, 1);
		}
	}
	mark_chains(reach, census, first_block);
}
