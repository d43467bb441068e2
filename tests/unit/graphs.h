/* Made-up heaps. */
#pragma once

#include "model/graph.h"
#include "seeded.h"

#define TYPE_COUNT 7

static inline uint32_t below(uint64_t *seed, uint32_t limit)
{
	return next_random(seed) % limit;
}

/* The last type has the first one's name. */
static inline void add_types(struct rc_graph *graph)
{
	static const char *const names[TYPE_COUNT] = {
		"App.A",     "App.B<Swift.Int>", "App.C", "Swift.Storage<App.A>",
		"<closure>", "<task>",		 "App.A",
	};
	static const uint8_t kinds[TYPE_COUNT] = {
		RC_OBJECT_INSTANCE, RC_OBJECT_ACTOR, RC_OBJECT_INSTANCE, RC_OBJECT_ARRAY,
		RC_OBJECT_CLOSURE,  RC_OBJECT_TASK,  RC_OBJECT_INSTANCE,
	};

	for (int i = 0; i < TYPE_COUNT; i++)
		rc_graph_add_type(graph, (struct rc_graph_type){
						 .runtime = rc_graph_intern(graph, "swift"),
						 .name = rc_graph_intern(graph, names[i]),
						 .superclass = i == 2 ? 0 : RC_NONE,
						 .kind = kinds[i],
					 });
}

static inline rc_text_id random_name(struct rc_graph *graph, uint64_t *seed)
{
	static const char *const names[] = { "", "left", "right", "\"\\\033\n\xff" };

	return rc_graph_intern(graph, names[below(seed, 4)]);
}

static inline void add_random_values(struct rc_graph *graph, uint64_t *seed, uint32_t node)
{
	while (below(seed, 2)) {
		uint64_t data[3] = { next_random(seed), next_random(seed), next_random(seed) };
		struct rc_value value = { .name = random_name(graph, seed), .data = data };

		value.kind = 1 + below(seed, RC_VALUE_KINDS - 1);
		value.array = below(seed, 2);
		value.length = below(seed, 6);
		value.stored = below(seed, 4);
		rc_graph_add_value(graph, node, value);
	}
}

/* It is counted in its target's strong count, unless it is a wrong guess. */
static inline void add_random_edge(struct rc_graph *graph, uint64_t *seed)
{
	struct rc_edge edge = { .from = below(seed, graph->node_count) };

	/* Near targets make long paths and small cycles. */
	edge.to = (edge.from + graph->node_count - 1 + below(seed, below(seed, 4) ? 4 : 99)) %
		  graph->node_count;
	edge.name = random_name(graph, seed);
	edge.kind = below(seed, RC_EDGE_KINDS);
	edge.key = edge.kind == RC_EDGE_VALUE ? rc_graph_key(graph, "\"secret\"") : below(seed, 3);
	edge.strength = below(seed, 8) ? RC_EDGE_STRONG : 1 + below(seed, 2);
	edge.guessed = !below(seed, 10);
	graph->nodes[edge.to].strong +=
		edge.strength == RC_EDGE_STRONG && (!edge.guessed || below(seed, 3));
	rc_graph_add_edge(graph, edge);
}

static inline void make_random_graph(struct rc_graph *graph, uint64_t *seed, uint32_t most_nodes)
{
	uint32_t count = 1 + below(seed, most_nodes);

	rc_graph_init(graph, RC_CONTENTS_ALL);
	add_types(graph);
	for (uint32_t i = 0; i < count; i++) {
		struct rc_node node = { .address = 0x1000 + 256 * i,
					.size = 16 + below(seed, 200) };

		node.type = below(seed, TYPE_COUNT);
		node.strong = !below(seed, 16);
		node.detail = random_name(graph, seed);
		node.flags = below(seed, 60) ? 0 : RC_NODE_PINNED;
		add_random_values(graph, seed, rc_graph_add_node(graph, node));
		if (!below(seed, 4))
			rc_graph_add_root(graph, (struct rc_root){ i, node.detail,
								   below(seed, RC_ROOT_KINDS) });
	}
	for (uint32_t left = count + below(seed, 3 * count); left; left--)
		add_random_edge(graph, seed);
	rc_graph_finish(graph);
}
