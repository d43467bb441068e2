#include "output/formats.h"

#include "output/bytes/format.h"
#include "output/graph/profile.h"
#include "output/history/format.h"
#include "output/html/format.h"

static void write_profile_table(const struct rc_sink *sink, const struct rc_view *view)
{
	if (view->profile->tally)
		rc_write_bytes_table(sink, view);
	else
		(view->profile->history ? rc_write_history_table : rc_write_table)(sink, view);
}

static void write_both_tables(const struct rc_sink *sink, const struct rc_view *view,
			      const struct rc_heap_analysis *heap)
{
	write_profile_table(sink, view);
	putc('\n', sink->stream);
	rc_write_heap_table(sink, heap);
}

static void write_heap_folded(const struct rc_sink *sink, const struct rc_heap_analysis *heap)
{
	rc_write_heap_paths(sink, heap, rc_write_folded);
}

static void write_heap_flamegraph(const struct rc_sink *sink, const struct rc_heap_analysis *heap)
{
	rc_write_heap_paths(sink, heap, rc_write_flamegraph);
}

static void write_heap_pprof(const struct rc_sink *sink, const struct rc_heap_analysis *heap)
{
	rc_write_heap_paths(sink, heap, rc_write_pprof);
}

const struct rc_format rc_formats[RC_MAX_FORMATS] = {
	/* These two keep state during a run, so cli/reporting.c writes them. */
	[RC_FORMAT_RECORDING] = { "output", "Write a recording, to report or compare later", ".rcp",
				  'o', RC_REPORT_PARTS, RC_OBJECTS_ALWAYS, .binary = true },
	[RC_FORMAT_OPENMETRICS] = { "openmetrics",
				    "Export metrics for Prometheus, anew at each interval",
				    .parts = RC_PART_COUNTS | RC_PART_HEAP },
	[RC_FORMAT_HTML] = { "html", "Write a report to browse: one page, which needs no network",
			     ".html", .parts = RC_REPORT_PARTS | RC_PART_DIFF,
			     .shows_intervals = true, .shows_stacks = true,
			     .profile = rc_write_html, .heap = rc_write_heap_html,
			     .both = rc_write_report_html, .diff = rc_write_diff_html,
			     .growth = rc_write_growth_html },
	{ "csv", "Export CSV; - is standard output, in place of the table", ".csv",
	  .parts = RC_REPORT_PARTS | RC_PART_DIFF, .shows_intervals = true, .profile = rc_write_csv,
	  .provenance = rc_write_provenance_csv, .heap = rc_write_heap_csv,
	  .diff = rc_write_diff_csv, .growth = rc_write_growth_csv },
	{ "json", "Export JSON; - is standard output, as for every export", ".json",
	  .parts = RC_REPORT_PARTS | RC_PART_DIFF, RC_OBJECTS_ON_REQUEST, .shows_intervals = true,
	  .profile = rc_write_json, .provenance = rc_write_provenance_json,
	  .heap = rc_write_heap_json, .both = rc_write_report_json, .diff = rc_write_diff_json,
	  .growth = rc_write_growth_json },
	{ "folded", "Export folded stacks", .parts = RC_REPORT_PARTS, .shows_stacks = true,
	  .profile = rc_write_folded, .heap = write_heap_folded },
	{ "flamegraph", "Export a flame graph as SVG", ".svg", .parts = RC_REPORT_PARTS,
	  .shows_stacks = true, .profile = rc_write_flamegraph, .heap = write_heap_flamegraph },
	{ "pprof", "Export a profile for pprof", .parts = RC_REPORT_PARTS, .binary = true,
	  .shows_stacks = true, .profile = rc_write_pprof, .heap = write_heap_pprof },
	{ "dot", "Export the cycles, holders or paths for Graphviz", .parts = RC_PART_HEAP,
	  RC_OBJECTS_ON_REQUEST, .heap = rc_write_heap_dot },
	{ "text", "Export each object with its fields and references", .parts = RC_PART_HEAP,
	  RC_OBJECTS_ALWAYS, .heap = rc_write_heap_text },
	{ "hprof", "Export the heap for VisualVM and other JVM tools", ".hprof",
	  .parts = RC_PART_HEAP, RC_OBJECTS_ALWAYS, .binary = true, .heap = rc_write_heap_hprof },

	[RC_FORMAT_TABLE] = { .shows_intervals = true,
			      .profile = write_profile_table,
			      .provenance = rc_write_provenance_table,
			      .heap = rc_write_heap_table,
			      .both = write_both_tables,
			      .diff = rc_write_diff_table,
			      .growth = rc_write_growth_table },
};
