/* The ways to write what is known of a heap. Write errors are left on the stream for the caller. */
#pragma once

#include "base/progress.h"
#include "model/graph/growth.h"
#include "output/format.h"

typedef void rc_heap_writer(const struct rc_sink *sink, const struct rc_heap_analysis *analysis);

rc_heap_writer rc_write_heap_table;
rc_heap_writer rc_write_heap_csv;
rc_heap_writer rc_write_heap_json;
rc_heap_writer rc_write_heap_text;
rc_heap_writer rc_write_heap_dot;
rc_heap_writer rc_write_heap_hprof;

/* A profile's whole run and a heap, in one output. */
typedef void rc_report_writer(const struct rc_sink *sink, const struct rc_view *view,
			      const struct rc_heap_analysis *heap);

rc_report_writer rc_write_report_json;

typedef void rc_growth_writer(const struct rc_sink *sink, const struct rc_growth *growth);

rc_growth_writer rc_write_growth_table;
rc_growth_writer rc_write_growth_csv;
rc_growth_writer rc_write_growth_json;
