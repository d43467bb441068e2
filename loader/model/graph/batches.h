/*
 * Adding the edges of many items, such as nodes or an array's elements, on every core. They come
 * out in the order of the items, as if one thread had added them.
 */
#pragma once

#include "base/parallel.h"
#include "model/graph.h"

/* A batch with this many edges should put off its other items. */
#define RC_FULL_BATCH 65536

struct rc_batch_pause;

/* The edges of one slice of the items. */
struct rc_edge_batch {
	struct rc_edge *edges;
	uint64_t *addresses; /* of their targets; see rc_batch_add_by_address() */
	uint32_t count;	     /* may be set back, to drop the current item's edges */
	uint32_t capacity;
	struct rc_batch_pause *pauses;
	uint32_t pause_count;
};

struct rc_edge_source {
	/* Runs on many threads at once, so it may change nothing that another item's reads. */
	void (*quick)(void *context, struct rc_slice items, struct rc_edge_batch *batch);
	/*
	 * For each item that was put off, in order, on the caller's thread. It adds its edges to
	 * the graph itself, where those of earlier items may still be missing.
	 */
	void (*slow)(void *context, uint32_t item);
	/* May be null. Called now and then, on the caller's thread. */
	void (*progress)(void *context, uint32_t done);
	void *context;
};

/* False if some edges are left out, as the graph would have more than RC_GRAPH_LIMIT. */
bool rc_graph_add_edges(struct rc_graph *graph, uint32_t item_count, struct rc_edge_source source);

/* Leaves the current item to `slow`. */
void rc_batch_put_off(struct rc_edge_batch *batch, uint32_t item);
void rc_batch_grow(struct rc_edge_batch *batch);

static inline void rc_batch_add(struct rc_edge_batch *batch, struct rc_edge edge)
{
	if (batch->count == batch->capacity)
		rc_batch_grow(batch);
	batch->edges[batch->count++] = edge;
}

/*
 * Returns an edge to fill in, all but its target. Those are looked up together when the batch is
 * complete, so that the waits for memory overlap.
 */
static inline struct rc_edge *rc_batch_add_by_address(struct rc_edge_batch *batch, uint64_t address)
{
	if (batch->count == batch->capacity)
		rc_batch_grow(batch);
	batch->addresses[batch->count] = address;
	return &batch->edges[batch->count++];
}

/* Takes out the edges whose target is RC_NONE. */
void rc_batch_drop_unfound(struct rc_edge_batch *batch);
