/* What the numbers in a struct rc_counts mean. Outputs take names and totals from here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "point.h"

/* The slots in a struct rc_counts. */
#define RC_MAX_MEASURES RC_EVENT_KINDS

struct rc_measure {
	const char *name;  /* the same in every flag, column and key */
	const char *title; /* in a row of its own, or in the help of a metric */
	const char *label; /* after a number */
	const char *unit;  /* as pprof spells it: count, bytes */
	bool in_total;	   /* that rows are ranked by */
};

struct rc_measures {
	struct rc_measure items[RC_MAX_MEASURES];
	size_t count;
	const char *total_label;
	const char *observation; /* what adds to a measure: a call, a sample */
	bool sampled;		 /* they are shares of all samples, with margins of error */
	/* If pprof has names of its own for them. It then gets no total. */
	const char *pprof_names[RC_MAX_MEASURES];
};

extern const struct rc_measures rc_event_measures;    /* by rc_event */
extern const struct rc_measures rc_activity_measures; /* by rc_activity */
extern const struct rc_measures rc_cpu_measures;      /* of causes: samples alone */

enum rc_alloc_measure {
	RC_ALLOCATED,
	RC_ALLOCATED_BYTES,
	RC_LIVE,
	RC_LIVE_BYTES,
};

enum rc_copy_measure {
	RC_COPIED,
	RC_COPIED_BYTES,
};

enum rc_heap_measure {
	RC_HELD,
	RC_HELD_BYTES,
};

extern const struct rc_measures rc_heap_measures;
extern const struct rc_measures rc_alloc_measures;
extern const struct rc_measures rc_copy_measures;

uint64_t rc_measures_total(const struct rc_measures *measures, const struct rc_counts *counts);

static inline const char *rc_event_name(size_t event)
{
	return rc_event_measures.items[event].name;
}
