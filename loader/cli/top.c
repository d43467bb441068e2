/* `rcprobe top`. */
#include "cli/count.h"

int rc_run_top(const struct rc_options *options)
{
	return rc_run_count(options);
}
