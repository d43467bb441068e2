#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "model/view.h"
#include "output/format.h"
#include "seeded.h"

static struct rc_profile profile;

static void set_up(void)
{
	rc_profile_init(&profile);
	rc_profile_add_runtime(&profile, "swift");
}

static void tear_down(void)
{
	rc_profile_destroy(&profile);
}

TestSuite(view, .init = set_up, .fini = tear_down);

static void count(const char *module, const char *name, enum rc_event event, uint64_t amount)
{
	rc_profile_type(&profile, "swift", name, module)->counts.events[event] += amount;
}

static char *render(rc_format_writer *write, const struct rc_view_options *options, int columns)
{
	struct rc_view view;
	char *text;
	size_t size;
	struct rc_sink sink = { open_memstream(&text, &size), .style.columns = columns };

	rc_view_build(&view, &profile, options, RC_WHOLE_RUN);
	write(&sink, &view);
	rc_view_destroy(&view);
	fclose(sink.stream);
	return text;
}

Test(view, merges_by_name_filters_and_sorts)
{
	const char *globs[] = { "A*", "Swift.Array<*" };
	struct rc_view_options options = { globs, RC_LENGTH(globs), RC_SORT_TOTAL, RC_BY_TYPE,
					   false };

	count("App", "App.B", RC_RETAIN, 1);
	count("App", "App.B", RC_RELEASE, 2);
	count("Lib", "Lib.Apple", RC_ALLOC, 9);
	count("Lib", "Lib.Pear", RC_RETAIN, 100);
	count("Swift", "Swift.Array<A, \"B\">", RC_RETAIN, 5);

	RC_AUTO_FREE char *csv = render(rc_write_csv, &options, 0);

	cr_assert_str_eq(csv, "scope,runtime,type,retains,releases,allocs,frees,module,location\r\n"
			      "global,swift,,6,2,9,0,,\r\n"
			      "type,swift,\"Swift.Array<A, \"\"B\"\">\",5,0,0,0,Swift,\r\n"
			      "type,swift,App.B,1,2,0,0,App,\r\n"
			      "type,swift,Lib.Apple,0,0,9,0,Lib,\r\n");
}

static void count_at_random(uint64_t *seed)
{
	for (uint64_t events = next_random(seed) % 30; events; events--) {
		RC_AUTO_FREE char *module = rc_format("M%d", (int)(next_random(seed) % 4));
		int width = (int)(next_random(seed) % 12 * 15);
		RC_AUTO_FREE char *name = rc_format("%s.T%0*d", module, width, 0);
		enum rc_event event = next_random(seed) % RC_EVENT_KINDS;

		count(module, name, event, next_random(seed) % (1ULL << next_random(seed) % 32));
	}
}

Test(view, intervals_and_groups_add_up_to_the_run)
{
	struct rc_view_options options = { .sort = RC_SORT_TOTAL, .grouping = RC_BY_MODULE };
	struct rc_counts sum = { 0 };
	struct rc_view view;
	uint64_t seed = 2;

	for (int interval = 0; interval < 200; interval++) {
		count_at_random(&seed);
		rc_view_build(&view, &profile, &options, RC_LAST_INTERVAL);
		cr_assert_leq(view.row_count, 4);
		for (size_t i = 0; i < view.row_count; i++) {
			rc_counts_add(&sum, &view.rows[i].counts);
			cr_assert(!i || rc_counts_traffic(&view.rows[i - 1].counts) >=
						rc_counts_traffic(&view.rows[i].counts));
		}
		rc_view_destroy(&view);
		rc_profile_mark(&profile);
	}
	options.grouping = RC_BY_TYPE;
	rc_view_build(&view, &profile, &options, RC_WHOLE_RUN);
	cr_assert_gt(sum.events[RC_FREE], 0);
	cr_assert_arr_eq(&sum, &view.globals[0].counts, sizeof(sum));
	rc_view_destroy(&view);
}

Test(view, the_table_fits_any_width)
{
	struct rc_view_options options = { .sort = RC_SORT_TOTAL };
	uint64_t seed = 3;

	profile.duration = 1;
	rc_profile_entry_point(&profile, "swift", "swift_retain")->calls.with_object = 1ULL << 33;
	for (int columns = 24; columns < 200; columns++) {
		count_at_random(&seed);

		RC_AUTO_FREE char *table = render(rc_write_table, &options, columns);

		for (const char *line = table; *line; line = strchr(line, '\n') + 1)
			cr_assert_leq(strcspn(line, "\n"), (size_t)columns, "%s", line);
	}
}

Test(cost, is_a_share_of_cpu_time_and_never_more)
{
	RC_AUTO_FREE char *half = rc_describe_cost((struct rc_cost){ 10, 1, 2, true });

	cr_assert(strstr(half, "50%") && strstr(half, "2.0 times"));
	cr_assert_eq(rc_cost_share((struct rc_cost){ 10, 3, 2, true }), 1);
	cr_assert_eq(rc_cost_share((struct rc_cost){ 0 }), 0);
}

Test(margin, holds_the_true_share_about_95_times_in_100)
{
	uint64_t seed = 8;
	int held = 0;

	for (int run = 0; run < 2000; run++) {
		int hits = 0;

		for (int sample = 0; sample < 1000; sample++)
			hits += next_random(&seed) % 5 == 0;
		held += fabs(hits / 1000.0 - 0.2) <= rc_share_margin(hits, 1000);
	}
	cr_assert(held > 1860 && held < 1940, "%d", held);
	cr_assert_eq(rc_share_margin(0, 0), 1);
}
