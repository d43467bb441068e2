#pragma once

#include "engine/engine.h"

extern const struct rc_engine_ops rc_uprobe_ops;

/* As its attach, but with each probe where the inline engine can take over from it. */
RC_MUST_CHECK struct rc_error *uprobe_attach_for_handover(struct rc_engine *base,
							  struct rc_image *image,
							  const struct rc_runtime_copy *copies,
							  size_t count);
