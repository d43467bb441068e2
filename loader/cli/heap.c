/* `rcprobe heap` and `rcprobe leaks`. */
#include "cli/outputs.h"

int rc_run_heap(const struct rc_options *options)
{
	return rc_status_of(rc_error_new(0, NULL, "%s is not built yet", options->command->name),
			    RC_FAILURE);
}

int rc_report_heap(const struct rc_options *options, struct rc_chunk_reader *reader RC_UNUSED)
{
	return rc_run_heap(options);
}

int rc_diff_heaps(const struct rc_options *options, struct rc_chunk_reader *before RC_UNUSED,
		  struct rc_chunk_reader *after RC_UNUSED)
{
	return rc_run_heap(options);
}
