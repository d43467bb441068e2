/* One terminal report, drawn so that its shortened names stay distinct. */
#pragma once

#include "output/format.h"
#include "output/short_names.h"

struct rc_page {
	struct rc_sink sink; /* to draw on */
	const struct rc_sink *final;
	struct rc_short_names names;
	char *draft;
	size_t draft_length;
	int passes;
};

/*
 * Whether to draw the report, again:
 *	for (struct rc_page page = { .final = sink }; rc_page_next(&page);)
 *		write(&page.sink);
 * A sink with no limit on its width, as an export's, is drawn on once.
 */
bool rc_page_next(struct rc_page *page);
