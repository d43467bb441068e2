/* What the inline engine keeps for one image, however many times it attaches to it. */
#pragma once

#include "engine/inline/estimates.h"
#include "engine/inline/ring.h"

struct inline_image {
	struct rc_namer namer;
	struct rc_profile *profile;
	const struct rc_event_sink *sink; /* may be null */
	uint64_t space;			  /* for the sink */
	size_t users;
	struct rc_index types;

	/* The rest is for stacks. */
	struct ring ring;
	uint64_t area; /* where the target has the ring's area */
	struct rc_rule_table rules;
	struct rc_index paths; /* by the counter's id of a stack */
	struct estimates estimates;
	struct hook_reader *hooks; /* null unless the analysis has hooks */
	bool held_back;		   /* calls that uprobes saw must reach the sink first */
	/* Before this time, the counter did not know which classes the uprobes had seen. */
	uint64_t watched_since;
};

struct inline_image *inline_image_new(struct rc_namer namer, struct rc_profile *profile);
void inline_image_free(struct inline_image *image);
/* The module is unmapped. */
void inline_image_forget(struct inline_image *image, const struct rc_module *module);

/* A type has an entry for each entry point and thread, and is named once. */
struct rc_type *inline_image_type(struct inline_image *image, size_t runtime,
				  struct rc_type_key key);
/* False only if the sink has no use for it. */
bool inline_image_wants(struct inline_image *image, size_t runtime, struct rc_type_key key);

void inline_image_add_stack(struct inline_image *image, uint64_t id, const __u64 *words,
			    size_t count);
bool inline_image_has_stack(const struct inline_image *image, uint64_t id);
/* RC_NO_STACK if it has none. */
uint32_t inline_image_stack(struct inline_image *image, uint64_t id);
/* The stack's first return address, or 0. */
uint64_t inline_image_innermost(const struct inline_image *image, uint64_t id);
