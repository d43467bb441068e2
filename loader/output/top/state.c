#include "output/top/state.h"

#include <curses.h>
#include <string.h>

#include "base/order.h"

#define SORT_KEYS (RC_SORT_NAME + 1)
#define ESCAPE 0x1b
#define DELETE 0x7f
#define CONTROL(letter) ((letter)&0x1f)

double rc_top_measure(const struct rc_top_state *state, const struct rc_trend *series)
{
	return state->totals ? (double)rc_trend_count(series, state->sort)
			     : rc_trend_rate(&state->trends, series, state->sort, 0);
}

static int compare_rows(const void *left_row, const void *right_row, void *context)
{
	const struct rc_top_state *state = context;
	const struct rc_top_row *left = left_row;
	const struct rc_top_row *right = right_row;
	int order = RC_DESCENDING(rc_top_measure(state, left->series),
				  rc_top_measure(state, right->series))
			    ?: RC_DESCENDING((double)rc_trend_count(left->series, state->sort),
					     (double)rc_trend_count(right->series, state->sort));

	return order && state->sort != RC_SORT_NAME ? order : strcmp(left->name, right->name);
}

static void clear_rows(struct rc_top_state *state)
{
	while (state->row_count)
		free(state->rows[--state->row_count].name);
}

/* Null if it is not in the list that is shown. */
static char *name_in_listing(const struct rc_top_state *state, const struct rc_trend *series)
{
	bool whole = series->key.place == RC_ALL_PLACES;

	if (!state->opened)
		return whole ? rc_strdup(state->profile->type_list[series->key.type]->name) : NULL;
	if (whole || series->key.type != state->opened->number)
		return NULL;
	return rc_site_text(&state->profile->stacks, RC_TO_CALLER, series->key.place);
}

static void list_rows(struct rc_top_state *state)
{
	struct rc_top_list *list = rc_top_current_list(state);

	clear_rows(state);
	for (uint32_t i = 0; i < state->trends.series.count; i++) {
		const struct rc_trend *series = rc_index_at(&state->trends.series, i);
		char *name = name_in_listing(state, series);

		if (name && strcasestr(name, list->filter))
			RC_PUSH(state->rows, state->row_count,
				(struct rc_top_row){ series, i, name });
		else
			free(name);
	}
	if (state->row_count)
		qsort_r(state->rows, state->row_count, sizeof(*state->rows), compare_rows, state);
	list->cursor = 0;
	for (size_t i = 0; list->follows && i < state->row_count; i++)
		if (state->rows[i].number == list->followed)
			list->cursor = i;
}

void rc_top_init(struct rc_top_state *state, const struct rc_profile *profile, enum rc_sort sort)
{
	*state = (struct rc_top_state){ .profile = profile,
					.earlier_warnings = profile->warnings.count,
					.sort = sort };
	rc_trends_init(&state->trends);
}

void rc_top_destroy(struct rc_top_state *state)
{
	clear_rows(state);
	free(state->rows);
	rc_trends_destroy(&state->trends);
}

void rc_top_tick(struct rc_top_state *state, const struct rc_view *view)
{
	rc_trends_tick(&state->trends, view);
	list_rows(state);
}

/* How far a key moves, or 0. */
static long distance_of(const struct rc_top_state *state, int key)
{
	const long page = (long)state->height ?: 1;
	const struct {
		int key;
		int letter;
		long distance;
	} moves[] = {
		{ KEY_UP, 'k', -1 },
		{ KEY_DOWN, 'j', 1 },
		{ KEY_PPAGE, CONTROL('b'), -page },
		{ KEY_NPAGE, CONTROL('f'), page },
		{ KEY_HOME, 'g', -INT32_MAX },
		{ KEY_END, 'G', INT32_MAX },
	};

	for (size_t i = 0; i < RC_LENGTH(moves); i++)
		if (key == moves[i].key || (key == moves[i].letter && !state->typing))
			return moves[i].distance;
	return 0;
}

static size_t moved(size_t from, long distance)
{
	return distance < 0 && (size_t)-distance > from ? 0 : from + distance;
}

static void move_cursor(struct rc_top_state *state, long distance)
{
	struct rc_top_list *list = rc_top_current_list(state);
	size_t cursor = moved(list->cursor, distance);

	if (!state->row_count)
		return;
	list->cursor = cursor < state->row_count ? cursor : state->row_count - 1;
	list->followed = state->rows[list->cursor].number;
	/* A cursor on the first row does not follow its type, so the busiest rows stay visible. */
	list->follows = list->cursor > 0;
}

static bool is_enter(int key)
{
	return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == DELETE || key == '\b';
}

static void type_filter(struct rc_top_state *state, int key)
{
	char *filter = rc_top_current_list(state)->filter;
	size_t length = strlen(filter);

	if (is_backspace(key)) {
		/* A whole character of UTF-8. */
		while (length && (filter[--length] & 0xc0) == 0x80)
			;
	} else if (key == ESCAPE || key == CONTROL('u')) {
		length = 0;
	} else if (key >= ' ' && key <= UINT8_MAX && length < RC_FILTER_BYTES) {
		filter[length++] = (char)key;
	}
	filter[length] = '\0';
	state->typing = key != ESCAPE && !is_enter(key);
}

static void open_sites(struct rc_top_state *state)
{
	if (state->opened || !state->row_count)
		return;
	move_cursor(state, 0);
	state->opened =
		state->profile->type_list[state->rows[state->types.cursor].series->key.type];
	state->sites = (struct rc_top_list){ 0 };
}

static void sort_by(struct rc_top_state *state, int sort)
{
	state->sort = sort % SORT_KEYS;
	rc_top_current_list(state)->follows = false;
}

static void press_in_table(struct rc_top_state *state, int key)
{
	char *filter = rc_top_current_list(state)->filter;

	if (is_enter(key) || key == KEY_RIGHT) {
		open_sites(state);
	} else if (key == ESCAPE && *filter) {
		*filter = '\0';
	} else if (key == ESCAPE || key == KEY_LEFT || is_backspace(key)) {
		state->opened = NULL;
	} else if (key == 's' || key == 'S') {
		sort_by(state, (int)state->sort + (key == 's' ? 1 : SORT_KEYS - 1));
	} else if (key == '?' || key == 'h' || key == 'm') {
		state->page = key == 'm' ? RC_PAGE_MESSAGES : RC_PAGE_HELP;
		state->page_scroll = 0;
	}
	state->typing = key == '/';
	state->totals ^= key == 't';
	state->paused ^= key == 'p' || key == ' ';
}

bool rc_top_press(struct rc_top_state *state, int key)
{
	long distance = distance_of(state, key);

	if (key == KEY_RESIZE)
		return true;
	if (key == 'q' && !state->typing)
		return false;
	if (state->page != RC_PAGE_TABLE) {
		state->page_scroll = moved(state->page_scroll, distance);
		state->page = distance ? state->page : RC_PAGE_TABLE;
	} else if (distance) {
		move_cursor(state, distance);
	} else {
		(state->typing ? type_filter : press_in_table)(state, key);
		list_rows(state);
	}
	return true;
}
