#include "output/histogram.h"

#include <langinfo.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/log.h"
#include "output/short_names.h"

#define MIN_BAR 5
#define MAX_BAR 20
#define MIN_NAME 26
#define HANGING_INDENT 2
#define PROCESSES_LISTED 4

#define RESET "\033[0m"
#define BAR_COLOUR "\033[36m"

struct layout {
	int widths[RC_HISTOGRAM_COLUMNS]; /* 0 for a column that is not shown */
	int bar;
	int name; /* 0 if there is no limit */
	uint64_t longest;
};

/* 0, for no limit, unless it is asked for: a script may look for whole names. */
static int piped_columns(void)
{
	long columns = strtol(getenv("COLUMNS") ?: "", NULL, 10);

	return columns > 0 ? (int)MIN(MAX(columns, RC_NARROWEST), RC_WIDEST) : 0;
}

struct rc_style rc_style_detect(size_t top, int width)
{
	int columns = rc_terminal_columns(stdout);
	const char *no_colour = getenv("NO_COLOR") ?: "";
	const char *terminal = getenv("TERM") ?: "dumb";

	return (struct rc_style){
		.top = top,
		.columns = width == RC_DETECT_WIDTH ? columns ?: piped_columns() : width,
		.terminal = columns,
		.colour = columns && !*no_colour && strcmp(terminal, "dumb") != 0,
		.unicode = columns && !strcmp(nl_langinfo(CODESET), "UTF-8"),
	};
}

static const char *paint(const struct rc_sink *sink, const char *sequence)
{
	return sink->style.colour ? sequence : "";
}

static const char *start_emphasis(const struct rc_sink *sink, enum rc_emphasis emphasis)
{
	static const char *const sequences[] = { "", "\033[1m", "\033[2m" };

	return paint(sink, sequences[emphasis]);
}

char *rc_fit_text(const struct rc_sink *sink, const char *raw, int columns)
{
	RC_AUTO_FREE char *text = rc_text_printable(raw);

	return sink->style.names ? rc_shorten_names(sink->style.names, text, columns)
				 : rc_strdup(text);
}

/* How many bytes go on a line. It ends between words if it can, and never just after an arrow. */
static size_t line_length(const char *text, int columns)
{
	size_t most = rc_text_first_line(text, columns, "");
	size_t length = 0;

	if (!text[most])
		return most;
	for (size_t at = strspn(text, " "); at < most; at++) {
		bool arrow = !strncmp(text + at, "-> ", 3);

		at += rc_word_length(text + at);
		length = at <= most && !arrow ? at : length;
	}
	return length ?: rc_text_first_line(text, columns, "< ./") ?: strlen(text);
}

int rc_draw_wrapped(const struct rc_sink *sink, const char *text, int column, int indent)
{
	for (int columns = sink->style.columns;; column = indent) {
		size_t length =
			columns ? line_length(text, MAX(columns - column, 2)) : strlen(text);

		fwrite(text, 1, length, sink->stream);
		if (!text[length + strspn(text + length, " ")])
			return column + rc_text_columns(text);
		text += length + strspn(text + length, " ");
		fprintf(sink->stream, "\n%*s", indent, "");
	}
}

void rc_draw_text(const struct rc_sink *sink, enum rc_emphasis emphasis, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	RC_AUTO_FREE char *raw = rc_vformat(format, arguments);
	va_end(arguments);

	RC_AUTO_FREE char *text = rc_fit_text(sink, raw + strspn(raw, " "), sink->style.columns);

	fputs(start_emphasis(sink, emphasis), sink->stream);
	rc_draw_wrapped(sink, text, 0, 0);
	fprintf(sink->stream, "%s\n", paint(sink, emphasis == RC_PLAIN ? "" : RESET));
}

void rc_draw_finding(const struct rc_sink *sink, char *finding, bool incomplete)
{
	if (sink->intervals || sink->style.terminal)
		putc('\n', sink->stream);
	rc_draw_text(sink, RC_STRONG, "%s%s", finding,
		     incomplete ? " The answer is incomplete; the warnings say why." : "");
	putc('\n', sink->stream);
	free(finding);
}

void rc_draw_remainder(const struct rc_sink *sink, size_t count, size_t shown)
{
	if (shown < count)
		rc_draw_text(sink, RC_FAINT, "%s more; --top all shows them.",
			     rc_grouped(count - shown).text);
}

void rc_draw_warnings(const struct rc_sink *sink, const struct rc_warnings *warnings)
{
	for (size_t i = 0; !sink->style.terminal && i < warnings->count; i++)
		rc_draw_text(sink, RC_PLAIN, "Warning: %s.", warnings->texts[i]);
}

void rc_list_process(char **text, size_t index, size_t count, const char *name, pid_t pid)
{
	if (index < PROCESSES_LISTED)
		rc_append(text, "%s%s (pid %d)", index ? ", " : "", name, pid);
	else if (index == PROCESSES_LISTED)
		rc_append(text, " and %zu more", count - index);
}

