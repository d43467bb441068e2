/* Moving counts from a table that a target writes into the profile. Nothing in it is trusted. */
#pragma once

#include "engine/inline/image.h"

struct reading;

struct readings {
	struct reading *items;
	size_t count;
};

struct table_reader {
	volatile struct rc_inline_table *table;
	size_t runtime;
	struct readings private_entries;
	struct readings shared_entries;
	struct readings overflow;
};

RC_MUST_CHECK struct rc_error *table_open(struct table_reader *reader, int fd, size_t runtime);
/* Returns the number of calls that were new. */
uint64_t table_collect(struct table_reader *reader, struct inline_image *image);
/*
 * Names the new types, before any stack as that can take long. Tells the counter which of them no
 * sink wants.
 */
void table_decide(struct table_reader *reader, struct inline_image *image);
/* Each entry is named, and each type decided on, anew when it next has a count. */
void table_forget_names(struct table_reader *reader, const struct inline_image *image);
/* The counter has noted which addresses have no rule, and now some may. */
void table_forget_steps(const struct table_reader *reader);
void table_close(struct table_reader *reader);
