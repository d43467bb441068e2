#include "model/graph/degrees.h"

#include "base/parallel.h"

#define PENDING 64

struct counts {
	const struct rc_graph *graph;
	uint32_t *arrays[2]; /* by whether the edge is guessed */
};

/*
 * An addition waits until another takes its place. By then its memory has been fetched, and threads
 * seldom meet at an object that everything holds.
 */
struct addition {
	uint32_t *count;
	uint32_t amount;
};

static void make_addition(struct addition addition)
{
	if (addition.count)
		__atomic_fetch_add(addition.count, addition.amount, __ATOMIC_RELAXED);
}

static void count_slice(void *context, struct rc_slice edges)
{
	const struct counts counts = *(const struct counts *)context;
	struct addition pending[PENDING] = { 0 };

	for (const struct rc_edge *edge = counts.graph->edges + edges.first;
	     edge < counts.graph->edges + edges.end; edge++) {
		if (edge->strength != RC_EDGE_STRONG || !counts.arrays[edge->guessed])
			continue;

		uint32_t *count = &counts.arrays[edge->guessed][edge->to];
		struct addition *addition = &pending[edge->to % PENDING];

		if (addition->count != count) {
			__builtin_prefetch(count, 1);
			make_addition(*addition);
			*addition = (struct addition){ count, 0 };
		}
		addition->amount++;
	}
	for (size_t i = 0; i < PENDING; i++)
		make_addition(pending[i]);
}

void rc_count_strong_edges(const struct rc_graph *graph, uint32_t *typed, uint32_t *guessed)
{
	rc_parallel(graph->edge_count, RC_SLICE_ITEMS, count_slice,
		    &(struct counts){ graph, { typed, guessed } });
}
