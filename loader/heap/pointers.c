/*
 * Reading words as pointers. To call a node lost is to say that nothing points to it, so any word
 * that could lead to a node counts: with tags in its top or bottom bits, or into the node's middle.
 */
#include "base/large.h"
#include "base/progress.h"
#include "heap/scan.h"
#include "heap/tags.h"
#include "model/graph/batches.h"
#include "model/graph/census.h"
#include "model/graph/degrees.h"

/* Among this many edges of a node, a plain search finds a target sooner than a table would. */
#define FEW_EDGES 32
#define ADDRESS_MASK ((1ULL << RC_ADDRESS_BITS) - 1)

/* With `all` false, it passes over the settled nodes without touching their memory. */
static inline struct rc_pointer find_target(const struct rc_heap_scan *scan, uint64_t address,
					    bool all)
{
	const struct rc_index_piece *piece = rc_piece_at(&scan->index, address);
	bool starts;
	uint32_t node = piece && (all || piece->wanted)
				? rc_node_below(&scan->index, piece, address, &starts)
				: RC_NONE;

	if (node == RC_NONE || (!all && rc_set_has(scan->settled, node)) ||
	    (!starts && address >= rc_heap_span_of(scan, node).end))
		return (struct rc_pointer){ .node = RC_NONE };
	if (scan->any_prefix)
		starts = address - scan->context.graph->nodes[node].address < 8;
	return (struct rc_pointer){ .node = node, .exact = starts };
}

static inline struct rc_pointer decode(const struct rc_heap_scan *scan, uint64_t word, bool all)
{
	/* On arm64, mappings lie where the low 48 bits of a negative number would point. */
	if (word >> 32 == UINT32_MAX)
		return (struct rc_pointer){ .node = RC_NONE };
	if ((word & RC_SHIFTED_BITS) == RC_SHIFTED_BITS) {
		struct rc_pointer table = find_target(scan, word << RC_SHIFT, all);

		if (table.node != RC_NONE)
			return (struct rc_pointer){ .node = table.node };
	}

	struct rc_pointer pointer = find_target(scan, word & ADDRESS_MASK, all);

	pointer.exact &= (word & scan->pointer_mask) == (word & ADDRESS_MASK & ~7ULL);
	return pointer;
}

/* A quick test, which most words fail. */
static inline bool may_point(const struct rc_address_index *index, uint64_t word, bool all)
{
	const struct rc_index_piece *piece = rc_piece_at(index, word & ADDRESS_MASK);

	return (piece && (all || piece->wanted)) || (word & RC_SHIFTED_BITS) == RC_SHIFTED_BITS;
}

struct rc_pointer rc_heap_pointer_of(const struct rc_heap_scan *scan, uint64_t word)
{
	return decode(scan, word, true);
}

static inline __attribute__((always_inline)) void visit_words(struct rc_heap_scan *scan,
							      struct rc_span span, bool all,
							      rc_pointer_visitor *visit,
							      void *context)
{
	const struct rc_space *space = scan->context.space;
	const struct rc_address_index index = scan->index;
	size_t i = rc_space_at(space, span.start, 1) ? rc_last_run
						     : rc_space_run_from(space, span.start);

	for (; i < space->run_count && space->runs[i].start < span.end; i++) {
		const struct rc_run *run = &space->runs[i];
		uint64_t slot = rc_round_up(rc_greater(run->start, span.start), 8);
		uint64_t end = rc_lesser(run->end, span.end);
		const uint8_t *bytes = space->buffer + run->offset + (slot - run->start);

		rc_read_ahead(bytes);
		for (; slot + 8 <= end; slot += 8, bytes += 8) {
			uint64_t word = rc_load_word(bytes);

			if (!may_point(&index, word, all))
				continue;

			struct rc_pointer pointer = decode(scan, word, all);

			pointer.slot = slot;
			if (pointer.node != RC_NONE)
				visit(scan, pointer, context);
		}
	}
}

