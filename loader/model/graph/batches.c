/*
 * The work goes in rounds. Threads fill a batch for each slice; then the caller's makes room for
 * the batches, between the edges of the slow items. The next round copies them there.
 */
#include "model/graph/batches.h"

#include <string.h>
#include <sys/param.h>

#include "base/large.h"

#define BATCH_ITEMS 2048
#define BATCHES 128
#define ROUND_ITEMS ((size_t)BATCHES * BATCH_ITEMS)

/* The end of a run of a batch's edges. */
struct rc_batch_pause {
	uint32_t item;	/* the slow one that follows, or RC_NONE */
	uint32_t end;	/* in the batch */
	uint32_t place; /* of the run in the graph, or RC_NONE if it has no room */
};

struct round {
	struct rc_graph *graph;
	struct rc_edge_source source;
	size_t first;
	size_t item_count;
	bool overflowed;
	struct rc_edge_batch batches[BATCHES];
};

void rc_batch_grow(struct rc_edge_batch *batch)
{
	batch->capacity = 2 * batch->capacity ?: BATCH_ITEMS;
	batch->edges = rc_resize(batch->edges, batch->count * sizeof(*batch->edges),
				 batch->capacity * sizeof(*batch->edges));
	batch->addresses = rc_resize(batch->addresses, batch->count * sizeof(*batch->addresses),
				     batch->capacity * sizeof(*batch->addresses));
}

void rc_batch_drop_unfound(struct rc_edge_batch *batch)
{
	uint32_t kept = 0;

	for (uint32_t i = 0, run = 0; run <= batch->pause_count; run++) {
		uint32_t *end = run < batch->pause_count ? &batch->pauses[run].end : &batch->count;

		for (; i < *end; i++)
			if (batch->edges[i].to != RC_NONE)
				batch->edges[kept++] = batch->edges[i];
		*end = kept;
	}
}

void rc_batch_put_off(struct rc_edge_batch *batch, uint32_t item)
{
	RC_PUSH(batch->pauses, batch->pause_count,
		(struct rc_batch_pause){ item, batch->count, RC_NONE });
}

static void empty_batch(struct rc_graph *graph, struct rc_edge_batch *batch)
{
	for (uint32_t i = 0, start = 0; i < batch->pause_count; start = batch->pauses[i++].end)
		if (batch->pauses[i].place != RC_NONE)
			memcpy(graph->edges + batch->pauses[i].place, batch->edges + start,
			       (batch->pauses[i].end - start) * sizeof(*batch->edges));
	batch->count = batch->pause_count = 0;
}

static void refill_batch(void *context, struct rc_slice slice)
{
	struct round *round = context;
	/* A copy, since its neighbours in the array are other threads'. */
	struct rc_edge_batch batch = round->batches[slice.first];
	size_t first = round->first + slice.first * BATCH_ITEMS;

	empty_batch(round->graph, &batch);
	if (first < round->item_count) {
		round->source.quick(
			round->source.context,
			(struct rc_slice){ first, MIN(first + BATCH_ITEMS, round->item_count) },
			&batch);
		rc_batch_put_off(&batch, RC_NONE);
	}
	round->batches[slice.first] = batch;
}

static void place_batch(struct round *round, struct rc_edge_batch *batch)
{
	struct rc_graph *graph = round->graph;

	for (uint32_t i = 0, start = 0; i < batch->pause_count; start = batch->pauses[i++].end) {
		struct rc_batch_pause *pause = &batch->pauses[i];
		uint64_t count = pause->end - start;

		round->overflowed |= graph->edge_count + count > RC_GRAPH_LIMIT;
		if (count && !round->overflowed) {
			graph->edges = rc_grow_large(graph->edges, graph->edge_count, count,
						     sizeof(*graph->edges));
			pause->place = graph->edge_count;
			graph->edge_count += count;
		}
		if (pause->item != RC_NONE)
			round->source.slow(round->source.context, pause->item);
	}
}

bool rc_graph_add_edges(struct rc_graph *graph, uint32_t item_count, struct rc_edge_source source)
{
	struct round round = { graph, source, .item_count = item_count };
	size_t used = MIN(howmany((size_t)item_count, BATCH_ITEMS), BATCHES);

	for (; round.first < item_count; round.first += ROUND_ITEMS) {
		rc_parallel(used, 1, refill_batch, &round);
		for (size_t i = 0; i < used; i++)
			place_batch(&round, &round.batches[i]);
		if (source.progress)
			source.progress(source.context, MIN(round.first + ROUND_ITEMS, item_count));
	}
	rc_parallel(used, 1, refill_batch, &round);
	for (size_t i = 0; i < used; i++) {
		free(round.batches[i].edges);
		free(round.batches[i].addresses);
		free(round.batches[i].pauses);
	}
	return !round.overflowed;
}
