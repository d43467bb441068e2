#pragma once

#include "base/alloc.h"
#include "base/log.h"
#include "model/graph.h"

/* Call it for each node in turn. It draws only now and then, and never for a small graph. */
static inline void rc_show_writing(const struct rc_graph *graph, uint32_t node, const char *format)
{
	if ((node + 1) % (1 << 17))
		return;

	RC_AUTO_FREE char *line =
		rc_format("Writing %s: %.0f%%", format, 100.0 * node / graph->node_count);

	rc_progress(line);
}
