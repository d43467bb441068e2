/* The table of output formats. Export flags, their help and their checks all come from it. */
#pragma once

#include "analysis/report.h"
#include "output/diff.h"
#include "output/graph/formats.h"

/* Only the formats that commands treat specially have names. */
enum rc_format_id {
	RC_FORMAT_RECORDING,
	RC_FORMAT_OPENMETRICS,
	RC_FORMAT_HTML,
	/* Last, as a pager may keep it waiting. On standard output, unless an export goes there. */
	RC_FORMAT_TABLE = 15,
	RC_MAX_FORMATS,
};

/* Whether a format lists each object of a heap, with the target's data. */
enum rc_format_objects {
	RC_OBJECTS_NEVER,
	RC_OBJECTS_ON_REQUEST,
	RC_OBJECTS_ALWAYS,
};

struct rc_format {
	const char *flag; /* null for the table, and in unused rows */
	const char *help;
	const char *extension; /* there is a notice if another format goes to such a file */
	int letter;
	unsigned parts; /* that it can show, which decides the commands that take it */
	enum rc_format_objects objects;
	bool binary;
	bool shows_intervals;
	bool shows_stacks; /* so a run records them */

	rc_format_writer *profile;
	rc_format_writer *provenance;
	rc_heap_writer *heap;
	rc_report_writer *both; /* without it, a format of profiles and of heaps holds only one */
	rc_diff_writer *diff;
	rc_growth_writer *growth;
};

extern const struct rc_format rc_formats[RC_MAX_FORMATS];
