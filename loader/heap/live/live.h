/*
 * A live snapshot: copy while the target runs, copy again what it has written, and pause it only
 * for the rest. The result is its memory as it was in that pause.
 */
#pragma once

#include "heap/pause.h"

/* Whether the pause of a stopped copy would be much longer than that of a live one. */
bool rc_live_helps(const struct rc_image *image);

/* Fails with what would prevent one: of this process, or if the image is null, of any. */
RC_MUST_CHECK struct rc_error *rc_live_check(struct rc_image *image);

RC_MUST_CHECK struct rc_error *rc_live_take(struct rc_snapshot *snapshot);

/* Whether a stopped copy would not have met that error. */
bool rc_live_is_obstacle(const struct rc_error *error);
