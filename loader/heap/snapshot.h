/* Copying a live process's memory. The space borrows the image's modules. */
#pragma once

#include "model/graph.h"
#include "target/image.h"
#include "target/space.h"

enum rc_snapshot_mode {
	RC_SNAPSHOT_AUTO, /* live wherever that works and helps */
	RC_SNAPSHOT_STOP, /* all of it in the pause */
	RC_SNAPSHOT_LIVE, /* nearly all of it before */
};

/* Sets the graph's pause, and may add warnings. */
RC_MUST_CHECK struct rc_error *rc_snapshot_running(struct rc_image *image,
						   enum rc_snapshot_mode mode,
						   struct rc_space *space, struct rc_graph *graph);

/* For a traced process that is held at its exit. Only its tracer can read the registers. */
void rc_snapshot_held_registers(const struct rc_image *image, struct rc_space *space);
RC_MUST_CHECK struct rc_error *rc_snapshot_held(struct rc_image *image, struct rc_space *space,
						struct rc_graph *graph);
