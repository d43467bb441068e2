/* The difference between two heaps, for people. */
#include "output/graph/sections.h"

static void write_title(const struct rc_sink *sink, const struct rc_growth *growth)
{
	const struct rc_graph *before = growth->before->graph;
	const struct rc_graph *after = growth->after->graph;
	RC_AUTO_FREE char *old_names = heap_process_names(before);
	RC_AUTO_FREE char *new_names = heap_process_names(after);

	rc_draw_text(sink, RC_STRONG, "From %s to %s", old_names, new_names);
	rc_draw_text(sink, RC_PLAIN, "Objects: %s -> %s. Live: %s -> %s. Leaked: %s -> %s.",
		     rc_grouped(before->node_count).text, rc_grouped(after->node_count).text,
		     rc_bytes_text(growth->before->bytes).text,
		     rc_bytes_text(growth->after->bytes).text,
		     rc_bytes_text(rc_leak_totals(growth->before, false).bytes).text,
		     rc_bytes_text(rc_leak_totals(growth->after, false).bytes).text);
	if (before->resident && after->resident)
		rc_draw_text(sink, RC_PLAIN, "Resident: %s -> %s.",
			     rc_bytes_text(before->resident).text,
			     rc_bytes_text(after->resident).text);
	rc_draw_warnings(sink, &before->warnings);
	rc_draw_warnings(sink, &after->warnings);
}

/* --top keeps the largest changes, which are at both ends. Returns how many are at the start. */
static size_t gains_shown(const struct rc_growth *growth, size_t shown)
{
	size_t front = 0;

	for (size_t back = growth->type_count; shown--;) {
		if (rc_bytes_gained(&growth->types[front]) >=
		    -rc_bytes_gained(&growth->types[back - 1]))
			front++;
		else
			back--;
	}
	return front;
}

static void write_types(const struct rc_sink *sink, const struct rc_growth *growth)
{
	size_t shown = heap_shown(sink, growth->type_count, SIZE_MAX);
	size_t front = gains_shown(growth, shown);
	RC_AUTO_FREE struct rc_histogram_row *rows = rc_calloc(shown, sizeof(*rows));
	struct rc_histogram histogram = {
		.headings = { "BEFORE", "AFTER", "OBJECTS", "BYTES" },
		.drop_order = { 3, 2, 1, 0 },
		.name_heading = "TYPE",
		.rows = rows,
		.row_count = shown,
	};

	for (size_t i = 0; i < shown; i++) {
		const struct rc_type_growth *type =
			&growth->types[i < front ? i : growth->type_count - shown + i];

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
	else
		rc_draw_text(sink, RC_PLAIN, "No type changed.");
	rc_draw_remainder(sink, growth->type_count, shown);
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
	write_title(sink, growth);
	write_types(sink, growth);
	write_holders(sink, growth);
}
