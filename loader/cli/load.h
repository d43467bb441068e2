/* Recordings into a report, for `report` and `diff`. */
#pragma once

#include "cli/options.h"
#include "record/counts.h"

/* The part of a report that an open recording holds. */
enum rc_part rc_recording_part(const struct rc_chunk_reader *reader);

/* Counts are added to those in the report. `hook`, if any, is called for each interval. */
RC_MUST_CHECK struct rc_error *rc_load(const struct rc_options *options,
				       struct rc_chunk_reader *reader, struct rc_report *report,
				       rc_interval_hook *hook, void *context);
