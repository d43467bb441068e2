/* One attach of the inline engine: its patches, their guardian, and the reading of their counts. */
#pragma once

#include "engine/inline/guardian.h"
#include "engine/inline/handover.h"
#include "engine/inline/table.h"
#include "engine/meter.h"

struct patched {
	struct inline_image *image;
	size_t modules_with_rules; /* for sites, which each table has its own of */
	struct guardian guardian;
	int memory_fd;
	struct patch patches[MAX_PATCHES];
	struct table_reader readers[MAX_PATCHES];
	size_t count;
	size_t loaded; /* of those */
	struct patched *next;
};

struct inline_engine {
	struct rc_engine base;
	struct rc_profile *profile;
	struct rc_engine_options options;
	struct rc_meter meter;
	struct patched *patched;
	double next_collection;
	double last_duration; /* of a collection */
	uint64_t uncharged;   /* calls that came through a ring since then */
	int hurry_fd;	      /* the rings' threads signal it */
	uint64_t spaces;
};

enum collection {
	SOME_COUNTS, /* estimates wait for more samples */
	ALL_COUNTS,
	LAST_COUNTS,
};

void patched_collect(struct inline_engine *engine, struct patched *patched, enum collection kind);
/* Between collections. The meter waits for one, or it would take these calls for all. */
void patched_read_events(struct inline_engine *engine, struct patched *patched);
void patched_update_rules(struct inline_engine *engine, struct patched *patched);
void patched_set_gates(const struct patched *patched, bool open);
void patched_discard(struct inline_engine *engine, struct patched *patched);
/* For a copy that is gone, or whose code we have restored ourselves. */
void patched_drop_patch(struct inline_engine *engine, struct patched *patched, size_t index);
RC_MUST_CHECK struct rc_error *patched_apply(struct inline_engine *engine, struct patched *patched,
					     const struct rc_runtime_copy *copies, size_t count,
					     const struct rc_handover *handover);
