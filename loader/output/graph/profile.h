/* A heap as a profile of objects and bytes, so that the writers of profiles can show it. */
#pragma once

#include "output/graph/formats.h"

/* Its members point to each other, so do not copy it. */
struct rc_heap_profile {
	struct rc_profile profile;
	struct rc_view_options options;
	struct rc_view view;
};

/* The rows of the census, with no stacks. */
void rc_heap_profile_by_type(struct rc_heap_profile *heap, const struct rc_heap_analysis *analysis);
void rc_heap_profile_destroy(struct rc_heap_profile *heap);

/* The stacks are retaining paths: a root, then fields. For `leaks`, only those of what is leaked.
 */
void rc_write_heap_paths(const struct rc_sink *sink, const struct rc_heap_analysis *analysis,
			 rc_format_writer *write);
