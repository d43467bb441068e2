#include "model/graph/births.h"

#include <string.h>

#include "base/alloc.h"

void rc_births_cover(struct rc_graph *graph)
{
	struct rc_births *births = &graph->births;

	births->stacks = rc_allocated(
		reallocarray(births->stacks, graph->node_count + 1, sizeof(*births->stacks)));
	memset(births->stacks + births->node_count, 0,
	       (graph->node_count - births->node_count) * sizeof(*births->stacks));
	births->node_count = graph->node_count;
}

uint32_t rc_births_add_frame(struct rc_graph *graph, struct rc_birth_frame frame)
{
	struct rc_births *births = &graph->births;
	struct rc_birth_frame caller = { 0 };

	if (frame.caller)
		caller = *rc_birth_frame(graph, frame.caller);
	frame.own_frame = frame.own ? births->frame_count + 1 : caller.own_frame;
	frame.depth = caller.depth + 1;
	RC_PUSH(births->frames, births->frame_count, frame);
	return births->frame_count;
}

void rc_births_absorb(struct rc_graph *graph, const struct rc_graph *other, uint32_t first_node)
{
	uint32_t earlier = graph->births.frame_count;

	if (!other->births.stacks)
		return;
	rc_births_cover(graph);
	for (uint32_t i = 0; i < other->births.frame_count; i++) {
		struct rc_birth_frame frame = other->births.frames[i];

		frame.function = rc_graph_intern(graph, rc_graph_text(other, frame.function));
		frame.file = rc_graph_intern(graph, rc_graph_text(other, frame.file));
		frame.caller += frame.caller ? earlier : 0;
		rc_births_add_frame(graph, frame);
	}
	for (uint32_t node = 0; node < other->births.node_count; node++)
		if (rc_birth_of(other, node))
			graph->births.stacks[first_node + node] =
				earlier + rc_birth_of(other, node);
}

struct rc_birthplace rc_birthplace_of(const struct rc_graph *graph, uint32_t node)
{
	uint32_t stack = rc_birth_of(graph, node);

	if (!stack)
		return (struct rc_birthplace){ 0 };

	const struct rc_birth_frame *frame =
		rc_birth_frame(graph, rc_birth_frame(graph, stack)->own_frame ?: stack);

	return (struct rc_birthplace){ frame->function, frame->file, frame->line };
}
