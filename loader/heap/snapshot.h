/* Copying a live process's memory. The space borrows the image's modules. */
#pragma once

#include "model/graph.h"
#include "target/image.h"
#include "target/space.h"

/* Stops it for the copy. Sets the graph's pause, and may add warnings. */
RC_MUST_CHECK struct rc_error *rc_snapshot_running(struct rc_image *image, struct rc_space *space,
						   struct rc_graph *graph);

/* For one that we trace, and that runs no more of its own code. Only its tracer can do the first.
 */
void rc_snapshot_held_registers(const struct rc_image *image, struct rc_space *space);
RC_MUST_CHECK struct rc_error *rc_snapshot_held(struct rc_image *image, struct rc_space *space,
						struct rc_graph *graph);
