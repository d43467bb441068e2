/*
 * A word that looks like a pointer may be stale, borrowed or unowned. It becomes a strong edge only
 * where it explains a part of a strong count that nothing surer does. Otherwise it is an unowned
 * edge, and the object lives while anything alive points to it. So doubt can hide a leak, but not
 * make one up.
 */
#include "base/alloc.h"
#include "heap/scan.h"

/* Of an object whose count its typed edges do not explain. */
struct tally {
	uint32_t held;	    /* strong edges that stay */
	uint32_t labels;    /* from roots */
	uint32_t unowned;   /* known edges of that strength */
	uint32_t fields;    /* guesses from declared fields, which go before the others */
	uint32_t guesses;   /* from other fields, and from blocks */
	uint32_t last_task; /* the last task that points to it, plus 1 */
	bool doubtful;	    /* a guess holds it that may be a stale or borrowed word */
	bool pointed_to;    /* by a root, or by an edge that explains no count */
	bool fields_confirmed;
	bool guesses_confirmed;
};

struct filter {
	struct rc_heap_scan *scan;
	struct rc_graph *graph;
	/* The objects that have a tally, and how many do below each word of that set. */
	uint64_t *open;
	uint32_t *below;
	struct tally *tallies;
	uint32_t *nodes; /* of the tallies */
	uint32_t count;
	/* The doubtful edges of the scan, which in most heaps are few. */
	uint32_t *edges;
	uint32_t edge_count;
};

/* No guess at it can be right, and no other pointer is needed to keep it alive. */
static bool is_explained(const struct filter *filter, uint32_t node)
{
	return rc_set_has(filter->scan->explained, node);
}

static void make_tallies(struct filter *filter)
{
	const struct rc_graph *graph = filter->graph;
	size_t words = RC_SET_WORDS(graph->node_count);

	for (uint32_t node = 0;
	     (node = rc_next_outside(filter->scan->explained, node)) < graph->node_count; node++)
		if (!(graph->nodes[node].flags & RC_NODE_TRACED))
			RC_PUSH(filter->nodes, filter->count, node);
	filter->tallies = rc_calloc(filter->count, sizeof(*filter->tallies));
	filter->open = rc_calloc(words, sizeof(*filter->open));
	filter->below = rc_calloc(words, sizeof(*filter->below));
	for (uint32_t i = 0; i < filter->count; i++) {
		rc_set_add(filter->open, filter->nodes[i]);
		filter->tallies[i].held = filter->scan->typed[filter->nodes[i]];
	}
	for (size_t i = 1; i < words; i++)
		filter->below[i] = filter->below[i - 1] + rc_count_bits(filter->open[i - 1]);
}

/* Null if the node has none. */
static struct tally *tally_of(const struct filter *filter, uint32_t node)
{
	uint64_t up_to = filter->open[node / 64] << (63 - node % 64);

	return up_to >> 63 ? &filter->tallies[filter->below[node / 64] + rc_count_bits(up_to) - 1]
			   : NULL;
}

static bool is_guess(const struct rc_edge *edge)
{
	return edge->guessed && edge->strength == RC_EDGE_STRONG;
}

/* Null for a node that no runtime identified. */
static const struct rc_runtime_reader *runtime_of(const struct rc_heap_scan *scan, uint32_t node)
{
	return scan->origins[node].identified ? &scan->runtimes[scan->origins[node].runtime] : NULL;
}

/* Such a field owns its object, unless the counts say that it cannot. */
static bool is_declared_field(const struct rc_heap_scan *scan, const struct rc_edge *edge)
{
	const struct rc_runtime_reader *runtime = runtime_of(scan, edge->from);

	return edge->kind != RC_EDGE_UNKNOWN && runtime && runtime->ops->keeps_unconfirmed_fields;
}

static void count_edges(const struct filter *filter)
{
	const struct rc_graph *graph = filter->graph;

	for (uint32_t i = 0; i < filter->edge_count; i++) {
		const struct rc_edge *edge = &graph->edges[filter->edges[i]];
		struct tally *tally = tally_of(filter, edge->to);

		if (!tally)
			continue;
		if (is_guess(edge) && is_declared_field(filter->scan, edge))
			tally->fields++;
		else if (is_guess(edge))
			tally->guesses += edge->kind != RC_EDGE_FRAME;
		tally->unowned += edge->strength == RC_EDGE_UNOWNED && !edge->guessed;
		tally->pointed_to |= edge->strength == RC_EDGE_UNOWNED;
	}
}

static void count_labels(const struct filter *filter, bool stacks)
{
	const struct rc_graph *graph = filter->graph;

	for (uint32_t i = 0; i < graph->root_count; i++) {
		struct tally *tally = tally_of(filter, graph->roots[i].node);

		if (tally && (graph->roots[i].kind == RC_ROOT_STACK) == stacks) {
			tally->labels++;
			tally->pointed_to = true;
		}
	}
}

static int64_t room_in(const struct filter *filter, uint32_t node, const struct tally *tally)
{
	return (int64_t)filter->graph->nodes[node].strong - tally->held - tally->labels;
}

