/* A heap's document: what --json has, with drawings of leaks, a treemap, and every type's paths. */
#include "output/html/heap.h"
#include "base/alloc.h"
#include "base/order.h"
#include "output/graph/words.h"
#include "output/html/leak_graph.h"
#include "output/html/trees.h"

#define ROUTES_OF_A_TYPE 8

static json_object *row_at(json_object *document, const char *key, size_t index)
{
	return json_object_array_get_idx(json_object_object_get(document, key), index);
}

static void draw_leaks(json_object *document, const struct rc_heap_analysis *analysis)
{
	const struct rc_leaks *leaks = &analysis->leaks;

	for (uint32_t i = 0, row = 0; i < leaks->count && row < HTML_MOST_ROWS; i++)
		if (!leaks->items[i].suppressed)
			html_draw_cycle(row_at(document, "leaks", row++), analysis,
					&leaks->items[i]);
	for (uint32_t i = 0, row = 0; i < leaks->lost_count && row < HTML_MOST_ROWS; i++)
		if (!leaks->lost[i].suppressed)
			html_draw_lost(row_at(document, "lost", row++), analysis, &leaks->lost[i]);
}

static json_object *describe_route(const struct rc_heap_analysis *analysis,
				   const struct rc_route *route)
{
	struct rc_path path = rc_path_to(&analysis->census, &analysis->reach, route->nearest);
	RC_AUTO_FREE char *text = rc_path_text(&analysis->reach, &path);
	json_object *object = rc_json_object();

	rc_json_count(object, "count", route->count);
	rc_json_count(object, "bytes", route->bytes);
	rc_json_text(object, "text", text);
	return object;
}

static json_object *describe_name(const struct rc_graph *graph, const struct rc_census_row *row)
{
	RC_AUTO_FREE char *familiar = rc_familiar_name(row->type, row->name);
	json_object *object = rc_json_object();

	rc_json_text(object, "name", row->name);
	rc_json_text(object, "familiar", familiar);
	rc_json_text(object, "file", rc_graph_text(graph, row->type->file));
	rc_json_count(object, "line", row->type->line);
	rc_json_flag(object, "own", rc_is_own_class(graph, row->type));
	return object;
}

static int compare_rows(const void *left_row, const void *right_row, void *context)
{
	const struct rc_census_row *rows = context;
	uint32_t left = *(const uint32_t *)left_row;
	uint32_t right = *(const uint32_t *)right_row;

	return RC_DESCENDING(rows[left].retained, rows[right].retained)
		       ?: RC_ASCENDING(left, right);
}

/* The types that retain the most come first, so that it is the smallest that may be left out. */
static void add_types(json_object *document, const struct rc_heap_analysis *analysis)
{
	const struct rc_census *census = &analysis->census;
	RC_AUTO_FREE bool *wanted = rc_calloc(census->row_count, sizeof(*wanted));
	RC_AUTO_FREE json_object **lists = rc_calloc(census->row_count, sizeof(json_object *));
	RC_AUTO_FREE uint32_t *order = NULL;
	size_t count = 0;
	struct rc_routes routes;

	for (uint32_t row = 0; row < census->row_count; row++)
		if (census->rows[row].count)
			RC_PUSH(order, count, row);
	if (count)
		qsort_r(order, count, sizeof(*order), compare_rows, census->rows);

	json_object *names = html_add_list(document, "names", count);
	json_object *paths = html_add_list(document, "paths", count);

	for (size_t i = 0; i < count && i < HTML_MOST_ROWS; i++) {
		const struct rc_census_row *row = &census->rows[order[i]];
		json_object *type = rc_json_object();

		wanted[order[i]] = true;
		lists[order[i]] = rc_json_array();
		rc_json_text(type, "name", row->name);
		rc_json_count(type, "count", row->count);
		json_object_object_add(type, "routes", lists[order[i]]);
		json_object_array_add(paths, type);
		json_object_array_add(names, describe_name(analysis->graph, row));
	}
	rc_routes_find(&routes, census, &analysis->reach, wanted);
	for (const struct rc_route *it = routes.items; it < routes.items + routes.count; it++)
		if (json_object_array_length(lists[it->row]) < ROUTES_OF_A_TYPE)
			json_object_array_add(lists[it->row], describe_route(analysis, it));
	free(routes.items);
}

void html_write_heap(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
		     const char *kind, size_t most_bytes)
{
	struct rc_heap_analysis summary = *analysis;
	struct rc_heap_query query = *analysis->query;

	/* Single objects carry the target's data, and come by the million. */
	query.all_objects = query.task_tree = false;
	summary.query = &query;

	json_object *document = HTML_JSON_OF(rc_write_heap_json, &summary);

	rc_json_signed(document, "started", analysis->graph->time);
	rc_json_text(document, "asked", query.tasks ? "tasks" : query.leaks ? "leaks" : "heap");
	draw_leaks(document, analysis);
	add_types(document, analysis);
	json_object_object_add(document, "tree", html_retainer_tree(analysis, most_bytes / 3));
	html_write_document(sink, kind, document, most_bytes);
}

void rc_write_heap_html(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	html_write_heap(sink, analysis, "heap", html_share(sink, 1));
}

void rc_write_growth_html(const struct rc_sink *sink, const struct rc_growth *growth)
{
	size_t share = html_share(sink, 3);

	html_write_document(sink, "growth", HTML_JSON_OF(rc_write_growth_json, growth), share);
	html_write_heap(sink, growth->before, "old heap", share);
	html_write_heap(sink, growth->after, "heap", share);
}
