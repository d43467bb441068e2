#include <criterion/criterion.h>
#include <curses.h>

#include "output/top/screen.h"
#include "seeded.h"

static struct rc_profile profile;
static struct rc_top_state state;

static void set_up(void)
{
	rc_profile_init(&profile);
	rc_profile_deepen(&profile, RC_SITES);
	rc_profile_add_process(&profile, 7, "型\033[2J");
	profile.engine = "uprobe";
	rc_top_init(&state, &profile, RC_SORT_TOTAL);
}

static void tear_down(void)
{
	rc_top_destroy(&state);
	rc_profile_destroy(&profile);
}

TestSuite(top, .init = set_up, .fini = tear_down);

static void count(const char *type, uint32_t line, uint64_t retains)
{
	uint32_t frame = rc_stacks_frame(
		&profile.stacks, &(struct rc_frame){ "f()", "/a.swift", "", line, 0, NULL });

	rc_profile_count(&profile, rc_profile_type(&profile, "swift", type, ""),
			 rc_stacks_push(&profile.stacks, RC_NO_STACK, frame),
			 &(struct rc_counts){ .events = { retains } });
}

static void tick_after(double seconds)
{
	struct rc_view view;

	profile.duration += seconds;
	rc_view_build(&view, &profile, &(struct rc_view_options){ .sort = RC_SORT_TOTAL },
		      RC_WHOLE_RUN);
	rc_top_tick(&state, &view);
	rc_view_destroy(&view);
}

static void press(const char *keys)
{
	for (; *keys; keys++)
		cr_assert(rc_top_press(&state, (unsigned char)*keys));
}

static void assert_row(size_t row, const char *name, double measure)
{
	cr_assert_lt(row, state.row_count);
	cr_assert_str_eq(state.rows[row].name, name);
	cr_assert_eq(rc_top_measure(&state, state.rows[row].series), measure);
}

Test(top, rates_are_of_the_last_tick_whatever_the_marks)
{
	count("A", 1, 1000);
	tick_after(1);
	count("A", 1, 10);
	rc_profile_mark(&profile);
	count("A", 2, 30);
	count("B", 1, 100);
	tick_after(2);
	assert_row(0, "B", 50);
	assert_row(1, "A", 20);
	cr_assert_eq(rc_trend_rate(&state.trends, state.rows[1].series, RC_SORT_TOTAL, 1), 1000);
	press("j\n");
	assert_row(0, "a.swift:2 f()", 15);
	assert_row(1, "a.swift:1 f()", 5);
	press("\033t");
	assert_row(0, "A", 1040);
}

Test(top, the_cursor_stays_with_its_type)
{
	count("A", 1, 3);
	count("B", 1, 2);
	count("C", 1, 1);
	tick_after(1);
	press("j");
	count("C", 1, 9);
	tick_after(1);
	press("\n");
	cr_assert_str_eq(state.opened->name, "B");
}

Test(top, a_filter_takes_any_text)
{
	count("Queue<型>", 1, 3);
	count("Stack", 1, 2);
	tick_after(1);
	press("/queue<型型\177\n");
	cr_assert_str_eq(state.types.filter, "queue<型");
	cr_assert_eq(state.row_count, 1);
	press("\033");
	cr_assert_eq(state.row_count, 2);
	cr_assert_not(rc_top_press(&state, 'q'));
}

Test(top, any_keys_at_any_size_keep_the_cursor_in_sight)
{
	static const int keys[] = {
		'j', 'j', 'k', 'G', 'g', KEY_NPAGE, KEY_PPAGE, '\n', '\n', 033,
		033, 's', 'S', '/', 't', 'p',	    '?',       'm',  '1',  0xe5
	};
	RC_AUTO_FCLOSE FILE *nowhere = fopen("/dev/null", "r+");
	SCREEN *screen = newterm("xterm", nowhere, nowhere);
	uint64_t seed = 5;

	cr_assert(screen);
	for (int i = 0; i < 2000; i++) {
		RC_AUTO_FREE char *name = rc_format("型<%*d>", i % 40 * 5, i % 40);

		count(name, next_random(&seed) % 30, 1 + next_random(&seed) % 1000);
		if (i % 7 == 6)
			tick_after(1);
		resize_term(1 + (int)(next_random(&seed) % 20),
			    1 + (int)(next_random(&seed) % 130));
		rc_top_press(&state, keys[next_random(&seed) % RC_LENGTH(keys)]);
		rc_screen_draw(&state, i % 2);

		const struct rc_top_list *list = rc_top_current_list(&state);

		if (state.page != RC_PAGE_TABLE || !state.row_count)
			continue;
		cr_assert_lt(list->cursor, state.row_count);
		cr_assert_lt(list->cursor - list->first_shown, state.height);
	}
	endwin();
	delscreen(screen);
}
