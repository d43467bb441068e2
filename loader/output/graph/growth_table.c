/* The difference between two heaps, for people. */
#include "output/findings.h"
#include "output/graph/sections.h"
#include "output/tasks/formats.h"

static void write_title(const struct rc_sink *sink, const struct rc_growth *growth)
{
	const struct rc_heap_analysis *before = growth->before;
	const struct rc_heap_analysis *after = growth->after;
	RC_AUTO_FREE char *old_names = heap_process_names(before->graph);
	RC_AUTO_FREE char *new_names = heap_process_names(after->graph);
	bool whole = growth->has_blocks;

	rc_draw_text(sink, RC_STRONG, "From %s to %s", old_names, new_names);
	rc_draw_text(sink, RC_PLAIN, "Objects: %s -> %s. Live: %s -> %s. Leaked: %s -> %s.",
		     rc_grouped(before->objects.count).text, rc_grouped(after->objects.count).text,
		     rc_bytes_text(whole ? before->bytes : before->objects.bytes).text,
		     rc_bytes_text(whole ? after->bytes : after->objects.bytes).text,
		     rc_bytes_text(whole ? rc_leaked_bytes(before, false)
					 : rc_leak_totals(before, false).bytes)
			     .text,
		     rc_bytes_text(whole ? rc_leaked_bytes(after, false)
					 : rc_leak_totals(after, false).bytes)
			     .text);
	if (rc_resident_bytes(before->graph) && rc_resident_bytes(after->graph))
		rc_draw_text(sink, RC_PLAIN, "Resident: %s -> %s.",
			     rc_bytes_text(rc_resident_bytes(before->graph)).text,
			     rc_bytes_text(rc_resident_bytes(after->graph)).text);
	if (!whole && (before->graph->allocator || after->graph->allocator))
		rc_draw_text(sink, RC_PLAIN,
			     "Only objects are compared, as the %s recording has no blocks.",
			     after->graph->allocator ? "first" : "second");
	rc_draw_warnings(sink, &before->graph->warnings);
	rc_draw_warnings(sink, &after->graph->warnings);
}

/* --top keeps the largest changes, which are at both ends. Returns how many are at the start. */
static size_t gains_shown(const struct rc_type_growth *types, size_t count, size_t shown)
{
	size_t front = 0;

	for (size_t back = count; shown--;) {
		if (rc_bytes_gained(&types[front]) >= -rc_bytes_gained(&types[back - 1]))
			front++;
		else
			back--;
	}
	return front;
}

static void write_changes(const struct rc_sink *sink, const struct rc_type_growth *types,
			  size_t count, const char *count_heading, const char *name_heading)
{
	size_t shown = heap_shown(sink, count, SIZE_MAX);
	size_t front = gains_shown(types, count, shown);
	RC_AUTO_FREE struct rc_histogram_row *rows = rc_calloc(shown, sizeof(*rows));
	struct rc_histogram histogram = {
		.headings = { "BEFORE", "AFTER", count_heading, "BYTES" },
		.drop_order = { 3, 2, 1, 0 },
		.name_heading = name_heading,
		.rows = rows,
		.row_count = shown,
	};

	for (size_t i = 0; i < shown; i++) {
		const struct rc_type_growth *type = &types[i < front ? i : count - shown + i];

		rows[i] = (struct rc_histogram_row){
			{ rc_grouped(type->before.count), rc_grouped(type->after.count),
			  rc_signed(rc_count_gained(type), rc_grouped),
			  rc_signed(rc_bytes_gained(type), rc_bytes_text) },
			.measure = llabs(rc_bytes_gained(type)),
			.name = type->name,
		};
	}
	if (shown)
		rc_draw_histogram(sink, &histogram);
	rc_draw_remainder(sink, count, shown);
}

static void write_holders(const struct rc_sink *sink, const struct rc_growth *growth)
{
	const struct rc_heap_analysis *after = growth->after;
	size_t shown = heap_shown(sink, growth->route_count, SIZE_MAX);

	if (shown)
		heap_heading(sink, "What holds the growth");
	for (size_t i = 0; i < shown; i++) {
		const struct rc_route_growth *route = &growth->routes[i];
		struct rc_path path = rc_path_to(&after->census, &after->reach, route->nearest);
		RC_AUTO_FREE char *text = rc_path_text(&after->reach, &path);
		RC_AUTO_FREE char *lead =
			rc_format("%10s %8s  ", rc_signed(route->count, rc_grouped).text,
				  rc_signed(route->bytes, rc_bytes_text).text);

		heap_item(sink, RC_PLAIN, lead, "%s", text);
	}
	rc_draw_remainder(sink, growth->route_count, shown);
}

void rc_write_growth_table(const struct rc_sink *sink, const struct rc_growth *growth)
{
	rc_draw_finding(sink, rc_growth_finding(growth),
			growth->before->graph->warnings.incomplete_count ||
				growth->after->graph->warnings.incomplete_count);
	write_title(sink, growth);
	heap_memory_growth(sink, growth);
	if (!growth->type_count)
		rc_draw_text(sink, RC_PLAIN, "No type changed.");
	write_changes(sink, growth->types, growth->type_count, "OBJECTS", "TYPE");
	write_changes(sink, growth->blocks, growth->block_count, "BLOCKS", "OWNER OR SIZE");
	write_changes(sink, growth->lost, growth->lost_count, "LOST", "TYPE, OWNER OR SIZE");
	rc_write_task_growth_table(sink, growth);
	write_holders(sink, growth);
}
