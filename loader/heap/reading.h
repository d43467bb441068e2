/* Taking the graph of an exiting process in a thread, while the caller serves other tracees. */
#pragma once

#include "model/graph.h"
#include "target/image.h"

struct rc_heap_reading;

/*
 * Takes over the image, of a process that the calling thread traces and that runs no more of its
 * own code. That thread must have SIGCHLD blocked, and gets one when the process may go.
 */
struct rc_heap_reading *rc_heap_reading_start(struct rc_image *image, const char *debug_directory,
					      enum rc_graph_contents contents);

bool rc_heap_reading_needs_process(const struct rc_heap_reading *reading);

/* Waits for the graph, which the caller destroys even after an error, and frees the rest. */
RC_MUST_CHECK struct rc_error *rc_heap_reading_finish(struct rc_heap_reading *reading,
						      struct rc_graph *graph);
