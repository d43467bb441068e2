/* What both kinds of snapshot share: pausing the target, from a process of its own. */
#pragma once

#include "target/image.h"
#include "target/space.h"
#include "target/threads.h"

struct rc_snapshot {
	struct rc_image *image;
	struct rc_space *space;
	size_t too_big; /* mappings */
	uint64_t lost;	/* bytes */
	double pause;	/* the sum of all, in seconds */
	bool stops_all; /* the next pause leaves no thread asleep that it can stop */
};

typedef struct rc_error *rc_snapshot_work(struct rc_snapshot *snapshot);
typedef struct rc_error *rc_snapshot_step(struct rc_snapshot *snapshot,
					  const struct rc_threads *threads);

/*
 * Between waking a thread and restarting its call, our death would leave the call short. So work
 * that pauses the target runs in a process that shares our memory and files, while we wait.
 */
RC_MUST_CHECK struct rc_error *rc_snapshot_in_own_process(struct rc_snapshot *snapshot,
							  rc_snapshot_work *work);

/*
 * For such work: runs a step, which will copy about `bytes`, while no thread of the target runs.
 * The step is run again if one did, or if it fails with EAGAIN.
 */
RC_MUST_CHECK struct rc_error *rc_snapshot_pause(struct rc_snapshot *snapshot, uint64_t bytes,
						 rc_snapshot_step *step);

/* Whether rcprobe has died, so that such work should undo what it has done, and end. */
bool rc_snapshot_is_abandoned(void);
/* For a step that has nothing to undo: if rcprobe dies during it, the target is freed at once. */
void rc_snapshot_die_with_parent(void);

/* Brings the image and the clocks up to date. Fails if the process is no longer that image. */
RC_MUST_CHECK struct rc_error *rc_snapshot_refresh(struct rc_snapshot *snapshot);
/* Replaces the space's threads, and adds the pointers in shared memory. */
void rc_snapshot_add_threads(struct rc_snapshot *snapshot, const struct rc_threads *threads);
