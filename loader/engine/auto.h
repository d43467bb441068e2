#pragma once

#include "engine/engine.h"

extern const struct rc_engine_ops rc_auto_ops;
