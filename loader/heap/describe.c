/* Having the runtimes add the edges and values of their objects. */
#include <sys/mman.h>

#include "base/progress.h"
#include "heap/scan.h"
#include "model/graph/batches.h"

struct describer {
	struct rc_heap_scan *scan;
	struct rc_progress_step progress;
	struct rc_graph aside; /* the edges that came out of order */
	size_t next_block;     /* a cursor in the allocations, as the nodes ascend */
	size_t discarded;
	bool overflowed;
};

static void pass_blocks_below(struct describer *describer, uint64_t address)
{
	const struct rc_allocations *allocations = &describer->scan->allocations;

	for (size_t step = 1;;) {
		size_t far = describer->next_block + step;

		if (far <= allocations->count && allocations->blocks[far - 1].address < address) {
			describer->next_block = far;
			step *= 2;
		} else if (!(step /= 2)) {
			return;
		}
	}
}

static struct rc_block block_of(struct describer *describer, uint32_t node)
{
	const struct rc_heap_scan *scan = describer->scan;
	const struct rc_allocations *allocations = &scan->allocations;
	uint64_t start = rc_heap_span_of(scan, node).start;
	uint64_t extent = scan->origins[node].extent;

	pass_blocks_below(describer, start);

	size_t next = describer->next_block;

	if (next < allocations->count && allocations->blocks[next].address == start &&
	    allocations->blocks[next].size == extent)
		return rc_allocation_block(scan->context.space, allocations->blocks[next]);
	return (struct rc_block){ extent, extent ? RC_OBJECT_ALIGNMENT : 0 };
}

/* The list is not read again, and gives its memory back as the edges take theirs. */
static void discard_blocks(struct describer *describer, size_t count)
{
	const struct rc_allocation *blocks = describer->scan->allocations.blocks;
	uint64_t page = getpagesize();
	uint64_t start =
		rc_round_up((uintptr_t)blocks + describer->discarded * sizeof(*blocks), page);
	uint64_t end = ((uintptr_t)blocks + count * sizeof(*blocks)) & -page;

	if (start < end)
		madvise((void *)start, end - start, MADV_DONTNEED);
	describer->discarded = count;
}

static void end_round(void *context, uint32_t done)
{
	struct describer *describer = context;

	rc_progress_show(&describer->progress, done);
	pass_blocks_below(describer, rc_heap_span_of(describer->scan, done - 1).start);
	discard_blocks(describer, describer->next_block);
}

/* Takes out the new edges that are not the node's own, so that the rest stay in order. */
static void set_aside(struct rc_graph *graph, uint32_t node, uint32_t first, struct rc_graph *aside)
{
	uint32_t kept = first;

	while (kept < graph->edge_count && graph->edges[kept].from == node)
		kept++;
	for (uint32_t i = kept; i < graph->edge_count; i++) {
		if (graph->edges[i].from == node)
			graph->edges[kept++] = graph->edges[i];
		else
			rc_graph_add_edge(aside, graph->edges[i]);
	}
	graph->edge_count = kept;
}

static void describe_slowly(void *context, uint32_t node)
{
	struct describer *describer = context;
	struct rc_heap_scan *scan = describer->scan;
	struct rc_graph *graph = scan->context.graph;
	const struct rc_runtime_reader *runtime = &scan->runtimes[scan->origins[node].runtime];
	uint32_t first = graph->edge_count;

	describer->overflowed |=
		graph->nodes[node].size / 8 + first + describer->aside.edge_count > RC_GRAPH_LIMIT;
	if (describer->overflowed)
		return;
	runtime->ops->describe(runtime->reader, node, block_of(describer, node));
	set_aside(graph, node, first, &describer->aside);
}

static void describe_quickly(void *context, struct rc_slice nodes, struct rc_edge_batch *batch)
{
	const struct rc_heap_scan *scan = ((struct describer *)context)->scan;

	for (uint32_t node = nodes.first; node < nodes.end; node++) {
		struct rc_node_origin origin = scan->origins[node];

		if (!origin.identified)
			continue;

		const struct rc_runtime_reader *runtime = &scan->runtimes[origin.runtime];

		if (!origin.extent || !runtime->ops->describe_quickly ||
		    batch->count >= RC_FULL_BATCH ||
		    !runtime->ops->describe_quickly(runtime->reader, node, batch))
			rc_batch_put_off(batch, node);
	}
	rc_heap_find_targets(&scan->context, batch);
}

struct rc_error *rc_heap_describe_objects(struct rc_heap_scan *scan)
{
	struct rc_graph *graph = scan->context.graph;
	struct describer describer = { scan, .progress = rc_progress_start("Reading objects",
									   graph->node_count) };
	bool fits = rc_graph_add_edges(graph, graph->node_count,
				       (struct rc_edge_source){ describe_quickly, describe_slowly,
								end_round, &describer });
	RC_AUTO_FREE struct rc_edge *aside = describer.aside.edges;

	if (!fits || describer.overflowed ||
	    describer.aside.edge_count > RC_GRAPH_LIMIT - graph->edge_count)
		return rc_error_new(0, NULL, "a graph holds at most 4 billion references");
	rc_graph_index_edges(graph);
	for (uint32_t i = 0; i < describer.aside.edge_count; i++)
		rc_graph_add_edge(graph, aside[i]);
	discard_blocks(&describer, scan->allocations.count);
	scan->allocations.count = 0;
	for (size_t i = 0; i < scan->runtime_count; i++)
		if (scan->runtimes[i].ops->finish)
			scan->runtimes[i].ops->finish(scan->runtimes[i].reader);
	return NULL;
}
