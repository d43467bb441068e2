#include "model/graph/retainers.h"

#include "base/index.h"
#include "base/order.h"

/* What tells a branch from its siblings. */
struct way {
	uint32_t parent;
	uint32_t row; /* or the kind of a root */
	uint32_t owner_row;
	rc_text_id name; /* of the field or the root */
	rc_text_id function;
	uint16_t kind;
	uint16_t shared;
};

struct known_way {
	struct way key;
	uint32_t branch;
};

/* Here the branches are in the order of first sight, so a parent comes before its children. */
struct builder {
	const struct rc_heap_analysis *analysis;
	struct rc_index ways;
	struct rc_retainer *items;
	uint32_t count;
};

static const struct rc_edge *field_of(const struct rc_reach *reach, uint32_t node)
{
	const struct rc_edge *edge = rc_edge_to(reach, node);

	if (!edge || !edge->name || edge->kind == RC_EDGE_CAPTURE || edge->kind == RC_EDGE_FRAME)
		return NULL;
	return edge;
}

static struct way way_to(const struct rc_heap_analysis *analysis, uint32_t parent, uint32_t node)
{
	const struct rc_edge *edge = rc_edge_to(&analysis->reach, node);
	const struct rc_edge *field = field_of(&analysis->reach, node);
	bool direct = !edge || edge->from == analysis->dominators.parent[node];
	bool closure = rc_node_type(analysis->graph, node)->kind == RC_OBJECT_CLOSURE;

	return (struct way){
		.parent = parent,
		.row = rc_row_of(&analysis->census, node),
		.owner_row = edge && (field || direct) ? rc_row_of(&analysis->census, edge->from)
						       : RC_NONE,
		.name = field ? field->name : 0,
		.function = closure ? analysis->graph->nodes[node].detail : 0,
		.kind = RC_RETAINER_OBJECTS,
		.shared = !direct,
	};
}

/*
 * The branch above that the node repeats, or RC_NONE. Blocks, closures and collections of one type
 * are often unrelated, so those must also be held in the same way.
 */
static uint32_t find_repeated(const struct builder *builder, const struct way *way, uint32_t node)
{
	const struct rc_heap_analysis *analysis = builder->analysis;

	for (uint32_t at = way->parent; builder->items[at].kind == RC_RETAINER_OBJECTS;
	     at = builder->items[at].parent) {
		const struct rc_retainer *above = &builder->items[at];
		struct way other = way_to(analysis, above->parent, above->example);

		if (other.row == way->row && other.function == way->function &&
		    (rc_is_instance(analysis->graph, node) ||
		     (other.owner_row == way->owner_row && other.name == way->name)))
			return at;
	}
	return RC_NONE;
}

static uint32_t add_branch(struct builder *builder, struct way way, uint32_t node)
{
	bool added;
	struct known_way *known = rc_index_item(&builder->ways, &way, &added);

	if (!added)
		return known->branch;
	known->branch = find_repeated(builder, &way, node);
	if (known->branch != RC_NONE) {
		builder->items[known->branch].recursive = true;
		return known->branch;
	}

	struct rc_retainer branch = {
		.parent = way.parent,
		.depth = builder->items[way.parent].depth + 1,
		.example = node,
		.field = way.kind == RC_RETAINER_OBJECTS && way.name
				 ? field_of(&builder->analysis->reach, node)
				 : NULL,
		.kind = way.kind,
		.shared = way.shared,
	};

	RC_PUSH(builder->items, builder->count, branch);
	return known->branch = builder->count - 1;
}

static enum rc_retainer_kind kind_of_leak(const struct rc_leaks *leaks, uint32_t node)
{
	uint32_t group = leaks->group_of[node];

	if (group == RC_NONE)
		return RC_RETAINER_ABANDONED;
	if (group < leaks->count)
		return leaks->items[group].suppressed ? RC_RETAINER_SUPPRESSED : RC_RETAINER_CYCLES;
	return leaks->lost[group - leaks->count].suppressed ? RC_RETAINER_SUPPRESSED
							    : RC_RETAINER_LOST;
}

/* For a node that nothing dominates, whose shortest path begins at `start`. */
static uint32_t heading_of(struct builder *builder, uint32_t node, uint32_t start)
{
	const struct rc_heap_analysis *analysis = builder->analysis;

	if (rc_is_leaked(&analysis->reach, node))
		return add_branch(builder,
				  (struct way){ .kind = kind_of_leak(&analysis->leaks, node) },
				  node);

	struct rc_root label = rc_root_label(&analysis->reach, start);
	struct way way = {
		.row = label.kind,
		.name = rc_label_is_incidental(label) ? 0 : label.name,
		.kind = RC_RETAINER_ROOT,
		.shared = node != start,
	};

	if (way.shared)
		way.parent = add_branch(builder, (struct way){ .kind = RC_RETAINER_SHARED }, node);
	return add_branch(builder, way, start);
}

static void find_starts(const struct rc_reach *reach, uint32_t *start_of)
{
	for (uint32_t i = 0; i < reach->reachable; i++) {
		const struct rc_edge *edge = rc_edge_to(reach, reach->order[i]);

		start_of[reach->order[i]] = edge ? start_of[edge->from] : reach->order[i];
	}
}

