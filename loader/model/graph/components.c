/* Tarjan's algorithm, with a stack of its own: a chain can be as long as the heap. */
#include "model/graph/components.h"

#include "base/large.h"

struct frame {
	uint32_t node;
	uint32_t next_edge;
	uint32_t place; /* among the open nodes, counting from 1 */
};

struct search {
	const struct rc_reach *reach;
	/*
	 * Tarjan's lowlink: 0 until a node is entered, and its component's number once that is
	 * complete. Components count down from UINT32_MAX, so their numbers exceed every lowlink.
	 */
	uint32_t *low;
	uint32_t next_component;
	uint32_t *open;
	uint32_t open_count;
	struct frame *frames;
	uint32_t depth;
	rc_component_visitor *visit;
	void *context;
};

/* A lost object would stay even if its cycle were broken. */
static bool may_be_in_cycle(const struct rc_reach *reach, uint32_t node)
{
	return !(reach->flags[node] & (RC_IS_REACHABLE | RC_IS_LOST));
}

static void enter(struct search *search, uint32_t node)
{
	search->open[search->open_count++] = node;
	search->low[node] = search->open_count;
	search->frames[search->depth++] = (struct frame){
		node,
		search->reach->graph->nodes[node].first_edge,
		search->open_count,
	};
}

static bool holds_itself(const struct rc_reach *reach, uint32_t node)
{
	const struct rc_graph *graph = reach->graph;

	for (uint32_t i = graph->nodes[node].first_edge; i < rc_edges_end(graph, node); i++)
		if (graph->edges[i].to == node && rc_edge_holds(reach, &graph->edges[i]))
			return true;
	return false;
}

static void close_component(struct search *search, uint32_t place)
{
	const uint32_t *members = &search->open[place - 1];
	uint32_t count = search->open_count - (place - 1);

	for (uint32_t i = 0; i < count; i++)
		search->low[members[i]] = search->next_component;
	search->next_component--;
	search->open_count -= count;
	if (count > 1 || holds_itself(search->reach, *members))
		search->visit(search->context, members, count, search->low);
}

static void step(struct search *search)
{
	const struct rc_reach *reach = search->reach;
	struct frame *frame = &search->frames[search->depth - 1];
	uint32_t *low = search->low;

	for (; frame->next_edge < rc_edges_end(reach->graph, frame->node); frame->next_edge++) {
		const struct rc_edge *edge = &reach->graph->edges[frame->next_edge];

		if (!may_be_in_cycle(reach, edge->to) || !rc_edge_holds(reach, edge))
			continue;
		if (!low[edge->to]) {
			/* This edge comes up again when the target is done. */
			enter(search, edge->to);
			return;
		}
		if (low[edge->to] < low[frame->node])
			low[frame->node] = low[edge->to];
	}
	if (low[frame->node] == frame->place)
		close_component(search, frame->place);
	search->depth--;
}

void rc_visit_leaked_cycles(const struct rc_reach *reach, rc_component_visitor *visit,
			    void *context)
{
	uint32_t node_count = reach->graph->node_count;
	RC_AUTO_FREE uint32_t *low = rc_calloc_large(node_count, sizeof(*low));
	RC_AUTO_FREE uint32_t *open = rc_calloc(node_count - reach->reachable, sizeof(*open));
	RC_AUTO_FREE struct frame *frames =
		rc_calloc(node_count - reach->reachable, sizeof(*frames));
	struct search search = {
		.reach = reach,
		.low = low,
		.next_component = UINT32_MAX,
		.open = open,
		.frames = frames,
		.visit = visit,
		.context = context,
	};

	RC_FOR_EACH_LEAKED(node, reach) {
		if (!may_be_in_cycle(reach, node) || low[node])
			continue;
		enter(&search, node);
		while (search.depth)
			step(&search);
	}
}
