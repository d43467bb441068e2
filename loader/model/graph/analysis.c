#include "model/graph/analysis.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/order.h"
#include "base/parallel.h"
#include "base/text.h"
#include "model/generics.h"

/* With fewer objects, a stage is over before its progress line could be read. */
#define LONG_WORK 200000

static void announce(const struct rc_graph *graph, const char *stage)
{
	if (graph->node_count >= LONG_WORK)
		rc_progress("%s objects: finding %s", rc_grouped(graph->node_count).text, stage);
}

static int compare_rows(const void *left_row, const void *right_row, void *query)
{
	const struct rc_census_row *left = left_row;
	const struct rc_census_row *right = right_row;
	int orders[] = {
		[RC_MOST_BYTES] = RC_DESCENDING(left->bytes, right->bytes),
		[RC_MOST_RETAINED] = RC_DESCENDING(left->retained, right->retained),
		[RC_MOST_OBJECTS] = RC_DESCENDING(left->count, right->count),
		[RC_IN_NAME_ORDER] = 0,
	};

	return orders[((const struct rc_heap_query *)query)->order]
		       ?: strcmp(left->name, right->name);
}

static void select_rows(struct rc_heap_analysis *analysis)
{
	const struct rc_heap_query *query = analysis->query;
	struct rc_census *selection = &analysis->selection;

	rc_census_init(selection, analysis->graph, query->by_module, query->types,
		       query->type_count);
	if (query->by_module || query->type_count)
		rc_census_count(selection, &analysis->reach, &analysis->dominators);
	else
		memcpy(selection->rows, analysis->census.rows,
		       selection->row_count * sizeof(*selection->rows));
	analysis->rows = rc_calloc(selection->row_count, sizeof(*analysis->rows));
	analysis->block_rows = rc_calloc(selection->row_count, sizeof(*analysis->rows));
	for (uint32_t i = 0; i < selection->row_count; i++) {
		const struct rc_census_row *row = &selection->rows[i];

		if (row->count && rc_row_is_block(row))
			analysis->block_rows[analysis->block_row_count++] = *row;
		else if (row->count)
			analysis->rows[analysis->row_count++] = *row;
	}
	qsort_r(analysis->block_rows, analysis->block_row_count, sizeof(*analysis->rows),
		compare_rows, (void *)query);
	qsort_r(analysis->rows, analysis->row_count, sizeof(*analysis->rows), compare_rows,
		(void *)query);
}

static void add_up(struct rc_heap_analysis *analysis)
{
	for (uint32_t i = 0; i < analysis->census.row_count; i++) {
		const struct rc_census_row *row = &analysis->census.rows[i];
		struct rc_amount *sum =
			rc_row_is_block(row) ? &analysis->blocks : &analysis->objects;

		sum->count += row->count;
		sum->bytes += row->bytes;
		analysis->bytes += row->bytes;
	}
}

static void count_rows(void *context)
{
	struct rc_heap_analysis *analysis = context;

	rc_census_count(&analysis->census, &analysis->reach, &analysis->dominators);
	select_rows(analysis);
}

/* It reads only the names of the rows, while they are counted. */
static void find_holders(void *context)
{
	struct rc_heap_analysis *analysis = context;

	rc_holders_find(&analysis->holders, &analysis->census, &analysis->reach,
			&analysis->dominators);
}

void rc_heap_analyze(struct rc_heap_analysis *analysis, const struct rc_graph *graph,
		     const struct rc_heap_query *query)
{
	*analysis = (struct rc_heap_analysis){ graph, query, .why_node = RC_NONE };
	announce(graph, "roots");
	rc_census_init(&analysis->census, graph, false, NULL, 0);
	rc_reach_find(&analysis->reach, graph);
	announce(graph, "cycles");
	rc_leaks_find(&analysis->leaks, &analysis->census, &analysis->reach);
	rc_leaks_suppress(&analysis->leaks, graph, query->suppressions, query->suppression_count);
	announce(graph, "retained sizes");
	rc_dominators_find(&analysis->dominators, &analysis->reach);
	announce(graph, "what holds the most");
	rc_run_both(graph->node_count, find_holders, count_rows, analysis);
	rc_tasks_summarize(&analysis->tasks, &analysis->census, &analysis->reach,
			   &analysis->dominators, query->suppressions, query->suppression_count);
	add_up(analysis);
	rc_progress_clear();
}

