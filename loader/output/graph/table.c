/* The report for people: the census, the leaks, and what holds the rest. */
#include "output/findings.h"
#include "output/graph/sections.h"
#include "output/tasks/formats.h"

#define BLOCKS_SHOWN 8
#define HOLDERS_SHOWN 8

static void write_title(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	const struct rc_graph *graph = analysis->graph;
	RC_AUTO_FREE char *names = heap_process_names(graph);
	RC_AUTO_FREE char *totals =
		rc_format("%s object%s, ", rc_grouped(analysis->objects.count).text,
			  rc_plural(analysis->objects.count));

	if (graph->pause > 0)
		rc_append(&names, ", paused for %s", rc_seconds(graph->pause).text);
	if (analysis->blocks.count)
		rc_append(&totals, "%s other block%s, ", rc_grouped(analysis->blocks.count).text,
			  rc_plural(analysis->blocks.count));
	rc_append(&totals, "%s live", rc_bytes_text(analysis->bytes).text);
	if (rc_resident_bytes(graph))
		rc_append(&totals, ", %s resident", rc_bytes_text(rc_resident_bytes(graph)).text);
	rc_draw_text(sink, RC_STRONG, "%s", names);
	rc_draw_text(sink, RC_PLAIN, "%s", totals);
}

static void write_rows(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
		       bool blocks)
{
	const struct rc_census_row *all = blocks ? analysis->block_rows : analysis->rows;
	size_t count = blocks ? analysis->block_row_count : analysis->row_count;
	enum rc_census_order order = analysis->query->order;
	size_t shown = heap_shown(sink, count, blocks ? BLOCKS_SHOWN : SIZE_MAX);
	RC_AUTO_FREE struct rc_histogram_row *rows = rc_calloc(shown, sizeof(*rows));
	struct rc_histogram histogram = {
		.headings = { blocks ? "BLOCKS" : "OBJECTS", "BYTES", "RETAINED" },
		.drop_order = { order == RC_MOST_OBJECTS ? 0 : 1, order == RC_MOST_BYTES ? 0 : 2,
				order == RC_MOST_RETAINED ? 0 : 3 },
		.name_heading = blocks			     ? "OWNER OR SIZE"
				: analysis->query->by_module ? "MODULE"
							     : "TYPE",
		.rows = rows,
		.row_count = shown,
	};

	for (size_t i = 0; i < shown; i++) {
		const struct rc_census_row *row = &all[i];
		const uint64_t measures[] = { row->bytes, row->retained, row->count, row->bytes };

		rows[i] = (struct rc_histogram_row){
			{ rc_grouped(row->count), rc_bytes_text(row->bytes),
			  rc_bytes_text(row->retained) },
			.measure = measures[order],
			.name = row->name,
		};
		if (row->leaked)
			rows[i].mark = row->leaked == row->count ? "(leaked)" : "(some leaked)";
	}
	if (shown)
		rc_draw_histogram(sink, &histogram);
	rc_draw_remainder(sink, count, shown);
}

static void write_census(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	if (analysis->query->type_count && !analysis->row_count && !analysis->block_row_count)
		rc_draw_text(sink, RC_PLAIN, "No object has one of those types.");
	write_rows(sink, analysis, false);
	write_rows(sink, analysis, true);
}

static char *lead_of(const struct rc_heap_analysis *analysis, uint64_t bytes)
{
	return rc_format("%7s %6s  ", rc_bytes_text(bytes).text,
			 rc_share_text(bytes, analysis->bytes).text);
}

static void write_contents(const struct rc_sink *sink, const char *verb,
			   const struct rc_contents *contents)
{
	RC_AUTO_FREE char *text = rc_contents_text(contents);

	heap_item(sink, RC_FAINT, "                ", "%s%s", verb, text);
}

static void write_holder(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
			 const struct rc_holder *holder)
{
	RC_AUTO_FREE char *lead = lead_of(analysis, holder->contents.bytes);
	RC_AUTO_FREE char *text = rc_holder_text(&analysis->reach, holder);

	heap_item(sink, RC_PLAIN, lead, "%s", text);
	if (rc_contents_nodes(&holder->contents) > holder->count)
		write_contents(sink, "", &holder->contents);
	if (holder->contents.closure != RC_NONE) {
		RC_AUTO_FREE char *closure =
			rc_closure_text(analysis->graph, holder->contents.closure);

		heap_item(sink, RC_FAINT, "                ", "with %s", closure);
	}
}

static void write_holders(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	const struct rc_holders *holders = &analysis->holders;
	size_t shown = heap_shown(sink, holders->count, HOLDERS_SHOWN);

	if (shown)
		heap_heading(sink, "Biggest reachable holders");
	for (size_t i = 0; i < shown; i++)
		if (!i || !sink->style.top ||
		    holders->items[i].contents.bytes >= analysis->bytes / RC_SMALLEST_PART)
			write_holder(sink, analysis, &holders->items[i]);
}

void rc_write_heap_table(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	rc_draw_finding(sink, rc_heap_finding(analysis),
			analysis->graph->warnings.incomplete_count);
	if (analysis->query->tasks)
		return rc_write_tasks_table(sink, analysis);
	write_title(sink, analysis);
	rc_draw_warnings(sink, &analysis->graph->warnings);
	if (analysis->query->why) {
		heap_why(sink, analysis);
		return;
	}
	if (!analysis->query->leaks) {
		heap_memory(sink, analysis);
		heap_largest(sink, analysis);
		write_census(sink, analysis);
	}
	heap_leaks(sink, analysis);
	rc_write_task_sections(sink, analysis);
	write_holders(sink, analysis);
}
