#include "model/graph/growth.h"

#include <string.h>

#include "base/alloc.h"
#include "base/order.h"

/* For each row of one snapshot's census: whether it grew, and its index in the changed types. */
struct side {
	bool *grew;
	uint32_t *type_of_row;
};

static bool is_block(const struct rc_type_growth *type)
{
	return (type->after.type && rc_row_is_block(&type->after)) ||
	       (type->before.type && rc_row_is_block(&type->before));
}

static bool is_wanted(const struct rc_growth *growth, const struct rc_type_growth *type,
		      uint64_t min_delta)
{
	const struct rc_heap_query *query = growth->after->query;
	const struct rc_graph *graph = (type->after.type ? growth->after : growth->before)->graph;

	if (is_block(type) && !growth->has_blocks)
		return false;
	if (query->type_count && !rc_type_matches_any(graph, type->after.type ?: type->before.type,
						      query->types, query->type_count))
		return false;
	return (rc_count_gained(type) || rc_bytes_gained(type)) &&
	       (uint64_t)llabs(rc_count_gained(type)) >= min_delta;
}

/* For each row of the census, what of it is lost and not suppressed. */
static struct rc_census_row *lost_rows(const struct rc_heap_analysis *analysis)
{
	struct rc_census_row *rows = rc_calloc(analysis->census.row_count, sizeof(*rows));

	for (uint32_t i = 0; i < analysis->leaks.lost_count; i++) {
		const struct rc_lost *lost = &analysis->leaks.lost[i];
		struct rc_census_row *row = &rows[lost->row - analysis->census.rows];

		if (lost->suppressed)
			continue;
		row->type = lost->row->type;
		row->count += lost->count;
		row->retained = row->bytes += lost->contents.bytes;
	}
	return rows;
}

/* Both censuses are in the order of their names. */
static void pair_rows(struct rc_growth *growth, uint64_t min_delta, bool *grew_before,
		      const struct side *later)
{
	RC_AUTO_FREE struct rc_census_row *lost_before = lost_rows(growth->before);
	RC_AUTO_FREE struct rc_census_row *lost_after = lost_rows(growth->after);
	const struct rc_census *before = &growth->before->census;
	const struct rc_census *after = &growth->after->census;

	for (uint32_t old = 0, new = 0; old < before->row_count || new < after->row_count;) {
		int order = old == before->row_count ? 1 : -1;

		if (old < before->row_count && new < after->row_count)
			order = rc_census_compare(before, &before->rows[old], after,
						  &after->rows[new]);

		const struct rc_census_row *row =
			order < 0 ? &before->rows[old] : &after->rows[new];
		struct rc_type_growth type = {
			.name = row->name,
			.runtime = rc_graph_text((order < 0 ? before : after)->graph,
						 row->type->runtime),
		};
		struct rc_type_growth lost = type;

		if (order <= 0) {
			lost.before = lost_before[old];
			type.before = before->rows[old++];
		}
		if (order >= 0) {
			lost.after = lost_after[new];
			type.after = after->rows[new ++];
		}
		if (growth->has_blocks && (lost.before.count || lost.after.count) &&
		    is_wanted(growth, &lost, min_delta))
			RC_PUSH(growth->lost, growth->lost_count, lost);
		if (!is_wanted(growth, &type, min_delta))
			continue;
		if (rc_count_gained(&type) > 0 || rc_bytes_gained(&type) > 0) {
			later->grew[new - 1] = true;
			later->type_of_row[new - 1] = growth->type_count;
			if (!order)
				grew_before[old - 1] = true;
		}
		RC_PUSH(growth->types, growth->type_count, type);
	}
}

static int compare_gains(const void *left_item, const void *right_item)
{
	const struct rc_route_growth *left = left_item;
	const struct rc_route_growth *right = right_item;

	return RC_DESCENDING(left->bytes, right->bytes) ?: RC_DESCENDING(left->count, right->count)
		?: RC_ASCENDING(left->nearest, right->nearest);
}

static void rank_routes(struct rc_growth *growth, const struct side *later)
{
	if (growth->routes)
		qsort(growth->routes, growth->route_count, sizeof(*growth->routes), compare_gains);
	for (size_t i = 0; growth->routes && i < growth->route_count; i++) {
		uint32_t row = rc_row_of(&growth->after->census, growth->routes[i].nearest);
		struct rc_type_growth *type = &growth->types[later->type_of_row[row]];

		if (type->route_count < RC_GROWTH_ROUTES)
			type->routes[type->route_count++] = growth->routes[i];
	}
}

static void compare_routes(struct rc_growth *growth, const bool *grew_before,
			   const struct side *later)
{
	struct rc_routes before;
	struct rc_routes after;

	rc_routes_find(&before, &growth->before->census, &growth->before->reach, grew_before);
	rc_routes_find(&after, &growth->after->census, &growth->after->reach, later->grew);
	if (before.count)
		qsort(before.items, before.count, sizeof(*before.items), rc_compare_addresses);
	for (uint32_t i = 0; i < after.count; i++) {
		const struct rc_route *route = &after.items[i];
		const struct rc_route *old = before.count
						     ? bsearch(route, before.items, before.count,
							       sizeof(*route), rc_compare_addresses)
						     : NULL;
		struct rc_route_growth gain = {
			route->nearest,
			(int64_t)(route->count - (old ? old->count : 0)),
			(int64_t)(route->bytes - (old ? old->bytes : 0)),
		};

		if (gain.count > 0 || gain.bytes > 0)
			RC_PUSH(growth->routes, growth->route_count, gain);
	}
	free(before.items);
	free(after.items);
}

static int compare_types(const void *left, const void *right)
{
	return RC_DESCENDING(rc_bytes_gained(left), rc_bytes_gained(right))
		       ?: strcmp(((const struct rc_type_growth *)left)->name,
				 ((const struct rc_type_growth *)right)->name);
}

static void set_blocks_apart(struct rc_growth *growth)
{
	size_t kept = 0;

	for (size_t i = 0; i < growth->type_count; i++) {
		if (is_block(&growth->types[i]))
			RC_PUSH(growth->blocks, growth->block_count, growth->types[i]);
		else
			growth->types[kept++] = growth->types[i];
	}
	growth->type_count = kept;
}

void rc_growth_find(struct rc_growth *growth, const struct rc_heap_analysis *before,
		    const struct rc_heap_analysis *after, uint64_t min_delta)
{
	RC_AUTO_FREE bool *grew_before = rc_calloc(before->census.row_count, sizeof(bool));
	RC_AUTO_FREE bool *grew = rc_calloc(after->census.row_count, sizeof(bool));
	RC_AUTO_FREE uint32_t *type_of_row = rc_calloc(after->census.row_count, sizeof(uint32_t));
	struct side later = { grew, type_of_row };

	*growth = (struct rc_growth){
		.before = before,
		.after = after,
		.has_blocks = before->graph->allocator && after->graph->allocator,
	};
	growth->task_count =
		rc_task_changes(&before->tasks, &after->tasks, min_delta, &growth->tasks);
	pair_rows(growth, min_delta, grew_before, &later);
	if (growth->lost)
		qsort(growth->lost, growth->lost_count, sizeof(*growth->lost), compare_types);
	if (!growth->type_count)
		return;
	compare_routes(growth, grew_before, &later);
	rank_routes(growth, &later);
	qsort(growth->types, growth->type_count, sizeof(*growth->types), compare_types);
	set_blocks_apart(growth);
}

void rc_growth_destroy(struct rc_growth *growth)
{
	free(growth->types);
	free(growth->blocks);
	free(growth->lost);
	free(growth->routes);
	free(growth->tasks);
}
