#pragma once

#include "heap/heap.h"

/* As rc_heap_of_process, for one that we trace and that stands still at its exit. */
RC_MUST_CHECK struct rc_error *
rc_heap_of_exiting(struct rc_image *image, const char *debug_directory, struct rc_graph *graph);
