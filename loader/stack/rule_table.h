/* The table of unwind rules that probes read while we write it. */
#pragma once

#include "engine/naming.h"
#include "unwind.h"

struct rc_rule_table {
	volatile struct rc_rule_slot *slots;
	size_t count; /* a power of two */
	/*
	 * Null, or for a table that the target itself follows, the module that holds its runtime. A
	 * rule that outlived its library would then crash it, so only those that cannot be unloaded
	 * get any.
	 */
	const struct rc_module *host;
};

/* False if there is no room. */
bool rc_rule_table_put(struct rc_rule_table table, uint64_t key, struct rc_rule rule);
/* Adds the rules of the image's modules that are new since the last call. */
void rc_rule_table_update(struct rc_rule_table table, uint32_t space, struct rc_namer *namer,
			  struct rc_profile *profile);
void rc_rule_table_remove(struct rc_rule_table table, uint32_t space, struct rc_extent extent);
