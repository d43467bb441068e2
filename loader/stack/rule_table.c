#include "stack/rule_table.h"

#include "stack/rules.h"

bool rc_rule_table_put(struct rc_rule_table table, uint64_t key, struct rc_rule rule)
{
	for (size_t probe = 0; probe < RC_RULE_PROBES; probe++) {
		volatile struct rc_rule_slot *slot =
			&table.slots[(RC_RULE_HASH(key) + probe) & (table.count - 1)];

		if (slot->key <= RC_RULE_REMOVED || slot->key == key) {
			slot->rule = rule;
			__atomic_store_n(&slot->key, key, __ATOMIC_RELEASE);
			return true;
		}
	}
	return false;
}

static bool *choose_modules(struct rc_rule_table table, const struct rc_image *image)
{
	bool *chosen = rc_calloc(image->module_count, sizeof(*chosen));

	for (size_t i = 0; i < image->module_count; i++)
		chosen[i] = !table.host || image->modules[i] == table.host ||
			    rc_mapped_name_is(image->modules[i]->path, image->executable);
	rc_modules_find_permanent(image->modules, image->module_count, chosen);
	return chosen;
}

void rc_rule_table_update(struct rc_rule_table table, uint32_t space, struct rc_namer *namer,
			  struct rc_profile *profile)
{
	const struct rc_image *image = namer->image;
	struct rc_program program = rc_namer_program(namer);

	if (!profile->depth || namer->modules_with_rules == image->module_count)
		return;

	RC_AUTO_FREE bool *chosen = choose_modules(table, image);

	while (namer->modules_with_rules < image->module_count) {
		size_t index = namer->modules_with_rules++;
		const struct rc_module *module = image->modules[index];
		struct rc_binary *binary = chosen[index] && !module->unmapped
						   ? rc_program_binary(&program, module)
						   : NULL;
		const struct rc_call_rule *rules = NULL;
		size_t count =
			binary ? rc_list_rules(binary, profile->depth == RC_STACKS, &rules) : 0;
		bool fits = true;

		for (size_t i = 0; i < count && fits; i++)
			fits = rc_rule_table_put(
				table, RC_RULE_KEY(space, module->bias + rules[i].address),
				rules[i].rule);
		if (!fits)
			rc_profile_warn_of_gap(
				profile,
				"there is no room for the unwind rules of %s: its stacks may be cut "
				"short, and its sites be the compiler's helpers; trace fewer processes",
				basename(module->path));
	}
}

void rc_rule_table_remove(struct rc_rule_table table, uint32_t space, struct rc_extent extent)
{
	/* Backwards, as a slot is free for good only if no search has to pass it for the next. */
	for (size_t i = table.count; i--;) {
		uint64_t key = table.slots[i].key;

		if (key == RC_RULE_REMOVED ||
		    (key && key - RC_ADDRESS_OF(key) == RC_RULE_KEY(space, 0) &&
		     rc_extent_has(extent, RC_ADDRESS_OF(key))))
			table.slots[i].key =
				table.slots[(i + 1) & (table.count - 1)].key ? RC_RULE_REMOVED : 0;
	}
}
