/* The ways to write a view. Write errors are left on the stream for the caller. */
#pragma once

#include <stdio.h>

#include "model/view.h"

/* How the table is drawn. */
struct rc_style {
	size_t top;  /* rows; 0 for all */
	int columns; /* 0 if there is no limit */
	bool terminal;
	bool colour;
	bool unicode;
	struct rc_short_names *names; /* see page.h; without it they stay whole */
};

struct rc_sink {
	FILE *stream;
	struct rc_style style;
	size_t intervals;	  /* written so far */
	struct rc_web_page *page; /* for HTML */
};

/* Called for each interval, if there are any, and then once for the whole run. */
typedef void rc_format_writer(const struct rc_sink *sink, const struct rc_view *view);

rc_format_writer rc_write_table;
rc_format_writer rc_write_csv;
rc_format_writer rc_write_json;

/* These are called only for the whole run. */
rc_format_writer rc_write_folded;
rc_format_writer rc_write_flamegraph;
rc_format_writer rc_write_pprof;
rc_format_writer rc_write_provenance_table;
rc_format_writer rc_write_provenance_csv;
rc_format_writer rc_write_provenance_json;

/* For a width that is the terminal's; in a pipe or a file, that of COLUMNS, or else 120. */
#define RC_DETECT_WIDTH (-1)
#define RC_NARROWEST 40
#define RC_WIDEST 10000

/* The style for standard output, by the terminal, the locale and NO_COLOR. */
struct rc_style rc_style_detect(size_t top, int width);

/* "about 40% of the target's CPU time, so it runs about 1.7 times slower" */
char *rc_describe_cost(struct rc_cost cost);