void rc_heap_analysis_destroy(struct rc_heap_analysis *analysis)
{
	rc_reach_destroy(&analysis->reach);
	rc_dominators_destroy(&analysis->dominators);
	rc_census_destroy(&analysis->census);
	rc_census_destroy(&analysis->selection);
	rc_leaks_destroy(&analysis->leaks);
	rc_holders_destroy(&analysis->holders);
	rc_task_summary_destroy(&analysis->tasks);
	free(analysis->rows);
	free(analysis->block_rows);
	free(analysis->why.items);
}

static bool is_declared(const struct rc_graph *graph, const char *glob)
{
	for (uint32_t i = 0; i < graph->declared_count; i++)
		if (rc_type_name_matches(rc_graph_text(graph, graph->declared[i]), glob))
			return true;
	return false;
}

/* A limit on the blocks of one size must hold when there are none. */
static bool names_size_class(const struct rc_graph *graph, const char *glob)
{
	const char *rest = glob + strspn(glob, "0123456789");

	return graph->allocator && rest > glob && !strcmp(rest, "-byte block");
}

static struct rc_error *check_type_exists(const struct rc_graph *graph, const char *glob)
{
	RC_AUTO_FREE char *plain = rc_type_name_plain(glob);
	struct rc_known_names known = { .has_definitions = graph->definition_count };

	if (!rc_glob_names_kind(plain) && !is_declared(graph, plain) &&
	    !names_size_class(graph, glob))
		return rc_error_new(
			0,
			"`rcprobe heap --top all` lists the blocks and the types, which structs and enums are not among; quote a glob",
			"'%s' names no type of the program", glob);
	for (uint32_t i = 0; i < graph->definition_count; i++)
		RC_PUSH(known.names, known.count, rc_graph_text(graph, graph->definitions[i]));
	for (uint32_t i = 0; !known.has_definitions && i < graph->declared_count; i++)
		RC_PUSH(known.names, known.count, rc_graph_text(graph, graph->declared[i]));
	for (uint32_t i = 0; i < graph->declared_count; i++)
		RC_PUSH(known.classes, known.class_count, rc_graph_text(graph, graph->declared[i]));
	for (uint32_t i = 0; i < graph->type_count; i++)
		RC_PUSH(known.names, known.count, rc_graph_text(graph, graph->types[i].name));

	struct rc_error *error = rc_check_generic_arguments(glob, &known);

	free(known.names);
	free(known.classes);
	return error;
}

/* For each row of the census: whether the glob matches its type or a superclass. */
static bool *rows_covered(const struct rc_census *census, const char *glob)
{
	RC_AUTO_FREE bool *types = rc_types_covered(census->graph, glob);
	bool *rows = rc_calloc(census->row_count, sizeof(*rows));

	for (uint32_t i = 0; i < census->graph->type_count; i++)
		rows[census->row_of_type[i]] |= types[i];
	return rows;
}

struct rc_error *rc_heap_count_objects(const struct rc_heap_analysis *analysis, const char *glob,
				       uint64_t *count)
{
	const struct rc_census *census = &analysis->census;
	RC_AUTO_FREE bool *covered = rows_covered(census, glob);
	uint64_t blocks = 0;
	bool seen_type = false;
	bool seen_blocks = false;

	*count = 0;
	for (uint32_t i = 0; i < census->row_count; i++) {
		bool is_block = rc_row_is_block(&census->rows[i]);

		*(is_block ? &blocks : count) += covered[i] ? census->rows[i].count : 0;
		*(is_block ? &seen_blocks : &seen_type) |= covered[i];
	}
	if (!seen_type)
		*count = blocks;
	return seen_type || seen_blocks ? NULL : check_type_exists(analysis->graph, glob);
}

static struct rc_error *explain_address(struct rc_heap_analysis *analysis, const char *text)
{
	const struct rc_graph *graph = analysis->graph;
	char *end;