void rc_heap_visit_pointers(struct rc_heap_scan *scan, struct rc_span span,
			    rc_pointer_visitor *visit, void *context)
{
	visit_words(scan, span, true, visit, context);
}

/* A slice has whole words of the set. */
static void settle(void *context, struct rc_slice nodes)
{
	struct rc_heap_scan *scan = context;

	for (uint32_t node = nodes.first; node < nodes.end; node++) {
		const struct rc_node *item = &scan->context.graph->nodes[node];
		uint32_t typed = scan->typed[node];

		rc_read_ahead(item);
		if (item->flags & RC_NODE_PINNED) {
			rc_set_add(scan->settled, node);
		} else if (item->flags & RC_NODE_TRACED ? scan->origins[node].owned && typed
							: typed >= item->strong) {
			rc_set_add(scan->settled, node);
			rc_set_add(scan->explained, node);
		}
	}
}

static void find_settled(struct rc_heap_scan *scan)
{
	const struct rc_graph *graph = scan->context.graph;

	scan->typed = rc_calloc_large(graph->node_count, sizeof(*scan->typed));
	scan->doubtful_edges = rc_count_typed_edges(graph, scan->typed);
	scan->settled = rc_calloc(RC_SET_WORDS(graph->node_count), sizeof(*scan->settled));
	scan->explained = rc_calloc(RC_SET_WORDS(graph->node_count), sizeof(*scan->explained));
	rc_parallel(graph->node_count, RC_SLICE_ITEMS, settle, scan);
	for (uint32_t node = 0; (node = rc_next_outside(scan->settled, node)) < graph->node_count;
	     node++)
		rc_address_index_want(&scan->index, rc_heap_span_of(scan, node));
}

struct reader {
	struct rc_heap_scan *scan;
	struct rc_progress_step progress;
	uint32_t edges_end;    /* of the edges that the runtimes made */
	uint32_t *last_source; /* by target: the last slow node, plus 1, that has an edge to it */
	bool overflowed;
};

/* The node whose words are being read. */
struct source {
	struct reader *reader;
	uint32_t node;
	struct rc_edge_batch *batch;
	uint32_t first_guess; /* in the batch */
	bool has_many;
};

static struct rc_slice known_edges(const struct source *source)
{
	const struct rc_graph *graph = source->reader->scan->context.graph;

	return (struct rc_slice){ graph->nodes[source->node].first_edge,
				  source->node + 1 < graph->node_count
					  ? rc_edges_end(graph, source->node)
					  : source->reader->edges_end };
}

static struct rc_edge guess_of(const struct rc_heap_scan *scan, uint32_t node,
			       struct rc_pointer pointer)
{
	/* The real holder might be in memory that was not read. */
	bool may_own = scan->origins[node].words == RC_WORDS_MAY_OWN && scan->exact;
	bool strong = !rc_set_has(scan->objects, pointer.node) || (may_own && pointer.exact);

	return (struct rc_edge){
		.from = node,
		.to = pointer.node,
		.key = pointer.slot - scan->context.graph->nodes[node].address,
		.kind = RC_EDGE_UNKNOWN,
		.strength = strong ? RC_EDGE_STRONG : RC_EDGE_UNOWNED,
		.guessed = true,
	};
}

/* Each word may be a reference that the object counts. Of others, one says it all. */
static bool may_repeat(const struct rc_heap_scan *scan, const struct rc_edge *guess)
{
	return guess->strength == RC_EDGE_STRONG && rc_set_has(scan->objects, guess->to);
}

/* A stale word after the last field would tie an object to whatever lay in its block before. */
static bool is_in_padding(const struct rc_heap_scan *scan, uint32_t node, uint64_t slot)
{
	const struct rc_graph *graph = scan->context.graph;
	struct rc_node_origin origin = scan->origins[node];

	return slot >= graph->nodes[node].address + graph->nodes[node].size && origin.identified &&
	       scan->runtimes[origin.runtime].ops->knows_sizes && rc_is_instance(graph, node) &&
	       rc_is_own_class(graph, rc_node_type(graph, node));
}

