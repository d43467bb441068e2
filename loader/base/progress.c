#include "base/progress.h"

#include "base/clock.h"
#include "base/text.h"

#define REDRAW_SECONDS 0.1
#define READ_BETWEEN_DRAWS (1U << 20)
#define WRITTEN_BETWEEN_DRAWS (1U << 17)

struct rc_progress_step rc_progress_start(const char *step, uint64_t total)
{
	return (struct rc_progress_step){ step, total ?: 1, rc_now() + REDRAW_SECONDS };
}

void rc_progress_show(struct rc_progress_step *progress, uint64_t done)
{
	if (rc_now() < progress->next_draw)
		return;
	rc_progress("%s: %.0f%%", progress->step, 100.0 * (double)done / (double)progress->total);
	progress->next_draw = rc_now() + REDRAW_SECONDS;
}

void rc_progress_reading(const char *what, uint64_t count)
{
	if (!(count % READ_BETWEEN_DRAWS))
		rc_progress("Reading: %s %s", rc_scaled((double)count).text, what);
}

void rc_progress_writing(const char *what, uint64_t index, uint64_t count)
{
	if (!((index + 1) % WRITTEN_BETWEEN_DRAWS))
		rc_progress("Writing %s: %.0f%%", what, 100.0 * (double)index / (double)count);
}
