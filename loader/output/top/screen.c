/* Draws the state. Each line is cut to the width, and a low terminal loses the headers first. */
#include "output/top/screen.h"

#include <curses.h>
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "model/type_names.h"
#include "output/histogram.h"

#define NUMBER_COLUMNS 10
#define SHARE_COLUMNS 7
#define LEAST_NAME_COLUMNS 22
#define SHORT_TREND 8
#define LINES_FOR_HEADER 8
#define LINES_FOR_FOOTER 4
/* No full block, which would run into the row above. */
#define LEVELS 7

struct canvas {
	struct rc_top_state *state;
	bool unicode;
	int top; /* the lines that are still free */
	int bottom;
};

struct layout {
	bool events[RC_EVENT_KINDS];
	bool share;
	int trend; /* ticks */
};

static const char *const help[] = {
	"Up Down j k     move; PgUp, PgDn, Home and End go further",
	"Enter, Right    open the sites of a type",
	"Esc, Left       go back",
	"s, S            sort by the next column, or the one before",
	"/               filter by text; Enter keeps it, Esc clears it",
	"t               totals since the start, or rates",
	"p, Space        pause the view; counting goes on",
	"m               warnings and other messages",
	"q, Ctrl-C       end the run, and print the report",
	"",
	"Rates are per second, over the last interval (-i).",
	"Shares and trends are of the sorted column, or of retains plus releases.",
	"Each trend is scaled to its own peak, with the newest on the right.",
	"A line with ~ is the nearest one: the call has none, or is through a pointer.",
};

static char *displayable(const struct canvas *canvas, const char *raw)
{
	char *text = rc_text_printable(raw);
	char *end = text;

	if (canvas->unicode)
		return text;
	for (const char *at = text; *at; at++)
		if ((*at & 0xc0) != 0x80)
			*end++ = *at & 0x80 ? '?' : *at;
	*end = '\0';
	return text;
}

/* Takes displayable text. */
static void put(int line, attr_t attributes, const char *text)
{
	mvhline(line, 0, ' ' | attributes, COLS);
	attrset(attributes);
	mvaddnstr(line, 0, text, (int)rc_text_first_line(text, COLS, ""));
	attrset(A_NORMAL);
}

/* The name loses its middle if the line is too long. */
static void put_named(const struct canvas *canvas, int line, attr_t attributes, const char *before,
		      const char *name, const char *after)
{
	RC_AUTO_FREE char *whole = displayable(canvas, name);
	int available = COLS - rc_text_columns(before) - rc_text_columns(after);

	if (rc_text_columns(whole) > available)
		rc_drop_standard_module(whole);

	RC_AUTO_FREE char *fitted = rc_text_shorten(whole, available, rc_ellipsis(canvas->unicode));
	RC_AUTO_FREE char *text = rc_format("%s%s%s", before, fitted, after);

	put(line, attributes, text);
}

static void draw_title(struct canvas *canvas)
{
	const struct rc_top_state *state = canvas->state;
	const struct rc_profile *profile = state->profile;
	const struct rc_traced_process *latest = &profile->processes[profile->process_count - 1];
	RC_AUTO_FREE char *rest = rc_format(" (pid %d)", latest->pid);

	if (profile->process_count > 1)
		rc_append(&rest, " and %zu more", profile->process_count - 1);
	rc_append(&rest, ", %s engine, %.1f s", profile->engine, state->trends.time);
	put_named(canvas, canvas->top++, A_BOLD, "", latest->name, rest);
}

static struct rc_number cell(const struct rc_top_state *state, const struct rc_trend *series,
			     int event)
{
	uint64_t count = series->counts.events[event];
	struct rc_number exact = rc_grouped(count);
	double rate = rc_trend_rate(&state->trends, series, event, 0);

	if (!state->totals)
		return rate > 0 ? rc_scaled(rate) : rc_grouped(0);
	return strlen(exact.text) < NUMBER_COLUMNS ? exact : rc_scaled((double)count);
}

static void draw_summary(struct canvas *canvas)
{
	const struct rc_top_state *state = canvas->state;
	RC_AUTO_FREE char *text = rc_strdup(state->totals ? "In all:" : "Per second:");

	for (int event = 0; event < RC_EVENT_KINDS; event++)
		rc_append(&text, "%s %s %s", event ? "," : "",
			  cell(state, &state->trends.all, event).text, rc_event_name(event));
	put(canvas->top++, A_NORMAL, text);
}

static void draw_cost(struct canvas *canvas)
{
	struct rc_cost cost = canvas->state->trends.new_cost;
	RC_AUTO_FREE char *effect = cost.hits ? rc_describe_cost(cost) : rc_strdup("none");
	RC_AUTO_FREE char *text = rc_format("Probe cost: %s", effect);

	put(canvas->top++, A_NORMAL, text);
}

