#include "output/top/board.h"

#include <curses.h>
#include <string.h>

#include "base/order.h"

#define SORT_KEYS (RC_SORT_NAME + 1)
#define ESCAPE 0x1b
#define DELETE 0x7f
#define CONTROL(letter) ((letter)&0x1f)

double rc_board_measure(const struct rc_board *board, const struct rc_trend *series)
{
	return board->totals ? (double)rc_trend_count(series, board->sort)
			     : rc_trend_rate(&board->trends, series, board->sort, 0);
}

static int compare_rows(const void *left_row, const void *right_row, void *context)
{
	const struct rc_board *board = context;
	const struct rc_board_row *left = left_row;
	const struct rc_board_row *right = right_row;
	int order = RC_DESCENDING(rc_board_measure(board, left->series),
				  rc_board_measure(board, right->series))
			    ?: RC_DESCENDING((double)rc_trend_count(left->series, board->sort),
					     (double)rc_trend_count(right->series, board->sort));

	return order && board->sort != RC_SORT_NAME ? order : strcmp(left->name, right->name);
}

static void clear_rows(struct rc_board *board)
{
	while (board->row_count)
		free(board->rows[--board->row_count].name);
}

/* Null if it is not in the listing that is shown. */
static char *name_in_listing(const struct rc_board *board, const struct rc_trend *series)
{
	bool whole = series->key.place == RC_ALL_PLACES;

	if (!board->opened)
		return whole ? rc_strdup(board->profile->type_list[series->key.type]->name) : NULL;
	if (whole || series->key.type != board->opened->number)
		return NULL;
	return rc_site_text(&board->profile->stacks, RC_TO_CALLER, series->key.place);
}

static void list_rows(struct rc_board *board)
{
	struct rc_board_list *listing = rc_board_current_list(board);

	clear_rows(board);
	for (uint32_t i = 0; i < board->trends.series.count; i++) {
		const struct rc_trend *series = rc_index_at(&board->trends.series, i);
		char *name = name_in_listing(board, series);

		if (name && strcasestr(name, listing->filter))
			RC_PUSH(board->rows, board->row_count,
				(struct rc_board_row){ series, i, name });
		else
			free(name);
	}
	if (board->row_count)
		qsort_r(board->rows, board->row_count, sizeof(*board->rows), compare_rows, board);
	listing->cursor = 0;
	for (size_t i = 0; listing->follows && i < board->row_count; i++)
		if (board->rows[i].number == listing->followed)
			listing->cursor = i;
}

void rc_board_init(struct rc_board *board, const struct rc_profile *profile, enum rc_sort sort)
{
	*board = (struct rc_board){ .profile = profile,
				    .earlier_warnings = profile->warnings.count,
				    .sort = sort };
	rc_trends_init(&board->trends);
}

void rc_board_destroy(struct rc_board *board)
{
	clear_rows(board);
	free(board->rows);
	rc_trends_destroy(&board->trends);
}

void rc_board_tick(struct rc_board *board, const struct rc_view *view)
{
	rc_trends_tick(&board->trends, view);
	list_rows(board);
}

/* How far a key moves, or 0. */
static long distance_of(const struct rc_board *board, int key)
{
	const long page = (long)board->height ?: 1;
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
		if (key == moves[i].key || (key == moves[i].letter && !board->typing))
			return moves[i].distance;
	return 0;
}

static size_t moved(size_t from, long distance)
{
	return distance < 0 && (size_t)-distance > from ? 0 : from + distance;
}

static void move_cursor(struct rc_board *board, long distance)
{
	struct rc_board_list *listing = rc_board_current_list(board);
	size_t cursor = moved(listing->cursor, distance);

	if (!board->row_count)
		return;
	listing->cursor = cursor < board->row_count ? cursor : board->row_count - 1;
	listing->followed = board->rows[listing->cursor].number;
	/* At the top it stays at the top, so that the busiest rows stay in sight. */
	listing->follows = listing->cursor > 0;
}

static bool is_enter(int key)
{
	return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == DELETE || key == '\b';
}

static void type_filter(struct rc_board *board, int key)
{
	char *filter = rc_board_current_list(board)->filter;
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
	board->typing = key != ESCAPE && !is_enter(key);
}

static void open_sites(struct rc_board *board)
{
	if (board->opened || !board->row_count)
		return;
	move_cursor(board, 0);
	board->opened =
		board->profile->type_list[board->rows[board->types.cursor].series->key.type];
	board->sites = (struct rc_board_list){ 0 };
}

static void sort_by(struct rc_board *board, int sort)
{
	board->sort = sort % SORT_KEYS;
	rc_board_current_list(board)->follows = false;
}

static void press_in_table(struct rc_board *board, int key)
{
	char *filter = rc_board_current_list(board)->filter;

	if (is_enter(key) || key == KEY_RIGHT) {
		open_sites(board);
	} else if (key == ESCAPE && *filter) {
		*filter = '\0';
	} else if (key == ESCAPE || key == KEY_LEFT || is_backspace(key)) {
		board->opened = NULL;
	} else if (key == 's' || key == 'S') {
		sort_by(board, (int)board->sort + (key == 's' ? 1 : SORT_KEYS - 1));
	} else if (key == '?' || key == 'h' || key == 'm') {
		board->page = key == 'm' ? RC_PAGE_MESSAGES : RC_PAGE_HELP;
		board->page_scroll = 0;
	}
	board->typing = key == '/';
	board->totals ^= key == 't';
	board->paused ^= key == 'p' || key == ' ';
}

bool rc_board_press(struct rc_board *board, int key)
{
	long distance = distance_of(board, key);

	if (key == KEY_RESIZE)
		return true;
	if (key == 'q' && !board->typing)
		return false;
	if (board->page != RC_PAGE_TABLE) {
		board->page_scroll = moved(board->page_scroll, distance);
		board->page = distance ? board->page : RC_PAGE_TABLE;
	} else if (distance) {
		move_cursor(board, distance);
	} else {
		(board->typing ? type_filter : press_in_table)(board, key);
		list_rows(board);
	}
	return true;
}
