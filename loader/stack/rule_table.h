/* The table of unwind rules that probes read while we write it. */
#pragma once

#include "runtime/provenance.h"
#include "target/image.h"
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
/* Says for each of the image's modules whether the table may hold its rules. Free the result. */
bool *rc_rule_table_choose(struct rc_rule_table table, const struct rc_image *image);
/* Adds a module's rules. False if they do not all fit. */
bool rc_rule_table_add(struct rc_rule_table table, uint32_t space, const struct rc_program *program,
		       const struct rc_module *module, bool whole_stacks);
void rc_rule_table_remove(struct rc_rule_table table, uint32_t space, struct rc_extent extent);
