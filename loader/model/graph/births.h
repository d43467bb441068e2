/* The stacks that allocated a graph's nodes, as `leaks --stacks` finds them. */
#pragma once

#include "model/graph.h"

/* Where a node was allocated: the innermost frame of the user's own code, or else of any. */
struct rc_birthplace {
	rc_text_id function;
	rc_text_id file;
	uint32_t line;
};

/* Starts to keep stacks for the nodes that the graph has now. None is known yet. */
void rc_births_cover(struct rc_graph *graph);
/* Returns the stack that ends in the frame. */
uint32_t rc_births_add_frame(struct rc_graph *graph, struct rc_birth_frame frame);
void rc_births_absorb(struct rc_graph *graph, const struct rc_graph *other, uint32_t first_node);

/* 0 if it is not known. */
static inline uint32_t rc_birth_of(const struct rc_graph *graph, uint32_t node)
{
	return node < graph->births.node_count ? graph->births.stacks[node] : 0;
}

static inline const struct rc_birth_frame *rc_birth_frame(const struct rc_graph *graph,
							  uint32_t stack)
{
	return &graph->births.frames[stack - 1];
}

/* All zeros if it is not known. */
struct rc_birthplace rc_birthplace_of(const struct rc_graph *graph, uint32_t node);
