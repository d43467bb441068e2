/* The files that no output may replace, as one slip on the command line would destroy them. */
#pragma once

#include "cli/options.h"
#include "output/destination.h"

/* Before anything starts: inputs, the targets' files, and all that the next one refuses. */
RC_MUST_CHECK struct rc_error *rc_check_overwrite(const struct rc_options *options,
						  const struct rc_destination *destination,
						  enum rc_format_id id);
/* By what is at the path now: a program, or a recording unless the output is one. */
RC_MUST_CHECK struct rc_error *rc_check_contents(const struct rc_destination *destination,
						 enum rc_format_id id);
