#include "model/graph/leaks.h"

#include <string.h>

#include "base/index.h"
#include "base/large.h"
#include "base/order.h"
#include "base/pool.h"
#include "model/graph/births.h"
#include "model/graph/components.h"
#include "model/graph/fixtures.h"
#include "model/graph/lost.h"

struct finder {
	struct rc_leaks *leaks;
	const struct rc_census *census;
	struct rc_reach *reach;
	struct rc_pool links;
	struct rc_pool shapes;
	uint32_t *leak_of; /* by node */
	uint32_t *anchor_of;
	/* By link: the last pass over a cycle that met it, counting from 1. */
	uint32_t *link_seen;
	uint32_t pass;
};

/* Returns the link's number, or RC_NONE if this pass has met it before. */
static uint32_t record_link(struct finder *finder, const struct rc_edge *edge)
{
	struct rc_type_edge link = rc_type_edge_of(finder->census, edge);
	uint32_t known = finder->links.count;
	uint32_t number = rc_pool_number(&finder->links, &link, sizeof(link));

	if (number == known)
		RC_PUSH(finder->link_seen, known, 0);
	if (finder->link_seen[number] == finder->pass)
		return RC_NONE;
	finder->link_seen[number] = finder->pass;
	return number;
}

static int compare_numbers(const void *left, const void *right)
{
	return RC_ASCENDING(*(const uint32_t *)left, *(const uint32_t *)right);
}

static uint32_t find_shape(struct finder *finder, const uint32_t *members, uint32_t count,
			   const uint32_t *component, bool certain, struct rc_birthplace born)
{
	const struct rc_graph *graph = finder->reach->graph;
	RC_AUTO_FREE uint32_t *key = NULL;
	uint32_t length = 0;

	RC_PUSH(key, length, certain);
	finder->pass++;
	for (const uint32_t *node = members; node < members + count; node++) {
		for (uint32_t i = graph->nodes[*node].first_edge; i < rc_edges_end(graph, *node);
		     i++) {
			const struct rc_edge *edge = &graph->edges[i];

			if (component[edge->to] != component[*node] ||
			    !rc_edge_holds(finder->reach, edge))
				continue;

			uint32_t link = record_link(finder, edge);

			if (link != RC_NONE)
				RC_PUSH(key, length, link);
		}
	}
	qsort(key + 1, length - 1, sizeof(*key), compare_numbers);
	RC_PUSH(key, length, born.function);
	RC_PUSH(key, length, born.file);
	RC_PUSH(key, length, born.line);
	return rc_pool_number(&finder->shapes, key, length * sizeof(*key));
}

static int compare_births(const struct rc_graph *graph, uint32_t left_node, uint32_t right_node)
{
	struct rc_birthplace left = rc_birthplace_of(graph, left_node);
	struct rc_birthplace right = rc_birthplace_of(graph, right_node);

	return RC_ASCENDING(!left.function, !right.function) ?: RC_ASCENDING(left.line, right.line) ?: RC_ASCENDING(left.function, right.function);
}

/* Instances come first, by name, so that every cycle of a shape starts at the same type. */
static uint32_t choose_anchor(const struct rc_census *census, const uint32_t *members,
			      uint32_t count)
{
	uint64_t least = UINT64_MAX;

	for (const uint32_t *node = members; node < members + count; node++) {
		uint64_t rank = (uint64_t)!rc_is_instance(census->graph, *node) << 63 |
				(uint64_t)rc_is_block(census->graph, *node) << 62 |
				(uint64_t)rc_row_of(census, *node) << 32 | *node;

		bool ties = node > members && rank >> 32 == least >> 32;
		int order = ties ? compare_births(census->graph, *node, (uint32_t)least) : 0;

		least = (order ? order < 0 : rank < least) ? rank : least;
	}
	return (uint32_t)least;
}

/* A ring of plain blocks, such as a linked list, has no counts that would keep it. */
static bool has_count(const struct rc_graph *graph, const uint32_t *members, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (graph->nodes[members[i]].strong)
			return true;
	return false;
}

static void add_cycle(void *context, const uint32_t *members, uint32_t count,
		      const uint32_t *component)
{
	struct finder *finder = context;
	struct rc_leaks *leaks = finder->leaks;
	uint8_t *flags = finder->reach->flags;

	if (!has_count(finder->reach->graph, members, count))
		return;

	bool certain = !(flags[*members] & RC_MAY_BE_REACHABLE);
	uint32_t anchor = choose_anchor(finder->census, members, count);
	uint32_t shape = find_shape(finder, members, count, component, certain,
				    rc_birthplace_of(finder->reach->graph, anchor));

	if (shape == leaks->count)
		RC_PUSH(leaks->items, leaks->count,
			(struct rc_leak){ .certain = certain, .smallest = UINT32_MAX });

	struct rc_leak *leak = &leaks->items[shape];

	leak->count++;
	if (count < leak->smallest) {
		leak->smallest = count;
		leak->ring.start = anchor;
	}
	if (count > leak->largest)
		leak->largest = count;
	flags[anchor] |= RC_IS_ANCHOR;
	for (const uint32_t *node = members; node < members + count; node++) {
		flags[*node] |= RC_IN_CYCLE;
		finder->leak_of[*node] = shape;
		finder->anchor_of[*node] = anchor;
	}
}