	errno = 0;

	uint64_t address = strtoull(text, &end, 16);

	for (uint32_t node = 0; !*end && !errno && node < graph->node_count; node++) {
		const struct rc_node *object = &graph->nodes[node];

		/* Prefer an exact match: an earlier object's size may be an overestimate. */
		if (address == object->address || address - object->address < object->size)
			analysis->why_node = node;
		if (address == object->address)
			break;
	}
	if (analysis->why_node == RC_NONE)
		return rc_error_new(0, "it may have been freed; --text lists every object",
				    "no object is at %s", text);

	struct rc_route route = {
		.row = rc_row_of(&analysis->census, analysis->why_node),
		.nearest = analysis->why_node,
		.count = 1,
		.bytes = graph->nodes[analysis->why_node].size,
	};

	RC_PUSH(analysis->why.items, analysis->why.count, route);
	return NULL;
}

struct rc_error *rc_heap_explain(struct rc_heap_analysis *analysis)
{
	const char *why = analysis->query->why;
	const struct rc_census *census = &analysis->census;
	uint64_t count;

	if (!why)
		return NULL;
	if (!strncasecmp(why, "0x", 2))
		return explain_address(analysis, why);
	RC_TRY(rc_heap_count_objects(analysis, why, &count));

	RC_AUTO_FREE bool *wanted = rows_covered(census, why);

	announce(analysis->graph, "paths");
	rc_routes_find(&analysis->why, census, &analysis->reach, wanted);
	rc_progress_clear();
	return NULL;
}

struct rc_leak_totals rc_leak_totals(const struct rc_heap_analysis *analysis, bool suppressed)
{
	struct rc_leak_totals totals = { 0 };

	for (uint32_t i = 0; i < analysis->leaks.count; i++) {
		const struct rc_leak *leak = &analysis->leaks.items[i];

		if (leak->suppressed != suppressed)
			continue;
		totals.cycles += leak->count;
		totals.objects += leak->contents.objects;
		totals.bytes += leak->contents.bytes;
		totals.shapes++;
	}
	return totals;
}

struct rc_lost_totals rc_lost_totals(const struct rc_heap_analysis *analysis, bool suppressed)
{
	struct rc_lost_totals totals = { 0 };

	for (uint32_t i = 0; i < analysis->leaks.lost_count; i++) {
		const struct rc_lost *lost = &analysis->leaks.lost[i];
		struct rc_amount *sum =
			rc_row_is_block(lost->row) ? &totals.blocks : &totals.objects;

		if (lost->suppressed != suppressed)
			continue;
		sum->count += lost->count;
		sum->bytes += lost->contents.bytes;
		totals.bytes += lost->contents.bytes;
		totals.groups++;
	}
	return totals;
}

uint64_t rc_abandoned_bytes(const struct rc_heap_analysis *analysis, bool suppressed)
{
	const struct rc_task_summary *tasks = &analysis->tasks;
	uint64_t all = analysis->leaks.abandoned.bytes;
	uint64_t accepted = 0;

	for (uint32_t i = 0; i < tasks->row_count; i++)
		accepted += tasks->rows[i].suppressed ? tasks->rows[i].contents.bytes : 0;
	/* What abandoned tasks share is in no row. */
	if (accepted > all || (tasks->suppressed && !tasks->abandoned))
		accepted = all;
	return suppressed ? accepted : all - accepted;
}

uint64_t rc_leaked_bytes(const struct rc_heap_analysis *analysis, bool suppressed)
{
	return rc_leak_totals(analysis, suppressed).bytes +
	       rc_lost_totals(analysis, suppressed).bytes +
	       rc_abandoned_bytes(analysis, suppressed);
}

const char *const rc_memory_row_names[RC_MEMORY_ROWS] = {
	"objects", "blocks", "free", "stacks", "files", "other",
};

uint64_t rc_memory_row(const struct rc_memory_rows *memory, int row)
{
	const uint64_t rows[RC_MEMORY_ROWS] = { memory->objects, memory->blocks, memory->free,
						memory->stacks,	 memory->files,	 memory->other };

	return rows[row];
}
