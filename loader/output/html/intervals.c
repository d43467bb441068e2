#include "output/html/intervals.h"

#define NAMED_SERIES 7

struct type_counts {
	uint64_t key;
	struct rc_counts counts;
};

static void add_counts(struct html_point *point, uint64_t type, const struct rc_counts *counts)
{
	struct type_counts *sum = rc_index_item(&point->types, &type, NULL);

	rc_counts_add(&sum->counts, counts);
}

static void merge_pairs(struct html_intervals *intervals)
{
	intervals->count /= 2;
	intervals->merges++;
	for (size_t i = 0; i < intervals->count; i++) {
		struct html_point first = intervals->points[2 * i];
		struct html_point *second = &intervals->points[2 * i + 1];

		for (uint32_t at = 0; at < second->types.count; at++) {
			const struct type_counts *item = rc_index_at(&second->types, at);

			add_counts(&first, item->key, &item->counts);
		}
		first.end = second->end;
		first.intervals += second->intervals;
		rc_index_clear(&second->types);
		intervals->points[i] = first;
	}
}

void html_intervals_add(struct html_intervals *intervals, const struct rc_view *view)
{
	if (!intervals->count ||
	    intervals->points[intervals->count - 1].intervals >> intervals->merges) {
		if (intervals->count == HTML_MOST_POINTS)
			merge_pairs(intervals);
		intervals->points[intervals->count++] = (struct html_point){
			.start = view->start,
			.types = RC_INDEX_OF(struct type_counts),
		};
	}

	struct html_point *point = &intervals->points[intervals->count - 1];

	point->end = view->end;
	point->intervals++;
	for (size_t i = 0; i < view->row_count; i++)
		add_counts(point, view->rows[i].type->number, &view->rows[i].counts);
}

static json_object *describe_point(const struct html_point *point, const struct rc_view *view,
				   size_t named)
{
	struct rc_counts series[NAMED_SERIES + 1] = { 0 };
	json_object *object = rc_json_object();

	for (uint32_t at = 0; at < point->types.count; at++) {
		const struct type_counts *item = rc_index_at(&point->types, at);
		size_t row = 0;

		while (row < named && view->rows[row].type->number != item->key)
			row++;
		rc_counts_add(&series[row], &item->counts);
	}
	rc_json_real(object, "start", point->start);
	rc_json_real(object, "end", point->end);

	json_object *measures = rc_json_array();

	for (size_t slot = 0; slot < view->measures->count; slot++) {
		json_object *values = rc_json_array();

		/* Signed, as what is alive can shrink. */
		for (size_t row = 0; row <= named; row++)
			json_object_array_add(
				values, json_object_new_int64((int64_t)series[row].events[slot]));
		json_object_array_add(measures, values);
	}
	json_object_object_add(object, "values", measures);
	return object;
}

json_object *html_intervals_json(const struct html_intervals *intervals, const struct rc_view *view)
{
	size_t named = view->row_count < NAMED_SERIES ? view->row_count : NAMED_SERIES;
	json_object *object = rc_json_object();
	json_object *names = rc_json_array();
	json_object *points = rc_json_array();

	for (size_t row = 0; row < named; row++)
		rc_json_append_text(names, view->rows[row].name);
	for (size_t i = 0; i < intervals->count; i++)
		json_object_array_add(points, describe_point(&intervals->points[i], view, named));
	json_object_object_add(object, "names", names);
	json_object_object_add(object, "points", points);
	rc_json_count(object, "merged", 1ULL << intervals->merges);
	return object;
}

void html_intervals_clear(struct html_intervals *intervals)
{
	while (intervals->count)
		rc_index_clear(&intervals->points[--intervals->count].types);
	intervals->merges = 0;
}
