/* The engines that --engine can name. */
#include "engine/auto.h"
#include "engine/inline/inline_engine.h"
#include "engine/kernel/uprobe.h"

const struct rc_engine_ops *const rc_engines[] = { &rc_auto_ops, &rc_uprobe_ops, &rc_inline_ops };
const size_t rc_engine_count = sizeof(rc_engines) / sizeof(void *);
