/* The recent counts of each type and site. They change only at a tick, so `top` can pause. */
#pragma once

#include "model/sites.h"

#define RC_TREND_TICKS 16
/* A `place` that stands for all of a type's sites. */
#define RC_ALL_PLACES RC_NOT_FOUND

struct rc_trend {
	struct {
		uint32_t type;
		uint32_t place;
	} key;
	struct rc_counts counts;
	struct rc_counts before;		     /* the same, but while a tick is taken */
	float rates[RC_TREND_TICKS][RC_EVENT_KINDS]; /* a ring, by the number of the tick */
};

struct rc_trends {
	struct rc_index series;
	size_t ticks;
	double time;
	double span;		 /* since the tick before */
	struct rc_trend all;	 /* every type, selected or not */
	struct rc_cost cost;	 /* so far */
	struct rc_cost new_cost; /* in the span */
};

void rc_trends_init(struct rc_trends *trends);
void rc_trends_destroy(struct rc_trends *trends);
/* Takes a view of the whole run, by type. */
void rc_trends_tick(struct rc_trends *trends, const struct rc_view *view);

/* Per second, `age` ticks ago: an event, or else retains plus releases. */
double rc_trend_rate(const struct rc_trends *trends, const struct rc_trend *series,
		     enum rc_sort measure, size_t age);
uint64_t rc_trend_count(const struct rc_trend *series, enum rc_sort measure);
