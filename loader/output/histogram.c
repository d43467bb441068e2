#include "output/histogram.h"

#include <langinfo.h>
#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "model/type_names.h"

#define MIN_BAR 5
#define MAX_BAR 20
#define MIN_NAME 26
#define NAME_LINES 3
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

struct rc_style rc_style_detect(size_t top)
{
	int columns = rc_terminal_columns(stdout);
	const char *no_colour = getenv("NO_COLOR") ?: "";
	const char *terminal = getenv("TERM") ?: "dumb";

	return (struct rc_style){
		.top = top,
		.columns = columns,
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

static char *shorten(const struct rc_sink *sink, const char *text, int columns)
{
	return rc_text_shorten(text, columns, rc_ellipsis(sink->style.unicode));
}

void rc_draw_text(const struct rc_sink *sink, enum rc_emphasis emphasis, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	RC_AUTO_FREE char *raw = rc_vformat(format, arguments);
	va_end(arguments);

	RC_AUTO_FREE char *text = rc_text_printable(raw);
	int limit = sink->style.columns;
	int used = 0;

	fputs(start_emphasis(sink, emphasis), sink->stream);
	for (char *rest = text; rest;) {
		const char *whole = strsep(&rest, " ");
		RC_AUTO_FREE char *word = limit ? shorten(sink, whole, limit) : rc_strdup(whole);
		int width = rc_text_columns(word);

		if (used) {
			used = limit && used + 1 + width > limit ? 0 : used + 1;
			putc(used ? ' ' : '\n', sink->stream);
		}
		fputs(word, sink->stream);
		used += width;
	}
	fprintf(sink->stream, "%s\n", paint(sink, emphasis == RC_PLAIN ? "" : RESET));
}

void rc_draw_remainder(const struct rc_sink *sink, size_t count, size_t shown)
{
	if (shown < count)
		rc_draw_text(sink, RC_FAINT, "%s more; --top all shows them.",
			     rc_grouped(count - shown).text);
}

void rc_draw_warnings(const struct rc_sink *sink, const struct rc_warnings *warnings)
{
	for (size_t i = 0; !sink->style.columns && i < warnings->count; i++)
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

/* Returns the columns left on the new line. */
static int continue_name(const struct rc_sink *sink, const struct layout *layout)
{
	int available = MAX(layout->name - HANGING_INDENT, 1);

	fprintf(sink->stream, "\n%*s", sink->style.columns - available, "");
	return available;
}

/* Generic types differ in their arguments, so a long name is wrapped before it is cut. */
static void draw_name(const struct rc_sink *sink, const struct layout *layout,
		      const struct rc_histogram_row *row)
{
	RC_AUTO_FREE char *name = rc_text_printable(row->name);
	const char *rest = name;
	int mark = row->mark ? (int)strlen(row->mark) + 1 : 0;
	int available = layout->name ?: rc_text_columns(name) + mark;

	if (rc_text_columns(name) + mark > available)
		rc_drop_standard_module(name);
	for (int line = 1; line < NAME_LINES && rc_text_columns(rest) > available; line++) {
		rest += fwrite(rest, 1, rc_text_first_line(rest, available, "< ."), sink->stream);
		available = continue_name(sink, layout);
	}

	RC_AUTO_FREE char *last = shorten(sink, rest, available);

	fputs(last, sink->stream);
	available -= rc_text_columns(last);
	if (mark && mark > available)
		available = continue_name(sink, layout);
	else if (mark)
		putc(' ', sink->stream);
	if (mark)
		fprintf(sink->stream, "%s%.*s%s", start_emphasis(sink, RC_FAINT), available,
			row->mark, paint(sink, RESET));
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
