/* From the keys of types and the addresses of code in one image to their rows in the profile. */
#pragma once

#include "engine/engine.h"
#include "stack/rule_table.h"
#include "stack/symbolizer.h"

struct rc_namer {
	struct rc_image *image;
	struct rc_naming_state state;
	uint64_t effort; /* that the state starts with */
	struct rc_symbolizer symbolizer;
	struct rc_binaries *binaries;
	size_t modules_with_rules;
	size_t modules_with_anchors;
	struct rc_anchors anchors[RC_MAX_RUNTIMES];
	uint64_t space;		/* its number in the provenance table; 0 if none is kept */
	bool modules_are_fresh; /* cleared at the start of each round of naming */
	/* May be null. Takes in words that are still on their way, and says if there were any. */
	bool (*catch_up)(void *context);
	void *context;
};

struct rc_namer rc_namer_for(struct rc_image *image, const struct rc_engine_options *options,
			     struct rc_profile *profile, struct rc_binaries *binaries);
void rc_namer_destroy(struct rc_namer *namer);
/* The module is unmapped, and its addresses may come to mean other types and code. */
void rc_namer_forget(struct rc_namer *namer, const struct rc_module *module);

struct rc_program rc_namer_program(const struct rc_namer *namer);
/* Brings the anchors up to date with the modules. */
void rc_namer_find_anchors(struct rc_namer *namer);

/* Adds the unwind rules of the modules that are new since the last call. */
void rc_namer_add_rules(struct rc_rule_table table, uint32_t space, struct rc_namer *namer,
			struct rc_profile *profile);

/* `path` is one of the symbolizer's. */
uint32_t rc_namer_stack(struct rc_namer *namer, uint32_t path);
struct rc_type *rc_namer_type(struct rc_namer *namer, struct rc_profile *profile, size_t runtime,
			      const struct rc_type_key *key);

/* `weight` of each of the point's events. */
struct rc_counts rc_counts_of_point(const struct rc_point *point, uint64_t weight, bool immortal);
