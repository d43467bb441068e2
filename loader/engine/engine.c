#include "engine/engine.h"

#include "engine/uprobe/uprobe.h"

const struct rc_engine_ops *const rc_engines[] = { &rc_uprobe_ops };
const size_t rc_engine_count = sizeof(rc_engines) / sizeof(void *);
