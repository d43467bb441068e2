/* The opening of a heap's report: where the resident memory is, and why. */
#include <string.h>

#include "base/order.h"
#include "model/graph/diagnosis.h"
#include "output/graph/sections.h"

#define LARGEST_SHOWN 5
/* Of the live bytes. */
#define SMALLEST_PART 20

static const char *const row_titles[RC_MEMORY_ROWS] = {
	"objects", "other allocated blocks", "free, but kept by the allocator",
	"stacks",  "files, such as code",    "other",
};

static char *leak_parts_text(const struct rc_heap_analysis *analysis)
{
	const struct {
		uint64_t bytes;
		const char *phrase;
	} parts[] = {
		{ rc_leak_totals(analysis, false).bytes, "in cycles" },
		{ rc_lost_totals(analysis, false).bytes, "lost" },
		{ rc_abandoned_bytes(analysis, false), "in abandoned tasks" },
	};
	char *text = rc_strdup("");

	for (size_t i = 0; i < RC_LENGTH(parts); i++)
		if (parts[i].bytes)
			rc_append(&text, "%s%s %s", *text ? ", " : "",
				  rc_bytes_text(parts[i].bytes).text, parts[i].phrase);
	return text;
}

static void write_cause(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
			enum rc_heap_cause cause, uint64_t bytes, bool first)
{
	RC_AUTO_FREE char *parts = leak_parts_text(analysis);
	enum rc_emphasis emphasis = first ? RC_STRONG : RC_PLAIN;
	struct rc_number size = rc_bytes_text(bytes);

	if (cause == RC_CAUSE_IN_USE)
		rc_draw_text(sink, emphasis, "%s in use: the program can still reach %s.",
			     first ? "The heap is mostly" : "Part of it is", size.text);
	else if (cause == RC_CAUSE_LEAK)
		rc_draw_text(sink, emphasis, "%s a leak: nothing can reach %s (%s).",
			     first ? "The heap is mostly" : "Part of it is", size.text, parts);
	else
		rc_draw_text(
			sink, emphasis,
			"%s fragmentation: the program has freed %s that the allocator has not "
			"given back.",
			first ? "The heap is mostly" : "Part of it is", size.text);
}

void heap_memory(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	const struct rc_graph *graph = analysis->graph;
	struct rc_diagnosis diagnosis = rc_diagnose(analysis, NULL);
	uint64_t resident = graph->memory.objects + graph->memory.blocks;
	RC_AUTO_FREE char *heading =
		rc_format("MEMORY (allocator: %s)", rc_graph_text(graph, graph->allocator));
	struct rc_histogram_row rows[RC_MEMORY_ROWS];

	if (!graph->memory.resident)
		return;
	for (int i = 0; i < RC_MEMORY_ROWS; i++) {
		uint64_t bytes = rc_memory_row(&graph->memory, i);

		rows[i] = (struct rc_histogram_row){
			{ rc_bytes_text(bytes), rc_share_text(bytes, graph->memory.resident) },
			.measure = bytes,
			.name = row_titles[i],
		};
	}
	rc_draw_histogram(
		sink, &(struct rc_histogram){
			      { "RESIDENT", "SHARE" }, { 0, 1 }, heading, rows, RC_MEMORY_ROWS });
	if (diagnosis.cause_count)
		putc('\n', sink->stream);
	for (size_t i = 0; i < diagnosis.cause_count; i++)
		write_cause(sink, analysis, diagnosis.causes[i],
			    diagnosis.bytes[diagnosis.causes[i]], !i);
	if (analysis->bytes > resident + graph->memory.resident / 10)
		rc_draw_text(
			sink, RC_FAINT,
			"%s of the live bytes are not resident: never written, or swapped out.",
			rc_bytes_text(analysis->bytes - resident).text);
}

struct part {
	uint64_t bytes;
	const char *state;
	char *text;
};

static int compare_parts(const void *left_item, const void *right_item)
{
	const struct part *left = left_item;
	const struct part *right = right_item;

	return RC_DESCENDING(left->bytes, right->bytes) ?: strcmp(left->text, right->text);
}

