#include "model/graph/outline.h"

#include "base/progress.h"

void rc_graph_outline(struct rc_graph *graph)
{
	uint32_t nodes = graph->node_count;
	uint32_t edges = graph->edge_count;
	struct rc_progress_step progress =
		rc_progress_start("Indexing references", (uint64_t)nodes + edges);
	struct rc_outline outline = {
		.first_edges = rc_calloc_large(nodes + 1, sizeof(*outline.first_edges)),
		.targets = rc_calloc_large(edges, sizeof(*outline.targets)),
		.certain = rc_calloc_large(RC_SET_WORDS(edges), sizeof(*outline.certain)),
		.types = rc_calloc_large(nodes, sizeof(*outline.types)),
		.sources = rc_calloc_large(edges, sizeof(*outline.sources)),
	};

	for (uint32_t node = 0; node < nodes; node++) {
		rc_progress_tick(&progress, node);
		outline.types[node] = graph->nodes[node].type;
		outline.first_edges[node] = graph->nodes[node].first_edge;
	}
	outline.first_edges[nodes] = edges;
	for (uint32_t i = 0; i < edges; i++) {
		const struct rc_edge *edge = &graph->edges[i];

		rc_progress_tick(&progress, (uint64_t)nodes + i);
		outline.sources[i] = edge->from;
		outline.targets[i] = edge->to;
		if (edge->strength == RC_EDGE_STRONG && !edge->guessed)
			rc_set_add(outline.certain, i);
	}
	graph->outline = outline;
}
