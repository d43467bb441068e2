#pragma once

#include "engine/inline/handover.h"

extern const struct rc_engine_ops rc_inline_ops;

/* As the engine's attach, but takes over from uprobes with no event lost or doubled. */
RC_MUST_CHECK struct rc_error *rc_inline_take_over(struct rc_engine *engine, struct rc_image *image,
						   const struct rc_runtime_copy *copies,
						   size_t count,
						   const struct rc_handover *handover);

/* Tells the counter which class the uprobes first saw an object with. See inline_watch.h. */
void rc_inline_watch(struct rc_engine *engine, const struct rc_image *image, uint64_t address,
		     uint64_t class);

/* The uprobes' last calls in the image have reached the sink, so the inline engine's may follow. */
void rc_inline_follow_on(struct rc_engine *engine, const struct rc_image *image);

/* Whether the copy is patched already, by a parent's run or by one that was killed. */
bool rc_inline_is_inherited(const struct rc_image *image, const struct rc_runtime_copy *copy);