static size_t list_large_parts(const struct rc_heap_analysis *analysis, struct part **list)
{
	const struct rc_leaks *leaks = &analysis->leaks;
	const struct rc_holders *holders = &analysis->holders;
	uint64_t least = analysis->bytes / SMALLEST_PART + 1;
	size_t count = 0;

	for (const struct rc_holder *it = holders->items; it < holders->items + holders->count;
	     it++)
		if (it->contents.bytes >= least)
			RC_PUSH(*list, count,
				(struct part){ it->contents.bytes, "in use",
					       rc_holder_text(&analysis->reach, it) });
	for (uint32_t i = 0; i < leaks->count; i++)
		if (leaks->items[i].contents.bytes >= least && !leaks->items[i].suppressed)
			RC_PUSH(*list, count,
				(struct part){ leaks->items[i].contents.bytes, "cycle",
					       rc_leak_text(analysis->graph, &leaks->items[i]) });
	for (uint32_t i = 0; i < leaks->lost_count; i++)
		if (leaks->lost[i].contents.bytes >= least && !leaks->lost[i].suppressed)
			RC_PUSH(*list, count,
				(struct part){ leaks->lost[i].contents.bytes, "lost",
					       rc_lost_text(&leaks->lost[i]) });
	if (leaks->abandoned.bytes >= least)
		RC_PUSH(*list, count,
			(struct part){ leaks->abandoned.bytes, "lost",
				       rc_format("%s x abandoned task",
						 rc_grouped(leaks->abandoned_count).text) });
	return count;
}

void heap_largest(const struct rc_sink *sink, const struct rc_heap_analysis *analysis)
{
	RC_AUTO_FREE struct part *parts = NULL;
	size_t count = analysis->graph->allocator ? list_large_parts(analysis, &parts) : 0;

	if (!count)
		return;
	qsort(parts, count, sizeof(*parts), compare_parts);
	heap_heading(sink, "Largest parts");
	for (size_t i = 0; i < count; i++) {
		RC_AUTO_FREE char *lead = rc_format(
			"%7s %6s  %-6s  ", rc_bytes_text(parts[i].bytes).text,
			rc_share_text(parts[i].bytes, analysis->bytes).text, parts[i].state);

		if (i < LARGEST_SHOWN)
			heap_item(sink, RC_PLAIN, lead, "%s", parts[i].text);
		free(parts[i].text);
	}
}

void heap_memory_growth(const struct rc_sink *sink, const struct rc_growth *growth)
{
	static const char *const phrases[RC_HEAP_CAUSES][2] = {
		[RC_CAUSE_IN_USE] = { "growth in use", "that the program can still reach" },
		[RC_CAUSE_LEAK] = { "a leak", "that nothing can reach" },
		[RC_CAUSE_FRAGMENTATION] = { "fragmentation",
					     "that is freed, but kept by the allocator" },
	};
	const struct rc_memory_rows *before = &growth->before->graph->memory;
	const struct rc_memory_rows *after = &growth->after->graph->memory;
	struct rc_diagnosis diagnosis = rc_diagnose(growth->after, growth->before);
	struct rc_histogram_row rows[RC_MEMORY_ROWS];

	if (!before->resident || !after->resident)
		return;
	for (int i = 0; i < RC_MEMORY_ROWS; i++) {
		int64_t gain = (int64_t)(rc_memory_row(after, i) - rc_memory_row(before, i));

		rows[i] = (struct rc_histogram_row){
			{ rc_bytes_text(rc_memory_row(before, i)),
			  rc_bytes_text(rc_memory_row(after, i)), rc_signed(gain, rc_bytes_text) },
			.measure = llabs(gain),
			.name = row_titles[i],
		};
	}
	rc_draw_histogram(sink, &(struct rc_histogram){ { "BEFORE", "AFTER", "RESIDENT" },
							{ 2, 1, 0 },
							"MEMORY",
							rows,
							RC_MEMORY_ROWS });
	if (diagnosis.cause_count)
		putc('\n', sink->stream);
	for (size_t i = 0; i < diagnosis.cause_count; i++) {
		enum rc_heap_cause cause = diagnosis.causes[i];

		rc_draw_text(sink, i ? RC_PLAIN : RC_STRONG, "%s %s: %s more %s.",
			     i ? "Part of it is" : "This is mostly", phrases[cause][0],
			     rc_bytes_text(diagnosis.bytes[cause]).text, phrases[cause][1]);
	}
}