static int width_of(const struct layout *layout)
{
	int width = layout->share * SHARE_COLUMNS + (layout->trend ? layout->trend + 1 : 0) + 1;

	for (int event = 0; event < RC_EVENT_KINDS; event++)
		width += layout->events[event] * NUMBER_COLUMNS;
	return width;
}

static bool is_too_narrow(const struct layout *layout, int name)
{
	return width_of(layout) + name > COLS;
}

/* Sites have long names, so they get more of the width. The sorted column always stays. */
static struct layout plan(const struct rc_top_state *state)
{
	struct layout layout = { { true, true, true, true }, true, RC_TREND_TICKS };
	int kept = state->sort < RC_SORT_TOTAL ? (int)state->sort : RC_RETAIN;
	int name = state->opened && COLS / 2 > LEAST_NAME_COLUMNS ? COLS / 2 : LEAST_NAME_COLUMNS;

	if (is_too_narrow(&layout, 2 * LEAST_NAME_COLUMNS))
		layout.trend = SHORT_TREND;
	for (int event = RC_EVENT_KINDS; event-- && is_too_narrow(&layout, name);)
		layout.events[event] = event == kept;
	if (is_too_narrow(&layout, name))
		layout.trend = 0;
	layout.share = !is_too_narrow(&layout, name);
	return layout;
}

static void append_trend(const struct canvas *canvas, char **text, const struct rc_trend *series,
			 size_t ticks)
{
	static const char *const blocks[LEVELS + 1] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇" };
	static const char letters[] = " _.-=+*#";
	const struct rc_top_state *state = canvas->state;
	double peak = 0;

	for (size_t age = 0; age < ticks; age++)
		peak = fmax(peak, rc_trend_rate(&state->trends, series, state->sort, age));
	rc_append(text, " ");
	for (size_t age = ticks; age--;) {
		double rate = rc_trend_rate(&state->trends, series, state->sort, age);
		int level = rate > 0 ? (int)fmax(1, round(rate / peak * LEVELS)) : 0;

		if (canvas->unicode)
			rc_append(text, "%s", blocks[level]);
		else
			rc_append(text, "%c", letters[level]);
	}
}

static void draw_row(struct canvas *canvas, const struct layout *layout,
		     const struct rc_top_row *row, bool chosen)
{
	const struct rc_top_state *state = canvas->state;
	double whole = rc_top_measure(state, &state->trends.all);
	RC_AUTO_FREE char *text = NULL;

	for (int event = 0; event < RC_EVENT_KINDS; event++)
		if (layout->events[event])
			rc_append(&text, "%*s", NUMBER_COLUMNS,
				  cell(state, row->series, event).text);
	if (layout->share)
		rc_append(&text, "%*.1f%%", SHARE_COLUMNS - 1,
			  whole > 0 ? 100 * rc_top_measure(state, row->series) / whole : 0);
	if (layout->trend)
		append_trend(canvas, &text, row->series, layout->trend);
	rc_append(&text, " ");
	/* In reverse video, the bars of a trend would seem to hang from the top. */
	put_named(canvas, canvas->top, chosen ? A_BOLD : A_NORMAL, text, row->name, "");
	if (chosen) {
		mvaddch(canvas->top, 0, '>' | A_BOLD);
		mvchgat(canvas->top, width_of(layout), -1, A_REVERSE, 0, NULL);
	}
	canvas->top++;
}

static void draw_headings(struct canvas *canvas, const struct layout *layout)
{
	static const char *const rates[] = { "RETAIN/s", "RELEASE/s", "ALLOC/s", "FREE/s" };
	static const char *const totals[] = { "RETAINS", "RELEASES", "ALLOCS", "FREES" };
	const struct rc_top_state *state = canvas->state;
	RC_AUTO_FREE char *text = NULL;

	for (int event = 0; event < RC_EVENT_KINDS; event++)
		if (layout->events[event])
			rc_append(&text, "%*s", NUMBER_COLUMNS,
				  (state->totals ? totals : rates)[event]);
	if (layout->share)
		rc_append(&text, "%*s", SHARE_COLUMNS, "SHARE");
	if (layout->trend)
		rc_append(&text, " %*s", layout->trend, "TREND");
	rc_append(&text, " %s", state->opened ? "SITES OF " : "TYPE");
	put_named(canvas, canvas->top++, A_REVERSE, text, state->opened ? state->opened->name : "",
		  "");
}

static void draw_table(struct canvas *canvas)
{
	struct rc_top_state *state = canvas->state;
	struct rc_top_list *list = rc_top_current_list(state);
	struct layout layout = plan(state);

	if (canvas->bottom - canvas->top > 1)
		draw_headings(canvas, &layout);
	state->height = canvas->bottom - canvas->top;
	if (list->first_shown + state->height > state->row_count)
		list->first_shown =
			state->row_count > state->height ? state->row_count - state->height : 0;
	if (list->cursor < list->first_shown)
		list->first_shown = list->cursor;
	if (list->cursor >= list->first_shown + state->height)
		list->first_shown = list->cursor + 1 - state->height;
	if (!state->row_count)
		put(canvas->top, A_DIM,
		    *list->filter ? "Nothing matches the filter."
				  : "Nothing has been counted yet.");
	for (size_t i = list->first_shown; i < state->row_count && canvas->top < canvas->bottom;
	     i++)
		draw_row(canvas, &layout, &state->rows[i], i == list->cursor);
}

