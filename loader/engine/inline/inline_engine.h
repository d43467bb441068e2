#pragma once

#include "engine/engine.h"

extern const struct rc_engine_ops rc_inline_ops;

/* What the inline engine inherits from the uprobes. */
struct rc_handover {
	volatile uint32_t *gate; /* the uprobes' gate for the image, or null */
	struct rc_binaries *binaries;
	uint64_t space;	     /* the image's in the provenance table, or 0 */
	uint64_t sink_space; /* the image's for a sink, or 0 */
};

/* As the engine's attach, but takes over from uprobes with no event lost or doubled. */
RC_MUST_CHECK struct rc_error *rc_inline_take_over(struct rc_engine *engine, struct rc_image *image,
						   const struct rc_runtime_copy *copies,
						   size_t count,
						   const struct rc_handover *handover);

/* The uprobes' last calls in the image have reached the sink, so the inline engine's may follow. */
void rc_inline_follow_on(struct rc_engine *engine, const struct rc_image *image);

/* Whether the copy is patched already, by a parent's run or by one that was killed. */
bool rc_inline_is_inherited(const struct rc_image *image, const struct rc_runtime_copy *copy);
