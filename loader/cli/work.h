/* `--per`: how much work a run did, so that runs of live traffic can be compared and capped. */
#pragma once

#include "cli/command.h"

extern const struct rc_flag rc_per_flag;

/* Checks --per against the budgets, before a run. */
RC_MUST_CHECK struct rc_error *rc_work_check(const struct rc_options *options);
/* The work of one report; 1 without --per. `live` takes a type's live objects, not its allocs. */
RC_MUST_CHECK struct rc_error *rc_work_of(const struct rc_options *options,
					  const struct rc_report *report, bool live,
					  uint64_t *work);
/* That of the two reports of a diff; zeros without --per. */
RC_MUST_CHECK struct rc_error *rc_work_of_both(const struct rc_options *options,
					       const struct rc_report reports[static 2],
					       uint64_t work[static 2]);
