#include "heap/progress.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"

#define REDRAW_SECONDS 0.1

struct rc_heap_progress rc_heap_progress_start(const char *step, uint64_t total)
{
	return (struct rc_heap_progress){ step, total ?: 1, rc_now() + REDRAW_SECONDS };
}

void rc_heap_progress_show(struct rc_heap_progress *progress, uint64_t done)
{
	if (rc_now() < progress->next_draw)
		return;

	RC_AUTO_FREE char *line = rc_format("%s: %.0f%%", progress->step,
					    100.0 * (double)done / (double)progress->total);

	rc_progress(line);
	progress->next_draw = rc_now() + REDRAW_SECONDS;
}
