/* One example of a leak, with the biggest of what it holds, as few enough nodes to draw. */
#pragma once

#include "output/html/document.h"

/* These add `graph`, and `place` if it is known where the leak was allocated. */
void html_draw_cycle(json_object *row, const struct rc_heap_analysis *analysis,
		     const struct rc_leak *leak);
void html_draw_lost(json_object *row, const struct rc_heap_analysis *analysis,
		    const struct rc_lost *lost);
