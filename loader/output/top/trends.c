#include "output/top/trends.h"

void rc_trends_init(struct rc_trends *trends)
{
	*trends = (struct rc_trends){ .series = RC_INDEX_OF(struct rc_trend) };
}

void rc_trends_destroy(struct rc_trends *trends)
{
	rc_index_clear(&trends->series);
}

static void add(struct rc_trends *trends, const struct rc_type *type, uint32_t place,
		const struct rc_counts *counts)
{
	struct rc_trend *series =
		rc_index_item(&trends->series, (uint32_t[]){ type->number, place }, NULL);

	rc_counts_add(&series->counts, counts);
}

static void finish(const struct rc_trends *trends, struct rc_trend *series)
{
	struct rc_counts change = rc_counts_since(&series->counts, &series->before);

	for (int event = 0; event < RC_EVENT_KINDS; event++)
		series->rates[trends->ticks % RC_TREND_TICKS][event] =
			(float)((double)change.events[event] / trends->span);
	series->before = series->counts;
}

void rc_trends_tick(struct rc_trends *trends, const struct rc_view *view)
{
	const struct rc_profile *profile = view->profile;
	struct rc_cost cost = rc_profile_cost(profile);
	struct rc_stack_row row;

	if (view->end <= trends->time)
		return;
	trends->ticks++;
	trends->span = view->end - trends->time;
	trends->time = view->end;
	trends->new_cost = rc_cost_since(cost, trends->cost);
	trends->cost = cost;

	for (size_t i = 0; i < trends->series.count; i++)
		((struct rc_trend *)rc_index_at(&trends->series, i))->counts =
			(struct rc_counts){ 0 };
	for (size_t i = 0; i < view->row_count; i++)
		add(trends, view->rows[i].type, RC_ALL_PLACES, &view->rows[i].counts);
	for (size_t cursor = 0; rc_view_next_stack(view, &cursor, &row);)
		add(trends, row.type, rc_stack_at(&profile->stacks, row.stack)->site, &row.counts);
	for (size_t i = 0; i < trends->series.count; i++)
		finish(trends, rc_index_at(&trends->series, i));
	trends->all.counts = view->unfiltered;
	finish(trends, &trends->all);
}

double rc_trend_rate(const struct rc_trends *trends, const struct rc_trend *series,
		     enum rc_sort measure, size_t age)
{
	const float *rates = series->rates[(trends->ticks - age) % RC_TREND_TICKS];

	return measure < RC_SORT_TOTAL ? rates[measure]
				       : (double)rates[RC_RETAIN] + rates[RC_RELEASE];
}

uint64_t rc_trend_count(const struct rc_trend *series, enum rc_sort measure)
{
	return measure < RC_SORT_TOTAL ? series->counts.events[measure]
				       : rc_counts_traffic(&series->counts);
}