/* An async frame may have several copies of one reference, so count one for each task. */
static void filter_frame_guesses(const struct filter *filter)
{
	struct rc_graph *graph = filter->graph;

	for (uint32_t i = 0; i < filter->edge_count; i++) {
		struct rc_edge *edge = &graph->edges[filter->edges[i]];
		struct tally *tally = is_guess(edge) && edge->kind == RC_EDGE_FRAME
					      ? tally_of(filter, edge->to)
					      : NULL;

		if (!tally)
			continue;
		if (edge->to == edge->from || tally->last_task == edge->from + 1) {
			edge->to = RC_NONE;
			continue;
		}
		tally->last_task = edge->from + 1;
		if (room_in(filter, edge->to, tally) > 0) {
			tally->held++;
			tally->doubtful = true;
		} else {
			edge->strength = RC_EDGE_UNOWNED;
			tally->pointed_to = true;
		}
	}
}

/* If the count cannot explain all the guesses at an object, none is believed. */
static bool counts_confirm_guesses(const struct filter *filter, uint32_t node,
				   const struct tally *tally, uint32_t guesses)
{
	const struct rc_runtime_reader *runtime = runtime_of(filter->scan, node);

	return guesses && guesses <= room_in(filter, node, tally) &&
	       (!runtime || !runtime->ops->unowned_count ||
		runtime->ops->unowned_count(runtime->reader, filter->graph->nodes[node].address) <=
			tally->unowned);
}

static void filter_field_guesses(const struct filter *filter)
{
	struct rc_graph *graph = filter->graph;

	for (uint32_t i = 0; i < filter->count; i++) {
		struct tally *tally = &filter->tallies[i];
		uint32_t node = filter->nodes[i];

		tally->fields_confirmed =
			counts_confirm_guesses(filter, node, tally, tally->fields);
		tally->guesses_confirmed =
			counts_confirm_guesses(filter, node, tally, tally->fields + tally->guesses);
	}
	for (uint32_t i = 0; i < filter->edge_count; i++) {
		struct rc_edge *edge = &graph->edges[filter->edges[i]];
		struct tally *tally =
			edge->to != RC_NONE && is_guess(edge) && edge->kind != RC_EDGE_FRAME
				? tally_of(filter, edge->to)
				: NULL;

		if (!tally)
			continue;

		bool declared = is_declared_field(filter->scan, edge);

		if (declared ? tally->fields_confirmed : tally->guesses_confirmed) {
			tally->held++;
			tally->doubtful |= !declared;
		} else {
			edge->strength = RC_EDGE_UNOWNED;
			tally->pointed_to = true;
		}
	}
}

/* Where a stale word may have explained the count, the real holder is among the other pointers. */
static void mark_traced(const struct filter *filter)
{
	struct rc_graph *graph = filter->graph;

	for (uint32_t i = 0; filter->scan->exact && i < filter->count; i++) {
		const struct tally *tally = &filter->tallies[i];
		uint32_t node = filter->nodes[i];

		if (filter->scan->origins[node].extent &&
		    !rc_set_has(filter->scan->settled, node) &&
		    (tally->held < graph->nodes[node].strong ||
		     (tally->doubtful && tally->pointed_to)))
			graph->nodes[node].flags |= RC_NODE_TRACED;
	}
}

/* An object whose count has room for a root that points to it is alive in any case. */
static bool depends_on_pointers(const struct filter *filter, uint32_t node)
{
	const struct rc_node *target = &filter->graph->nodes[node];
	const struct tally *tally = tally_of(filter, node);

	return target->flags & RC_NODE_TRACED &&
	       !(tally && tally->labels && tally->held < target->strong);
}

static bool is_needed(const struct filter *filter, struct rc_edge *edge)
{
	if (!edge->guessed)
		return true;
	if (is_explained(filter, edge->to))
		edge->strength = edge->strength ?: RC_EDGE_UNOWNED;
	else if (edge->strength == RC_EDGE_STRONG || depends_on_pointers(filter, edge->to))
		return true;
	return is_declared_field(filter->scan, edge);
}

/* It counts the guesses that stay, and uses up the list of edges. */
static void drop_needless_edges(const struct filter *filter)
{
	struct rc_graph *graph = filter->graph;
	/* Few of its pages are ever touched. */
	uint32_t *guessed = rc_calloc(graph->node_count, sizeof(*guessed));
	uint32_t count = 0;

	for (uint32_t i = 0; i < filter->edge_count; i++) {
		struct rc_edge *edge = &graph->edges[filter->edges[i]];

		if (edge->to == RC_NONE || !is_needed(filter, edge))
			filter->edges[count++] = filter->edges[i];
		else if (is_guess(edge))
			guessed[edge->to]++;
	}
	rc_graph_remove_edges(graph, filter->edges, count);
	graph->degrees = (struct rc_degrees){ filter->scan->typed, guessed };
	filter->scan->typed = NULL;
}

void rc_heap_filter_guesses(struct rc_heap_scan *scan)
{
	struct filter filter = { .scan = scan,
				 .graph = scan->context.graph,
				 .edges = scan->doubtful_edges.items,
				 .edge_count = scan->doubtful_edges.count };

	make_tallies(&filter);
	count_edges(&filter);
	count_labels(&filter, false);
	/* Before stacks, where a thread that once ran the task has left the same words. */
	filter_frame_guesses(&filter);
	count_labels(&filter, true);
	filter_field_guesses(&filter);
	mark_traced(&filter);
	drop_needless_edges(&filter);
	free(filter.nodes);
	free(filter.open);
	free(filter.below);
	free(filter.tallies);
}