static uint32_t branch_for(struct builder *builder, uint32_t parent, uint32_t node)
{
	const struct rc_heap_analysis *analysis = builder->analysis;
	struct way way = way_to(analysis, parent, node);
	uint32_t known = rc_index_find(&builder->ways, &way);

	if (known != RC_NOT_FOUND)
		return ((struct known_way *)rc_index_at(&builder->ways, known))->branch;
	if (builder->items[parent].depth == RC_RETAINER_LEVELS)
		way.parent = builder->items[parent].parent;
	else if (builder->ways.count >= RC_MOST_RETAINERS &&
		 analysis->dominators.retained[node] <= analysis->bytes / (RC_MOST_RETAINERS / 100))
		way.parent = add_branch(builder, (struct way){ .kind = RC_RETAINER_MANY }, node);
	else
		return add_branch(builder, way, node);
	return add_branch(
		builder,
		(struct way){ way.parent, way.row, RC_NONE, .kind = way.kind, .shared = true },
		node);
}

static void merge_nodes(struct builder *builder)
{
	const struct rc_heap_analysis *analysis = builder->analysis;
	const struct rc_dominators *dominators = &analysis->dominators;
	const struct rc_graph *graph = analysis->graph;
	RC_AUTO_FREE uint32_t *branch_of = rc_calloc_large(graph->node_count, sizeof(*branch_of));

	/* Each start is read just before the node's branch takes its place. */
	find_starts(&analysis->reach, branch_of);
	for (uint32_t place = 0; place < graph->node_count; place++) {
		uint32_t node = dominators->tree[place];
		uint32_t parent = dominators->parent[node];
		uint32_t far =
			rc_ahead(dominators->tree, graph->node_count, place, 2 * RC_LOOK_AHEAD);
		uint32_t near = rc_ahead(dominators->tree, graph->node_count, place, RC_LOOK_AHEAD);

		__builtin_prefetch(&graph->nodes[far]);
		__builtin_prefetch(&dominators->parent[far]);
		__builtin_prefetch(&analysis->reach.via[far]);
		__builtin_prefetch(&analysis->reach.flags[far]);
		__builtin_prefetch(rc_edge_to(&analysis->reach, near));
		branch_of[node] =
			branch_for(builder,
				   parent == RC_NONE ? heading_of(builder, node, branch_of[node])
						     : branch_of[parent],
				   node);
		builder->items[branch_of[node]].own_bytes += graph->nodes[node].size;
		builder->items[branch_of[node]].own_nodes++;
	}
	for (uint32_t i = builder->count; i--;) {
		struct rc_retainer *branch = &builder->items[i];

		branch->bytes += branch->own_bytes;
		branch->nodes += branch->own_nodes;
		if (!i)
			break;
		builder->items[branch->parent].bytes += branch->bytes;
		builder->items[branch->parent].nodes += branch->nodes;
	}
}

/* A parent comes before a child of the same size. */
static int compare_branches(const void *left_index, const void *right_index, void *items)
{
	const struct rc_retainer *left =
		(struct rc_retainer *)items + *(const uint32_t *)left_index;
	const struct rc_retainer *right =
		(struct rc_retainer *)items + *(const uint32_t *)right_index;

	return RC_DESCENDING(left->bytes, right->bytes) ?: RC_ASCENDING(left, right);
}

struct family {
	uint32_t first_child; /* 0 for none */
	uint32_t next_sibling;
};

static void list_branch(struct rc_retainers *tree, const struct rc_retainer *items,
			const struct family *families, uint32_t at, uint32_t parent)
{
	struct rc_retainer branch = items[at];
	struct rc_retainer rest = {
		.bytes = branch.bytes - branch.own_bytes,
		.nodes = branch.nodes - branch.own_nodes,
		.parent = tree->count,
		.depth = branch.depth + 1,
		.example = RC_NONE,
		.kind = RC_RETAINER_REST,
	};

	branch.parent = parent;
	RC_PUSH(tree->items, tree->count, branch);
	for (uint32_t child = families[at].first_child; child;
	     child = families[child].next_sibling) {
		list_branch(tree, items, families, child, rest.parent);
		rest.bytes -= items[child].bytes;
		rest.nodes -= items[child].nodes;
	}
	if (!rest.nodes)
		return;
	rest.own_bytes = rest.bytes;
	rest.own_nodes = rest.nodes;
	tree->left_out += rest.bytes;
	RC_PUSH(tree->items, tree->count, rest);
}

static struct rc_retainers keep_biggest(struct rc_retainer *items, uint32_t count, uint32_t most)
{
	RC_AUTO_FREE uint32_t *ranked = rc_calloc(count, sizeof(*ranked));
	RC_AUTO_FREE struct family *families = rc_calloc(count, sizeof(*families));
	uint32_t kept = most && most < count ? most : count;
	struct rc_retainers tree = { 0 };

	for (uint32_t i = 0; i < count; i++)
		ranked[i] = i;
	qsort_r(ranked, count, sizeof(*ranked), compare_branches, items);
	tree.least = kept < count ? items[ranked[kept - 1]].bytes : 0;
	while (--kept) {
		struct family *parent = &families[items[ranked[kept]].parent];

		families[ranked[kept]].next_sibling = parent->first_child;
		parent->first_child = ranked[kept];
	}
	list_branch(&tree, items, families, 0, RC_NONE);
	return tree;
}

struct rc_retainers rc_retainers_find(const struct rc_heap_analysis *analysis, uint32_t most)
{
	struct builder builder = { .analysis = analysis, .ways = RC_INDEX_OF(struct known_way) };

	RC_PUSH(builder.items, builder.count,
		(struct rc_retainer){ .parent = RC_NONE, .example = RC_NONE });
	merge_nodes(&builder);
	rc_index_clear(&builder.ways);

	struct rc_retainers tree = keep_biggest(builder.items, builder.count, most);

	free(builder.items);
	return tree;
}