static bool is_within(const struct finder *finder, const struct rc_edge *edge, uint32_t anchor)
{
	return finder->reach->flags[edge->to] & RC_IN_CYCLE &&
	       finder->anchor_of[edge->to] == anchor && rc_edge_holds(finder->reach, edge);
}

static void add_link(struct finder *finder, struct rc_leak *leak, const struct rc_edge *edge)
{
	if (record_link(finder, edge) != RC_NONE)
		RC_PUSH(leak->links, leak->link_count, edge);
}

/* Lists the members breadth first, and returns the first edge that leads back to the anchor. */
static uint32_t walk_cycle(const struct finder *finder, uint32_t anchor, uint32_t *members,
			   uint32_t *via)
{
	const struct rc_graph *graph = finder->reach->graph;
	uint32_t count = 0;

	members[count++] = anchor;
	for (uint32_t next = 0; next < count; next++) {
		uint32_t node = members[next];

		for (uint32_t i = graph->nodes[node].first_edge; i < rc_edges_end(graph, node);
		     i++) {
			uint32_t to = graph->edges[i].to;

			if (!is_within(finder, &graph->edges[i], anchor) || via[to])
				continue;
			via[to] = i + 1;
			if (to != anchor)
				members[count++] = to;
		}
	}
	return via[anchor] - 1;
}

/* `via` is all zero for the members, and gets the index plus 1 of the edge to each. */
static void describe(struct finder *finder, struct rc_leak *leak, uint32_t *via)
{
	const struct rc_graph *graph = finder->reach->graph;
	RC_AUTO_FREE uint32_t *members = rc_calloc(leak->smallest, sizeof(*members));
	RC_AUTO_FREE uint32_t *ring = rc_calloc(leak->smallest, sizeof(*ring));
	uint32_t anchor = leak->ring.start;
	uint32_t length = 1;

	ring[0] = walk_cycle(finder, anchor, members, via);
	for (; graph->edges[ring[length - 1]].from != anchor; length++)
		ring[length] = via[graph->edges[ring[length - 1]].from] - 1;
	leak->ring = rc_path_of_edges(finder->census, ring, length, anchor);

	finder->pass++;
	while (length)
		add_link(finder, leak, &graph->edges[ring[--length]]);
	leak->ring_link_count = leak->link_count;
	for (const uint32_t *node = members; node < members + leak->smallest; node++)
		for (uint32_t i = graph->nodes[*node].first_edge; i < rc_edges_end(graph, *node);
		     i++)
			if (is_within(finder, &graph->edges[i], anchor))
				add_link(finder, leak, &graph->edges[i]);
}

struct lost_key {
	uint32_t row;
	struct rc_birthplace born;
};

/* Returns its index in `lost`. */
static uint32_t add_lost(struct finder *finder, uint32_t node, struct rc_index *groups)
{
	struct rc_leaks *leaks = finder->leaks;
	struct lost_key key = { rc_row_of(finder->census, node),
				rc_birthplace_of(finder->reach->graph, node) };
	uint32_t group = rc_index_add(groups, &key, NULL);

	if (group == leaks->lost_count)
		RC_PUSH(leaks->lost, leaks->lost_count,
			(struct rc_lost){ .row = &finder->census->rows[key.row], .example = node });
	leaks->lost[group].count++;
	return group;
}

/* Group numbers are those of `items`, then one for the abandoned tasks, then those of `lost`. */
static void assign_groups(struct finder *finder)
{
	const struct rc_reach *reach = finder->reach;
	struct rc_index groups = RC_SET_OF(struct lost_key);

	for (uint32_t i = reach->reachable; i < reach->ordered; i++) {
		uint32_t node = reach->order[i];

		if (reach->flags[node] & RC_IN_CYCLE)
			continue;
		if (!(reach->flags[node] & RC_IS_LOST)) {
			finder->leak_of[node] = finder->leak_of[rc_edge_to(reach, node)->from];
		} else if (rc_is_abandoned(reach, node)) {
			finder->leak_of[node] = finder->leaks->count;
			finder->leaks->abandoned_count++;
		} else {
			finder->leak_of[node] =
				finder->leaks->count + 1 + add_lost(finder, node, &groups);
		}
	}
	rc_index_clear(&groups);
}

