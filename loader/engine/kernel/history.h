/* The uprobe engine, which also feeds the profile's history with the events of its types. */
#pragma once

#include "engine/engine.h"

#define RC_DEFAULT_EVENT_RING_BYTES (32U << 20)
#define RC_SMALLEST_EVENT_RING 4096U
#define RC_LARGEST_EVENT_RING (1U << 30)

extern const struct rc_engine_ops rc_history_ops;
