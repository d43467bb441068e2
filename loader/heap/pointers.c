/*
 * Reading words as pointers. To call a node lost is to say that nothing points to it, so any word
 * that could lead to a node counts: with tags in its top or bottom bits, or into the node's middle.
 */
#include "base/large.h"
#include "base/progress.h"
#include "heap/scan.h"

#define NODES_PER_DRAW 16384
#define ADDRESS_MASK ((1ULL << RC_ADDRESS_BITS) - 1)
/* A Swift object's count word has these bits, and its side table's address shifted right. */
#define SHIFTED_BITS (3ULL << 62)
#define SHIFT 3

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
	if ((word & SHIFTED_BITS) == SHIFTED_BITS) {
		struct rc_pointer table = find_target(scan, word << SHIFT, all);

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

	return (piece && (all || piece->wanted)) || (word & SHIFTED_BITS) == SHIFTED_BITS;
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
	struct rc_space *space = scan->context.space;
	const struct rc_address_index index = scan->index;
	size_t i = rc_space_at(space, span.start, 1) ? space->last_run
						     : rc_space_run_from(space, span.start);

	for (; i < space->run_count && space->runs[i].start < span.end; i++) {
		const struct rc_run *run = &space->runs[i];
		uint64_t slot = rc_round_up(rc_greater(run->start, span.start), 8);
		uint64_t end = rc_lesser(run->end, span.end);
		const uint8_t *bytes = space->buffer + run->offset + (slot - run->start);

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

static void find_settled(struct rc_heap_scan *scan)
{
	const struct rc_graph *graph = scan->context.graph;
	RC_AUTO_FREE uint32_t *typed = rc_calloc_large(graph->node_count, sizeof(*typed));

	for (uint32_t i = 0; i < graph->edge_count; i++) {
		const struct rc_edge *edge = &graph->edges[i];

		if (graph->edge_count - i > RC_LOOK_AHEAD)
			__builtin_prefetch(&typed[edge[RC_LOOK_AHEAD].to]);
		typed[edge->to] += edge->strength == RC_EDGE_STRONG && !edge->guessed;
	}
	scan->settled = rc_calloc(RC_SET_WORDS(graph->node_count), sizeof(*scan->settled));
	for (uint32_t node = 0; node < graph->node_count; node++) {
		const struct rc_node *item = &graph->nodes[node];

		if (item->flags & RC_NODE_PINNED ||
		    (item->flags & RC_NODE_TRACED ? scan->origins[node].owned && typed[node]
						  : typed[node] >= item->strong))
			rc_set_add(scan->settled, node);
		else
			rc_address_index_want(&scan->index, rc_heap_span_of(scan, node));
	}
}

struct source {
	uint32_t node;
	uint32_t edges_end; /* of the edges that the runtimes made */
	bool may_own;
	bool marked;
	uint32_t *last_source; /* by target: the last node, plus 1, that has an edge to it */
	bool overflowed;
};

static void mark_known_targets(const struct rc_graph *graph, struct source *source)
{
	uint32_t end = source->node + 1 < graph->node_count ? rc_edges_end(graph, source->node)
							    : source->edges_end;

	for (uint32_t i = graph->nodes[source->node].first_edge; i < end; i++)
		source->last_source[graph->edges[i].to] = source->node + 1;
	source->marked = true;
}

static void add_guess(struct rc_heap_scan *scan, struct rc_pointer pointer, void *context)
{
	struct rc_graph *graph = scan->context.graph;
	struct source *source = context;
	bool to_object = rc_set_has(scan->objects, pointer.node);
	bool counts = to_object && source->may_own && pointer.exact;

	if (!source->marked)
		mark_known_targets(graph, source);
	if (pointer.node == source->node || source->last_source[pointer.node] == source->node + 1)
		return;
	source->overflowed |= graph->edge_count >= RC_GRAPH_LIMIT;
	if (source->overflowed)
		return;
	/* Each word may be a reference that the object counts. Of others, one says it all. */
	if (!counts)
		source->last_source[pointer.node] = source->node + 1;
	rc_graph_add_edge(
		graph, (struct rc_edge){
			       .from = source->node,
			       .to = pointer.node,
			       .key = pointer.slot - graph->nodes[source->node].address,
			       .kind = RC_EDGE_UNKNOWN,
			       .strength = counts || !to_object ? RC_EDGE_STRONG : RC_EDGE_UNOWNED,
			       .guessed = true,
		       });
}

struct rc_error *rc_heap_scan_nodes(struct rc_heap_scan *scan)
{
	struct rc_graph *graph = scan->context.graph;
	struct rc_progress_step progress = rc_progress_start("Reading blocks", graph->node_count);

	rc_graph_sort_edges(graph);
	find_settled(scan);

	RC_AUTO_FREE uint32_t *last_source = rc_calloc(graph->node_count, sizeof(*last_source));
	struct source source = { .edges_end = graph->edge_count, .last_source = last_source };

	for (uint32_t node = 0; node < graph->node_count; node++) {
		struct rc_node_origin origin = scan->origins[node];

		if (node % NODES_PER_DRAW == 0)
			rc_progress_show(&progress, node);
		/* The size of an object outside a block is only its own claim. */
		if (origin.words == RC_WORDS_ARE_DATA || !origin.extent)
			continue;
		source.node = node;
		source.marked = false;
		/* The real holder might be in memory that was not read. */
		source.may_own = origin.words == RC_WORDS_MAY_OWN && scan->exact;
		visit_words(scan, rc_heap_span_of(scan, node), false, add_guess, &source);
	}
	return source.overflowed
		       ? rc_error_new(0, NULL, "a graph holds at most 4 billion references")
		       : NULL;
}