static int columns_after_numbers(const struct layout *layout, int columns)
{
	for (int column = 0; column < RC_HISTOGRAM_COLUMNS; column++)
		columns -= layout->widths[column] ? layout->widths[column] + 1 : 0;
	return columns - 1;
}

static bool drop_column(const struct rc_histogram *histogram, struct layout *layout)
{
	int choice = -1;

	for (int column = 0; column < RC_HISTOGRAM_COLUMNS; column++)
		if (layout->widths[column] &&
		    histogram->drop_order[column] >
			    (choice < 0 ? 0 : histogram->drop_order[choice]))
			choice = column;
	if (choice >= 0)
		layout->widths[choice] = 0;
	return choice >= 0;
}

static struct layout plan(const struct rc_histogram *histogram, int columns)
{
	struct layout layout = { .bar = MAX_BAR };
	int widest_name = (int)strlen(histogram->name_heading);

	for (int column = 0; column < RC_HISTOGRAM_COLUMNS && histogram->headings[column];
	     column++) {
		layout.widths[column] = (int)strlen(histogram->headings[column]);
		for (size_t i = 0; i < histogram->row_count; i++)
			layout.widths[column] =
				MAX(layout.widths[column],
				    (int)strlen(histogram->rows[i].cells[column].text));
	}
	for (size_t i = 0; i < histogram->row_count; i++) {
		const struct rc_histogram_row *row = &histogram->rows[i];

		layout.longest = row->measure > layout.longest ? row->measure : layout.longest;
		widest_name = MAX(widest_name, (int)(strlen(row->name) +
						     (row->mark ? strlen(row->mark) + 1 : 0)));
	}
	if (!columns)
		return layout;

	int needed = MIN_BAR + MIN(widest_name, MIN_NAME);

	while (columns_after_numbers(&layout, columns) < needed && drop_column(histogram, &layout))
		;

	int available = columns_after_numbers(&layout, columns);

	layout.bar = MIN(MAX_BAR, MAX(available - widest_name, available / 5));
	layout.bar = MAX(layout.bar, MIN(MIN_BAR, MAX(available / 3, 0)));
	layout.name = MAX(available - layout.bar, 1);
	return layout;
}

static void draw_bar(const struct rc_sink *sink, const struct layout *layout, uint64_t measure)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	double fraction = measure ? (double)measure / (double)layout->longest : 0;
	int length = (int)(fraction * layout->bar * 8 + 0.5);

	length = sink->style.unicode ? MAX(length, measure && layout->bar) : (length + 4) / 8 * 8;
	fputs(paint(sink, BAR_COLOUR), sink->stream);
	for (int cell = 0; cell < length / 8; cell++)
		fputs(sink->style.unicode ? "█" : "#", sink->stream);
	fprintf(sink->stream, "%s%s%*s ", eighths[length % 8], paint(sink, RESET),
		layout->bar - (length + 7) / 8, "");
}

static void draw_name(const struct rc_sink *sink, const struct layout *layout,
		      const struct rc_histogram_row *row)
{
	int mark = row->mark ? (int)strlen(row->mark) + 1 : 0;
	int columns = sink->style.columns;
	int start = columns - layout->name;
	int indent = start + HANGING_INDENT + (int)strspn(row->name, " ");
	RC_AUTO_FREE char *name = rc_fit_text(sink, row->name, layout->name - mark);
	int end = rc_draw_wrapped(sink, name, start, MIN(indent, columns - HANGING_INDENT));

	if (mark && columns && end + mark > columns)
		fprintf(sink->stream, "\n%*s", MAX(MIN(indent - 1, columns - mark), 0), "");
	if (mark)
		fprintf(sink->stream, " %s%s%s", start_emphasis(sink, RC_FAINT), row->mark,
			paint(sink, RESET));
	putc('\n', sink->stream);
}

void rc_draw_histogram(const struct rc_sink *sink, const struct rc_histogram *histogram)
{
	struct layout layout = plan(histogram, sink->style.columns);
	FILE *stream = sink->stream;

	fprintf(stream, "\n%s", start_emphasis(sink, RC_STRONG));
	for (int column = 0; column < RC_HISTOGRAM_COLUMNS; column++)
		if (layout.widths[column])
			fprintf(stream, "%*s ", layout.widths[column], histogram->headings[column]);
	fprintf(stream, "%*s %.*s%s\n", layout.bar, "", layout.name ?: -1, histogram->name_heading,
		paint(sink, RESET));

	for (size_t i = 0; i < histogram->row_count; i++) {
		const struct rc_histogram_row *row = &histogram->rows[i];

		for (int column = 0; column < RC_HISTOGRAM_COLUMNS; column++)
			if (layout.widths[column])
				fprintf(stream, "%*s ", layout.widths[column],
					row->cells[column].text);
		draw_bar(sink, &layout, row->measure);
		draw_name(sink, &layout, row);
	}
}
