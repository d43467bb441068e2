/* Drawing for the terminal: rows of numbers, a bar and a name, fitted to the width. */
#pragma once

#include "base/text.h"
#include "output/format.h"

#define RC_HISTOGRAM_COLUMNS 6

struct rc_histogram_row {
	struct rc_number cells[RC_HISTOGRAM_COLUMNS];
	uint64_t measure; /* the bar's length */
	const char *name; /* any text */
	const char *mark; /* after the name, or null */
};

struct rc_histogram {
	const char *headings[RC_HISTOGRAM_COLUMNS]; /* up to the first null */
	/* On a narrow terminal, the columns with the highest numbers go first; 0 never goes. */
	int drop_order[RC_HISTOGRAM_COLUMNS];
	const char *name_heading;
	const struct rc_histogram_row *rows;
	size_t row_count;
};

static inline size_t rc_rows_shown(const struct rc_sink *sink, size_t count)
{
	return sink->style.top && sink->style.top < count ? sink->style.top : count;
}

void rc_draw_histogram(const struct rc_sink *sink, const struct rc_histogram *histogram);

enum rc_emphasis {
	RC_PLAIN,
	RC_STRONG,
	RC_FAINT,
};

/* Prints any text as a paragraph, wrapped to the width. */
void rc_draw_text(const struct rc_sink *sink, enum rc_emphasis emphasis, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Opens a report. Takes over the text. */
void rc_draw_finding(const struct rc_sink *sink, char *finding, bool incomplete);
/* Copies any text as printable, with long names shortened towards that many columns. */
char *rc_fit_text(const struct rc_sink *sink, const char *raw, int columns);
/* Prints such text from `column` on, and any later lines at `indent`. Returns where it ends. */
int rc_draw_wrapped(const struct rc_sink *sink, const char *text, int column, int indent);
/* Says how many of `count` rows were not shown, if any. */
void rc_draw_remainder(const struct rc_sink *sink, size_t count, size_t shown);
/* Draws nothing on a terminal, where standard error has shown them already. */
void rc_draw_warnings(const struct rc_sink *sink, const struct rc_warnings *warnings);
/* Call it for each of `count` processes in turn: "a (pid 1), b (pid 2) and 3 more". */
void rc_list_process(char **text, size_t index, size_t count, const char *name, pid_t pid);

static inline const char *rc_ellipsis(bool unicode)
{
	return unicode ? "…" : "...";
}
