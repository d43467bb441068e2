/* A run's intervals, for a chart. When there are too many, neighbours are added up. */
#pragma once

#include "model/view.h"
#include "output/fields.h"

#define HTML_MOST_POINTS 256

struct html_point {
	double start;
	double end;
	size_t intervals;
	struct rc_index types; /* their counts, by their numbers */
};

struct html_intervals {
	struct html_point points[HTML_MOST_POINTS];
	size_t count;
	unsigned merges; /* a point is full with 2 to this power of intervals */
};

void html_intervals_add(struct html_intervals *intervals, const struct rc_view *view);
/* A series for each of the first rows of the whole run's view, and one for the others. */
json_object *html_intervals_json(const struct html_intervals *intervals,
				 const struct rc_view *view);
/* Leaves it empty and usable. */
void html_intervals_clear(struct html_intervals *intervals);
