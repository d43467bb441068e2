/* What `top` shows, and what its keys do. It knows nothing of drawing. */
#pragma once

#include "output/top/trends.h"

#define RC_FILTER_BYTES 200

enum rc_page {
	RC_PAGE_TABLE,
	RC_PAGE_HELP,
	RC_PAGE_MESSAGES,
};

/* The types, or the sites of one. */
struct rc_board_list {
	char filter[RC_FILTER_BYTES + 1];
	size_t cursor;
	size_t first_shown;
	bool follows;	   /* the cursor stays with its series when the order changes */
	uint32_t followed; /* the number of that series */
};

struct rc_board_row {
	const struct rc_trend *series;
	uint32_t number;
	char *name; /* any text */
};

struct rc_board {
	const struct rc_profile *profile;
	size_t earlier_warnings; /* how many were printed before the screen was up */
	struct rc_trends trends;
	struct rc_board_row *rows;
	size_t row_count;
	struct rc_board_list types;
	struct rc_board_list sites;
	const struct rc_type *opened; /* whose sites are shown, or null */
	enum rc_sort sort;
	enum rc_page page;
	size_t page_scroll;
	size_t height; /* how many rows were last in sight */
	bool totals;   /* in place of rates */
	bool paused;
	bool typing;
};

void rc_board_init(struct rc_board *board, const struct rc_profile *profile, enum rc_sort sort);
void rc_board_destroy(struct rc_board *board);
void rc_board_tick(struct rc_board *board, const struct rc_view *view);
/* Takes a byte or a curses key. False means quit. */
bool rc_board_press(struct rc_board *board, int key);

/* The number that rows are ranked by, and that shares show. */
double rc_board_measure(const struct rc_board *board, const struct rc_trend *series);

static inline struct rc_board_list *rc_board_current_list(struct rc_board *board)
{
	return board->opened ? &board->sites : &board->types;
}
