#pragma once

#include "fuzz.h"
#include "model/graph.h"
#include "target/image.h"
#include "target/space.h"

/* The memory of a real program that has built a heap. The program itself is gone. */
struct fuzz_snapshot {
	struct rc_image *image;
	struct rc_space space;
};

void fuzz_take_snapshot(struct fuzz_snapshot *snapshot, char *const *command);
/* Surveys a space. A graph that comes of it must be one that can be recorded, read and answered. */
void fuzz_scan(struct rc_space *space, struct rc_graph *graph);
