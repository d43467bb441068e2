/* The table of unwind rules that probes read while we write it. */
#pragma once

#include "runtime/provenance.h"
#include "target/image.h"
#include "unwind.h"

struct rc_rule_table {
	volatile struct rc_rule_slot *slots;
	size_t count; /* a power of two */
	/*
	 * For a table that code in the target reads, the module that holds its runtime; else null.
	 * A stale rule could crash such a target. So a module that can be unloaded gets no rules
	 * for sites, and its rules for stacks are marked as unsure.
	 */
	const struct rc_module *host;
	bool any_instruction; /* it serves the sampler, whose walks start anywhere */
};

/* False if there is no room. */
bool rc_rule_table_put(struct rc_rule_table table, uint64_t key, struct rc_rule rule);
/* Says for each of the image's modules whether the table may hold its rules. Free the result. */
bool *rc_rule_table_choose(struct rc_rule_table table, const struct rc_image *image);
/* Adds a module's rules, with these flags too. False if they do not all fit. */
bool rc_rule_table_add(struct rc_rule_table table, uint32_t space, const struct rc_program *program,
		       const struct rc_module *module, bool whole_stacks, unsigned flags);
void rc_rule_table_remove(struct rc_rule_table table, uint32_t space, struct rc_span extent);
