#include <criterion/criterion.h>

#include "base/alloc.h"
#include "output/html/document.h"

Test(html, long_runs_are_charted_with_few_points_that_add_up)
{
	static struct html_intervals intervals;
	struct rc_type type = { .number = 3 };
	struct rc_row row = { .name = "App.Order", .type = &type };
	struct rc_view view = { .measures = &rc_event_measures, .rows = &row, .row_count = 1 };
	uint64_t sum = 0;
	double end = 0;

	for (int second = 0; second < 5000; second++) {
		view.start = second;
		view.end = second + 1;
		row.counts.events[RC_RETAIN] = second;
		html_intervals_add(&intervals, &view);
	}

	json_object *chart = html_intervals_json(&intervals, &view);
	json_object *points = json_object_object_get(chart, "points");

	cr_assert_eq(json_object_get_int(json_object_object_get(chart, "merged")), 32);
	cr_assert_eq(json_object_array_length(points), 157);
	for (size_t i = 0; i < json_object_array_length(points); i++) {
		json_object *point = json_object_array_get_idx(points, i);
		json_object *value;

		cr_assert_eq(json_object_get_double(json_object_object_get(point, "start")), end);
		end = json_object_get_double(json_object_object_get(point, "end"));
		cr_assert_eq(json_pointer_get(point, "/values/0/0", &value), 0);
		sum += json_object_get_uint64(value);
	}
	cr_assert_eq(sum, 5000 * 4999 / 2);
	json_object_put(chart);
	html_intervals_clear(&intervals);
}

Test(html, a_document_is_cut_to_its_share_and_cannot_end_its_element)
{
	static struct rc_web_page page = { .begun = true };
	RC_AUTO_FREE char *text = NULL;
	size_t length;
	struct rc_sink sink = { open_memstream(&text, &length), .page = &page };
	json_object *document = rc_json_object();
	json_object *many = html_add_list(document, "many", 1000);

	rc_json_append_text(html_add_list(document, "few", 1), "kept");
	for (int i = 0; i < 1000; i++)
		rc_json_append_text(many, "</script><!--<script>");
	html_write_document(&sink, "test", document, 2000);
	fclose(sink.stream);

	cr_assert(length > 1000 && length < 2050);
	cr_assert(strstr(text, "\"many\":1000") && strstr(text, "\"few\":[\"kept\"]"));
	cr_assert_str_eq(strstr(text, "</"), "</script>\n");
	cr_assert_null(strstr(text, "<!"));
}