static void describe_all(struct finder *finder)
{
	struct rc_leaks *leaks = finder->leaks;
	RC_AUTO_FREE uint32_t *via =
		rc_calloc_large(finder->reach->graph->node_count, sizeof(*via));
	RC_AUTO_FREE struct rc_contents *contents =
		rc_contents_of_groups(finder->census, finder->reach, finder->leak_of,
				      leaks->count + 1 + leaks->lost_count, NULL);

	for (uint32_t i = 0; i < leaks->count; i++) {
		leaks->items[i].contents = contents[i];
		describe(finder, &leaks->items[i], via);
	}
	leaks->abandoned = contents[leaks->count];
	for (uint32_t i = 0; i < leaks->lost_count; i++)
		leaks->lost[i].contents = contents[leaks->count + 1 + i];
}

static int compare_leaks(const void *left_item, const void *right_item, void *census)
{
	const struct rc_leak *left = left_item;
	const struct rc_leak *right = right_item;

	return RC_DESCENDING(left->contents.bytes, right->contents.bytes)
		       ?: RC_ASCENDING(rc_row_of(census, left->ring.start), rc_row_of(census, right->ring.start))
			       ?: RC_ASCENDING(left->ring.start, right->ring.start);
}

static int compare_lost(const void *left_item, const void *right_item)
{
	const struct rc_lost *left = left_item;
	const struct rc_lost *right = right_item;

	return RC_DESCENDING(left->contents.bytes, right->contents.bytes)
		       ?: RC_ASCENDING(left->row, right->row) ?: RC_ASCENDING(left->example, right->example);
}

static void sort_groups(struct finder *finder)
{
	struct rc_leaks *leaks = finder->leaks;
	const struct rc_reach *reach = finder->reach;
	RC_AUTO_FREE uint32_t *moved_to =
		rc_calloc(leaks->count + 1 + leaks->lost_count, sizeof(*moved_to));

	if (leaks->count)
		qsort_r(leaks->items, leaks->count, sizeof(*leaks->items), compare_leaks,
			(void *)finder->census);
	if (leaks->lost_count)
		qsort(leaks->lost, leaks->lost_count, sizeof(*leaks->lost), compare_lost);
	for (uint32_t i = 0; i < leaks->count; i++)
		moved_to[finder->leak_of[leaks->items[i].ring.start]] = i;
	moved_to[leaks->count] = RC_NONE;
	for (uint32_t i = 0; i < leaks->lost_count; i++)
		moved_to[finder->leak_of[leaks->lost[i].example]] = leaks->count + i;
	for (uint32_t i = reach->reachable; i < reach->ordered; i++)
		finder->leak_of[reach->order[i]] = moved_to[finder->leak_of[reach->order[i]]];
}

void rc_leaks_find(struct rc_leaks *leaks, const struct rc_census *census, struct rc_reach *reach)
{
	uint32_t node_count = reach->graph->node_count;

	*leaks = (struct rc_leaks){ 0 };
	rc_leak_fixture_cycles(reach);
	if (reach->reachable == node_count)
		return;

	uint32_t *leak_of = leaks->group_of = rc_calloc_large(node_count, sizeof(*leak_of));
	RC_AUTO_FREE uint32_t *anchor_of = rc_calloc_large(node_count, sizeof(*anchor_of));
	struct finder finder = {
		.leaks = leaks,
		.census = census,
		.reach = reach,
		.leak_of = leak_of,
		.anchor_of = anchor_of,
	};

	memset(leak_of, 0xff, node_count * sizeof(*leak_of));
	rc_visit_leaked_cycles(reach, add_cycle, &finder);
	rc_anchor_leaks(reach, census);
	assign_groups(&finder);
	describe_all(&finder);
	sort_groups(&finder);
	rc_pool_destroy(&finder.links);
	rc_pool_destroy(&finder.shapes);
	free(finder.link_seen);
}

void rc_leaks_suppress(struct rc_leaks *leaks, const struct rc_graph *graph,
		       const char *const *globs, size_t glob_count)
{
	for (struct rc_leak *leak = leaks->items; leak < leaks->items + leaks->count; leak++)
		for (uint32_t i = 0; i < leak->link_count; i++)
			leak->suppressed |= rc_type_matches_any(
				graph, rc_node_type(graph, leak->links[i]->from), globs,
				glob_count);
	for (uint32_t i = 0; i < leaks->lost_count; i++)
		leaks->lost[i].suppressed =
			rc_type_matches_any(graph, leaks->lost[i].row->type, globs, glob_count);
}

void rc_leaks_destroy(struct rc_leaks *leaks)
{
	for (uint32_t i = 0; i < leaks->count; i++)
		free(leaks->items[i].links);
	free(leaks->items);
	free(leaks->lost);
	free(leaks->group_of);
}
