/* The leaked cycles and what is lost, for people. */
#include <string.h>

#include "output/graph/births.h"
#include "output/graph/sections.h"

/* In the report of `heap`, only the first few leaks are shown, a line each. */
#define BRIEF_LEAKS 5
#define LINKS_SHOWN 12

static void write_link(const struct rc_sink *sink, const struct rc_graph *graph,
		       const struct rc_edge *edge, bool on_ring)
{
	RC_AUTO_FREE char *label = rc_edge_text(graph, edge, true);
	RC_AUTO_FREE char *place = rc_declaration_text(graph, rc_node_type(graph, edge->from));
	const char *function = rc_function_of(graph, edge->from);
	const char *joint = strchr("[+", *label) ? "" : edge->kind == RC_EDGE_FIELD ? "." : " ";

	heap_item(sink, RC_PLAIN, "    ", "%s%s%s%s%s%s%s%s%s", on_ring ? "" : "also ",
		  rc_node_type_name(graph, edge->from), joint, label,
		  edge->guessed ? " (guessed)" : "", *function ? " of " : "", function,
		  *place ? " at " : "", place);
}

static void write_details(const struct rc_sink *sink, const struct rc_graph *graph,
			  const struct rc_leak *leak)
{
	size_t shown =
		sink->style.top && leak->link_count > LINKS_SHOWN ? LINKS_SHOWN : leak->link_count;
	RC_AUTO_FREE char *contents = rc_contents_text(&leak->contents);

	for (size_t i = 0; i < shown; i++)
		write_link(sink, graph, leak->links[i], i < leak->ring_link_count);
	if (shown < leak->link_count)
		heap_item(sink, RC_FAINT, "    ", "and %s more kinds of reference",
			  rc_grouped(leak->link_count - shown).text);
	heap_item(sink, RC_FAINT, "    ", "%s; one is at %s", contents,
		  rc_address_text(graph, leak->ring.start).text);
	heap_draw_birth(sink, graph, leak->ring.start);
}

static void write_leak(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
		       const struct rc_leak *leak)
{
	RC_AUTO_FREE char *text = rc_leak_text(analysis->graph, leak);
	bool detailed = analysis->query->leaks;

	if (detailed)
		putc('\n', sink->stream);
	rc_draw_text(sink, detailed ? RC_STRONG : RC_PLAIN, "%s (%s, %s)", text,
		     rc_bytes_text(leak->contents.bytes).text,
		     leak->certain ? "certain" : "probable");
	if (detailed)
		write_details(sink, analysis->graph, leak);
}

static void write_totals(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
			 struct rc_leak_totals totals)
{
	struct rc_leak_totals suppressed = rc_leak_totals(analysis, true);

	putc('\n', sink->stream);
	if (totals.cycles)
		rc_draw_text(sink, RC_STRONG,
			     "%s leaked cycle%s: %s object%s, %s, %s of live bytes",
			     rc_grouped(totals.cycles).text, rc_plural(totals.cycles),
			     rc_grouped(totals.objects).text, rc_plural(totals.objects),
			     rc_bytes_text(totals.bytes).text,
			     rc_share_text(totals.bytes, analysis->bytes).text);
	else
		rc_draw_text(sink, RC_STRONG, "No leaked cycles%s.",
			     suppressed.cycles ? " but suppressed ones" : "");
	if (suppressed.cycles)
		rc_draw_text(sink, RC_FAINT, "Suppressed: %s cycle%s, %s.",
			     rc_grouped(suppressed.cycles).text, rc_plural(suppressed.cycles),
			     rc_bytes_text(suppressed.bytes).text);
}

static void write_cycles(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	struct rc_leak_totals totals = rc_leak_totals(analysis, false);
	size_t shown =
		heap_shown(sink, totals.shapes, analysis->query->leaks ? SIZE_MAX : BRIEF_LEAKS);
	const struct rc_leak *leak = analysis->leaks.items;

	write_totals(sink, analysis, totals);
	for (size_t left = shown; left; leak++) {
		if (leak->suppressed)
			continue;
		write_leak(sink, analysis, leak);
		left--;
	}
	rc_draw_remainder(sink, totals.shapes, shown);
}

static void write_lost(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
		       const struct rc_lost *lost)
{
	const struct rc_graph *graph = analysis->graph;
	RC_AUTO_FREE char *text = rc_lost_text(lost);
	RC_AUTO_FREE char *contents = rc_contents_text(&lost->contents);
	RC_AUTO_FREE char *place = rc_declaration_text(graph, lost->row->type);
	const char *function = rc_function_of(graph, lost->example);
	bool holds_more = rc_contents_nodes(&lost->contents) > lost->count;

	rc_draw_text(sink, RC_PLAIN, "%s (%s)", text, rc_bytes_text(lost->contents.bytes).text);
	if (!analysis->query->leaks)
		return;
	if (*function || *place)
		heap_item(sink, RC_PLAIN, "    ", "%s%s%s%s%s", lost->row->name,
			  *function ? " of " : "", function, *place ? " at " : "", place);
	heap_item(sink, RC_FAINT, "    ", "%s%sone is at %s", holds_more ? contents : "",
		  holds_more ? "; " : "", rc_address_text(graph, lost->example).text);
	heap_draw_birth(sink, graph, lost->example);
}

static void write_lost_kind(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
			    bool blocks, struct rc_amount total)
{
	const struct rc_leaks *leaks = &analysis->leaks;
	size_t most = heap_shown(sink, SIZE_MAX, analysis->query->leaks ? SIZE_MAX : BRIEF_LEAKS);
	size_t count = 0;

	if (!total.count)
		return;
	putc('\n', sink->stream);
	rc_draw_text(sink, RC_STRONG, "%s lost %s%s, %s: %s, %s of live bytes",
		     rc_grouped(total.count).text, blocks ? "block" : "object",
		     rc_plural(total.count), blocks ? "never freed" : "never released",
		     rc_bytes_text(total.bytes).text,
		     rc_share_text(total.bytes, analysis->bytes).text);
	for (uint32_t i = 0; i < leaks->lost_count; i++)
		if (!leaks->lost[i].suppressed && rc_row_is_block(leaks->lost[i].row) == blocks &&
		    count++ < most)
			write_lost(sink, analysis, &leaks->lost[i]);
	rc_draw_remainder(sink, count, count < most ? count : most);
}

void heap_leaks(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	struct rc_lost_totals lost = rc_lost_totals(analysis, false);
	struct rc_lost_totals suppressed = rc_lost_totals(analysis, true);

	write_cycles(sink, analysis);
	write_lost_kind(sink, analysis, false, lost.objects);
	write_lost_kind(sink, analysis, true, lost.blocks);
	if (suppressed.groups)
		rc_draw_text(sink, RC_FAINT, "Suppressed: %s lost, %s.",
			     rc_grouped(suppressed.objects.count + suppressed.blocks.count).text,
			     rc_bytes_text(suppressed.bytes).text);
}