static void guess_among_few(struct rc_heap_scan *scan, struct rc_pointer pointer, void *context)
{
	struct source *source = context;
	struct rc_edge_batch *batch = source->batch;
	struct rc_slice known = known_edges(source);

	source->has_many |=
		known.end - known.first + batch->count - source->first_guess > FEW_EDGES;
	if (source->has_many || pointer.node == source->node ||
	    is_in_padding(scan, source->node, pointer.slot))
		return;
	for (size_t i = known.first; i < known.end; i++)
		if (scan->context.graph->edges[i].to == pointer.node)
			return;
	for (uint32_t i = source->first_guess; i < batch->count; i++)
		if (batch->edges[i].to == pointer.node && !may_repeat(scan, &batch->edges[i]))
			return;
	rc_batch_add(batch, guess_of(scan, source->node, pointer));
}

static void guess_among_many(struct rc_heap_scan *scan, struct rc_pointer pointer, void *context)
{
	struct rc_graph *graph = scan->context.graph;
	const struct source *source = context;
	struct reader *reader = source->reader;

	reader->overflowed |= graph->edge_count >= RC_GRAPH_LIMIT;
	if (reader->overflowed || pointer.node == source->node ||
	    reader->last_source[pointer.node] == source->node + 1 ||
	    is_in_padding(scan, source->node, pointer.slot))
		return;

	struct rc_edge guess = guess_of(scan, source->node, pointer);

	if (!may_repeat(scan, &guess))
		reader->last_source[pointer.node] = source->node + 1;
	rc_graph_add_edge(graph, guess);
}

static void read_quickly(void *context, struct rc_slice nodes, struct rc_edge_batch *batch)
{
	struct reader *reader = context;
	struct rc_heap_scan *scan = reader->scan;

	for (uint32_t node = nodes.first; node < nodes.end; node++) {
		struct source source = { reader, node, batch, batch->count, false };

		rc_read_ahead(&scan->context.graph->nodes[node]);
		/* The size of an object outside a block is only its own claim. */
		if (scan->origins[node].words == RC_WORDS_ARE_DATA || !scan->origins[node].extent)
			continue;
		visit_words(scan, rc_heap_span_of(scan, node), false, guess_among_few, &source);
		if (source.has_many) {
			batch->count = source.first_guess;
			rc_batch_put_off(batch, node);
		}
	}
}

static void read_slowly(void *context, uint32_t node)
{
	struct reader *reader = context;
	struct rc_heap_scan *scan = reader->scan;
	struct source source = { reader, .node = node };
	struct rc_slice known = known_edges(&source);

	for (size_t i = known.first; i < known.end; i++)
		reader->last_source[scan->context.graph->edges[i].to] = node + 1;
	visit_words(scan, rc_heap_span_of(scan, node), false, guess_among_many, &source);
}

static void show_progress(void *reader, uint32_t done)
{
	rc_progress_show(&((struct reader *)reader)->progress, done);
}

struct rc_error *rc_heap_scan_nodes(struct rc_heap_scan *scan)
{
	struct rc_graph *graph = scan->context.graph;
	RC_AUTO_FREE uint32_t *last_source =
		rc_calloc_large(graph->node_count, sizeof(*last_source));
	struct reader reader = { scan, rc_progress_start("Reading blocks", graph->node_count),
				 graph->edge_count, last_source, false };

	rc_graph_sort_edges(graph);
	find_settled(scan);
	if (!rc_graph_add_edges(
		    graph, graph->node_count,
		    (struct rc_edge_source){ read_quickly, read_slowly, show_progress, &reader }) ||
	    reader.overflowed)
		return rc_error_new(0, NULL, "a graph holds at most 4 billion references");
	for (uint32_t i = reader.edges_end; i < graph->edge_count; i++)
		RC_PUSH(scan->doubtful_edges.items, scan->doubtful_edges.count, i);
	return NULL;
}
