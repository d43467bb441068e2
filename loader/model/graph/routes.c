#include "model/graph/routes.h"

#include "base/large.h"
#include "base/order.h"
#include "base/pool.h"

/* Only this many edges from the root distinguish routes. */
#define LONGEST_PREFIX 12
#define FNV_BASIS 0xcbf29ce484222325
#define FNV_PRIME 0x100000001b3

struct route_state {
	uint64_t prefix; /* a hash of the root and the first links */
	uint32_t owner;	 /* the last edge that leaves an instance, or RC_NONE */
	uint32_t length; /* of the prefix; LONGEST_PREFIX once it is complete */
};

static uint64_t mix_byte(uint64_t hash, uint8_t byte)
{
	return (hash ^ byte) * FNV_PRIME;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
	for (; *text; text++)
		hash = mix_byte(hash, *text);
	return mix_byte(hash, 0);
}

/* The names of types can be long, so each is hashed once. */
struct hasher {
	const struct rc_census *census;
	uint64_t *row_hashes;
};

static uint64_t mix_type(const struct hasher *hasher, uint64_t hash, uint32_t node)
{
	return (hash ^ hash >> 29 ^ hasher->row_hashes[rc_row_of(hasher->census, node)]) *
	       FNV_PRIME;
}

static uint64_t mix_edge(const struct hasher *hasher, uint64_t hash, const struct rc_edge *edge)
{
	hash = mix_byte(mix_type(hasher, hash, edge->from), edge->kind);
	return mix_text(hash, rc_graph_text(hasher->census->graph, edge->name));
}

static struct route_state start_route(const struct rc_reach *reach, uint32_t node)
{
	struct rc_root label = rc_root_label(reach, node);
	uint64_t hash =
		mix_byte(FNV_BASIS, rc_is_leaked(reach, node)
					    ? RC_ROOT_KINDS + !(reach->flags[node] & RC_IS_LOST)
					    : label.kind);

	if (!rc_label_is_incidental(label))
		hash = mix_text(hash, rc_graph_text(reach->graph, label.name));
	return (struct route_state){ hash, RC_NONE, 0 };
}

static bool repeats_class(const struct rc_census *census, const struct rc_reach *reach,
			  uint32_t node)
{
	if (!rc_is_instance(reach->graph, node) && !rc_is_block(reach->graph, node))
		return false;
	for (const struct rc_edge *edge = rc_edge_to(reach, node); edge;
	     edge = rc_edge_to(reach, edge->from))
		if (rc_row_of(census, edge->from) == rc_row_of(census, node))
			return true;
	return false;
}

static struct route_state follow(const struct hasher *hasher, const struct rc_reach *reach,
				 struct route_state state, uint32_t node)
{
	const struct rc_edge *edge = rc_edge_to(reach, node);

	if (rc_is_instance(reach->graph, edge->from))
		state.owner = reach->via[node];
	if (state.length == LONGEST_PREFIX || repeats_class(hasher->census, reach, node)) {
		state.length = LONGEST_PREFIX;
		return state;
	}
	state.prefix = mix_edge(hasher, state.prefix, edge);
	state.length++;
	return state;
}

static int compare_routes(const void *left_item, const void *right_item)
{
	const struct rc_route *left = left_item;
	const struct rc_route *right = right_item;

	return RC_DESCENDING(left->count, right->count) ?: RC_DESCENDING(left->key, right->key);
}

void rc_routes_find(struct rc_routes *routes, const struct rc_census *census,
		    const struct rc_reach *reach, const bool *wanted)
{
	const struct rc_graph *graph = reach->graph;
	RC_AUTO_FREE struct route_state *states =
		rc_calloc_large(graph->node_count, sizeof(*states));
	RC_AUTO_FREE uint64_t *row_hashes = rc_calloc(census->row_count, sizeof(*row_hashes));
	RC_AUTO_POOL struct rc_pool keys = { 0 };
	struct hasher hasher = { census, row_hashes };

	*routes = (struct rc_routes){ 0 };
	for (uint32_t row = 0; row < census->row_count; row++)
		row_hashes[row] = mix_text(FNV_BASIS, census->rows[row].name);
	for (uint32_t i = 0; i < reach->ordered; i++) {
		uint32_t node = reach->order[i];
		const struct rc_edge *edge = rc_edge_to(reach, node);

		states[node] = edge ? follow(&hasher, reach, states[edge->from], node)
				    : start_route(reach, node);
		if (!wanted[rc_row_of(census, node)])
			continue;

		uint64_t key = mix_type(&hasher, states[node].prefix, node);

		if (states[node].owner != RC_NONE)
			key = mix_edge(&hasher, key, &graph->edges[states[node].owner]);

		uint32_t route = rc_pool_number(&keys, &key, sizeof(key));

		if (route == routes->count)
			RC_PUSH(routes->items, routes->count,
				(struct rc_route){ key, rc_row_of(census, node), node, 0, 0 });
		routes->items[route].count++;
		routes->items[route].bytes += graph->nodes[node].size;
	}
	if (routes->count)
		qsort(routes->items, routes->count, sizeof(*routes->items), compare_routes);
}
