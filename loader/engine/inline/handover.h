#pragma once

#include "engine/engine.h"

/* What the inline engine inherits from the uprobes. */
struct rc_handover {
	volatile uint32_t *gate; /* the uprobes' gate for the image, or null */
	struct rc_binaries *binaries;
	uint64_t space;	     /* the image's in the provenance table, or 0 */
	uint64_t sink_space; /* the image's for a sink, or 0 */
};