/* The warnings from before the screen was up, and then all messages since. */
static size_t list_messages(const struct rc_top_state *state, const char ***messages)
{
	char *const *held;
	size_t held_count = rc_log_held(&held);
	size_t count = 0;

	for (size_t i = 0; i < state->earlier_warnings; i++)
		RC_PUSH(*messages, count, state->profile->warnings.texts[i]);
	for (size_t i = 0; i < held_count; i++)
		RC_PUSH(*messages, count, held[i]);
	return count;
}

/* Wraps the paragraphs, draws the lines from `first` that fit, and returns how many there are. */
static size_t flow(const struct canvas *canvas, const char *const *paragraphs, size_t count,
		   size_t first)
{
	size_t total = 0;

	for (size_t i = 0; i < count; i++) {
		RC_AUTO_FREE char *text = displayable(canvas, paragraphs[i]);
		const char *rest = text;

		do {
			size_t length = rc_text_first_line(rest, COLS, " ") ?: strlen(rest);
			RC_AUTO_FREE char *line = rc_format("%.*s", (int)length, rest);

			if (total >= first && total - first < canvas->state->height)
				put(canvas->top + (int)(total - first), A_NORMAL, line);
			rest += length;
			total++;
		} while (*rest);
	}
	return total;
}

static void draw_page(const struct canvas *canvas, const char *const *paragraphs, size_t count)
{
	struct rc_top_state *state = canvas->state;
	size_t total = flow(canvas, paragraphs, count, SIZE_MAX);

	state->height = canvas->bottom - canvas->top;
	if (state->page_scroll + state->height > total)
		state->page_scroll = total > state->height ? total - state->height : 0;
	flow(canvas, paragraphs, count, state->page_scroll);
	if (!count)
		put(canvas->top, A_DIM, "There are no messages.");
}

static void draw_footer(struct canvas *canvas)
{
	struct rc_top_state *state = canvas->state;
	const struct rc_top_list *list = rc_top_current_list(state);
	const char *order = state->sort < RC_SORT_TOTAL	   ? rc_event_name(state->sort)
			    : state->sort == RC_SORT_TOTAL ? "total"
							   : "name";
	RC_AUTO_FREE char *filter = displayable(canvas, list->filter);
	RC_AUTO_FREE char *text = rc_strdup(state->paused ? "PAUSED  " : "");

	if (state->page != RC_PAGE_TABLE)
		rc_append(&text, "Up and Down scroll; q quits; any other key goes back");
	else if (state->typing)
		rc_append(&text, "Filter: %s_  (Enter keeps it, Esc clears it)", filter);
	else
		rc_append(&text,
			  "%zu/%zu by %s%s%s | q quit  ? help  s sort  / filter  p pause  %s",
			  list->cursor + !!state->row_count, state->row_count, order,
			  *filter ? ", with " : "", filter,
			  state->opened ? "Esc back" : "Enter sites");
	put(--canvas->bottom, A_REVERSE, text);
}

static void draw_latest_message(struct canvas *canvas, const char *message, size_t count)
{
	static const char prefix[] = "rcprobe: ";
	RC_AUTO_FREE char *whole = displayable(canvas, message);
	RC_AUTO_FREE char *text =
		rc_format("[m: %zu message%s] %s", count, rc_plural(count),
			  whole + (strncmp(whole, prefix, strlen(prefix)) ? 0 : strlen(prefix)));

	put(--canvas->bottom, A_BOLD, text);
}

void rc_screen_draw(struct rc_top_state *state, bool unicode)
{
	struct canvas canvas = { state, unicode, 0, LINES };
	RC_AUTO_FREE const char **messages = NULL;
	size_t message_count = list_messages(state, &messages);

	erase();
	if (LINES >= LINES_FOR_HEADER) {
		draw_title(&canvas);
		draw_summary(&canvas);
	}
	if (LINES >= LINES_FOR_FOOTER) {
		draw_cost(&canvas);
		draw_footer(&canvas);
	}
	if (message_count && state->page == RC_PAGE_TABLE && LINES > LINES_FOR_FOOTER)
		draw_latest_message(&canvas, messages[message_count - 1], message_count);
	if (state->page == RC_PAGE_TABLE) {
		draw_table(&canvas);
	} else {
		canvas.top += LINES >= LINES_FOR_HEADER;
		draw_page(&canvas, state->page == RC_PAGE_HELP ? help : messages,
			  state->page == RC_PAGE_HELP ? RC_LENGTH(help) : message_count);
	}
	refresh();
}
