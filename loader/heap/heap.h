/*
 * Taking the object graph of a running process or of a core file. Long work shows a progress line,
 * and what makes a graph less than complete is among its warnings.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "heap/snapshot.h"
#include "model/graph.h"
#include "target/image.h"

/* These two fill and finish a graph that is initialised and empty. `debug_directory` may be null.
 */
RC_MUST_CHECK struct rc_error *rc_heap_of_process(struct rc_image *image,
						  enum rc_snapshot_mode mode,
						  const char *debug_directory,
						  struct rc_graph *graph);
/* The program and its libraries must be where they were when the core was written. */
RC_MUST_CHECK struct rc_error *rc_heap_of_core(const char *path, const char *debug_directory,
					       struct rc_graph *graph);

/* The steps before and after a live process is copied. Files are looked up in `pid`'s root. */
void rc_heap_begin(const struct rc_image *image, struct rc_graph *graph);
RC_MUST_CHECK struct rc_error *rc_heap_of_space(struct rc_space *space, pid_t pid,
						const char *debug_directory,
						struct rc_graph *graph);
