/* From a type's key in one image to its row in the profile. */
#pragma once

#include "engine/engine.h"

struct rc_namer {
	struct rc_image *image;
	struct rc_naming_state state;
	bool modules_are_fresh; /* cleared at the start of each round of naming */
	/* May be null. Takes in words that are still on their way, and says if there were any. */
	bool (*catch_up)(void *context);
	void *context;
};

struct rc_namer rc_namer_for(struct rc_image *image, const struct rc_engine_options *options);
struct rc_type *rc_namer_type(struct rc_namer *namer, struct rc_profile *profile, size_t runtime,
			      const struct rc_type_key *key);

/* Adds `weight` of each of the point's events. */
void rc_counts_add_point(struct rc_counts *counts, const struct rc_point *point, uint64_t weight,
			 bool immortal);
