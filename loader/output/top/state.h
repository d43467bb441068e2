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
struct rc_top_list {
	char filter[RC_FILTER_BYTES + 1];
	size_t cursor;
	size_t first_shown;
	bool follows;	   /* the cursor stays with its series when the order changes */
	uint32_t followed; /* the number of that series */
};

struct rc_top_row {
	const struct rc_trend *series;
	uint32_t number;
	char *name; /* any text */
};

struct rc_top_state {
	const struct rc_profile *profile;
	size_t earlier_warnings; /* how many were printed before the screen was up */
	struct rc_trends trends;
	struct rc_top_row *rows;
	size_t row_count;
	struct rc_top_list types;
	struct rc_top_list sites;
	const struct rc_type *opened; /* whose sites are shown, or null */
	enum rc_sort sort;
	enum rc_page page;
	size_t page_scroll;
	size_t height; /* how many rows were last in sight */
	bool totals;   /* in place of rates */
	bool paused;
	bool typing;
};

void rc_top_init(struct rc_top_state *state, const struct rc_profile *profile, enum rc_sort sort);
void rc_top_destroy(struct rc_top_state *state);
void rc_top_tick(struct rc_top_state *state, const struct rc_view *view);
/* Takes a byte or a curses key. False means quit. */
bool rc_top_press(struct rc_top_state *state, int key);

/* The number that rows are ranked by, and that shares show. */
double rc_top_measure(const struct rc_top_state *state, const struct rc_trend *series);

static inline struct rc_top_list *rc_top_current_list(struct rc_top_state *state)
{
	return state->opened ? &state->sites : &state->types;
}
