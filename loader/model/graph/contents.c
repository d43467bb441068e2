#include "model/graph/contents.h"

#include <string.h>

#include "base/large.h"
#include "base/order.h"

struct tally {
	const struct rc_census *census;
	struct rc_share *by_row;
	uint32_t *rows_seen;
	uint32_t seen_count;
	/* A running vote for the commonest closure: the leader, and by how much it leads. */
	uint32_t closure;
	uint32_t lead;
};

static void vote(struct tally *tally, uint32_t node)
{
	const struct rc_graph *graph = tally->census->graph;

	if (!graph->nodes[node].detail || rc_node_type(graph, node)->kind == RC_OBJECT_TASK)
		return;
	if (!tally->lead)
		tally->closure = node;
	if (graph->nodes[node].detail != graph->nodes[tally->closure].detail) {
		tally->lead--;
		return;
	}
	tally->lead++;
	if (rc_node_type(graph, node)->line)
		tally->closure = node;
}

static void add(struct tally *tally, uint32_t node)
{
	uint32_t row = rc_row_of(tally->census, node);
	struct rc_share *share = &tally->by_row[row];

	rc_read_ahead(&tally->census->graph->nodes[node]);
	if (!share->count++)
		tally->rows_seen[tally->seen_count++] = row;
	share->row = &tally->census->rows[row];
	share->bytes += tally->census->graph->nodes[node].size;
	vote(tally, node);
}

static int compare_rows(const void *left_row, const void *right_row, void *by_row)
{
	const struct rc_share *left = (struct rc_share *)by_row + *(const uint32_t *)left_row;
	const struct rc_share *right = (struct rc_share *)by_row + *(const uint32_t *)right_row;

	return RC_DESCENDING(left->bytes, right->bytes) ?: RC_ASCENDING(left, right);
}

/* Also empties the tally. */
static struct rc_contents sum_up(struct tally *tally)
{
	struct rc_contents contents = { .closure = RC_NONE };

	qsort_r(tally->rows_seen, tally->seen_count, sizeof(uint32_t), compare_rows, tally->by_row);
	for (int pass = 0; pass < 2; pass++) {
		size_t limit = pass ? RC_CONTENT_TYPES : RC_CONTENT_TYPES / 2;

		for (uint32_t i = 0; i < tally->seen_count; i++) {
			struct rc_share *share = &tally->by_row[tally->rows_seen[i]];
			bool fits = contents.type_count < limit;

			if (!share->count ||
			    (!pass &&
			     !(fits && rc_is_own_class(tally->census->graph, share->row->type))))
				continue;
			if (fits)
				contents.types[contents.type_count++] = *share;
			*(rc_row_is_block(share->row) ? &contents.blocks : &contents.objects) +=
				share->count;
			contents.bytes += share->bytes;
			*share = (struct rc_share){ 0 };
		}
	}
	/* One that is rare beside the group's biggest class explains little of the group. */
	if (tally->lead > 1 && tally->lead >= contents.types[0].count / 2)
		contents.closure = tally->closure;
	tally->seen_count = tally->lead = 0;
	return contents;
}

/* `seen` has the last group, counting from 1, that was found to share each node. */
static void add_shared(struct tally *tally, const struct rc_reach *reach, const uint32_t *group_of,
		       uint32_t *seen, uint32_t node)
{
	const struct rc_graph *graph = reach->graph;
	uint32_t group = group_of[node];

	for (uint32_t i = graph->nodes[node].first_edge; i < rc_edges_end(graph, node); i++) {
		uint32_t to = graph->edges[i].to;

		if (group_of[to] == group || seen[to] == group + 1 || !rc_is_instance(graph, to) ||
		    !rc_edge_holds(reach, &graph->edges[i]))
			continue;
		seen[to] = group + 1;
		add(tally, to);
	}
}

struct rc_contents *rc_contents_of_groups(const struct rc_census *census,
					  const struct rc_reach *reach, const uint32_t *group_of,
					  uint32_t group_count, struct rc_contents **shared)
{
	uint32_t node_count = census->graph->node_count;
	struct rc_contents *contents = rc_calloc(group_count, sizeof(*contents));
	RC_AUTO_FREE struct rc_share *by_row = rc_calloc(census->row_count, sizeof(*by_row));
	RC_AUTO_FREE uint32_t *rows_seen = rc_calloc(census->row_count, sizeof(*rows_seen));
	RC_AUTO_FREE uint32_t *first = rc_calloc(group_count, sizeof(*first));
	RC_AUTO_FREE uint32_t *next = rc_calloc_large(node_count, sizeof(*next));
	RC_AUTO_FREE uint32_t *seen = rc_calloc(shared ? node_count : 0, sizeof(*seen));
	struct tally tally = { census, by_row, rows_seen, .closure = RC_NONE };

	memset(first, 0xff, group_count * sizeof(*first));
	for (uint32_t node = node_count; node--;) {
		if (group_of[node] == RC_NONE)
			continue;
		next[node] = first[group_of[node]];
		first[group_of[node]] = node;
	}
	if (shared)
		*shared = rc_calloc(group_count, sizeof(**shared));
	for (uint32_t group = 0; group < group_count; group++) {
		for (uint32_t node = first[group]; node != RC_NONE; node = next[node])
			add(&tally, node);
		contents[group] = sum_up(&tally);
		if (!shared)
			continue;
		for (uint32_t node = first[group]; node != RC_NONE; node = next[node])
			add_shared(&tally, reach, group_of, seen, node);
		(*shared)[group] = sum_up(&tally);
	}
	return contents;
}
