#include "stack/rule_table.h"

#include "base/alloc.h"
#include "stack/instruction_rules.h"
#include "target/frame_rules.h"

#define SLOTS_SAMPLED 1024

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

bool *rc_rule_table_choose(struct rc_rule_table table, const struct rc_image *image)
{
	bool *chosen = rc_calloc(image->module_count, sizeof(*chosen));

	for (size_t i = 0; i < image->module_count; i++)
		chosen[i] = !table.host || image->modules[i] == table.host ||
			    rc_mapped_name_is(image->modules[i]->path, image->executable);
	rc_modules_find_permanent(image->modules, image->module_count, chosen);
	return chosen;
}

/*
 * Most rules on arm64 say only how far a frame ends from its frame pointer, which matters only if
 * the caller has none. A large program's must not take the place of the others.
 */
static bool is_optional(struct rc_rule rule)
{
	return HAS_LINK_REGISTER && rule.flags == RC_RULE_FROM_FRAME &&
	       rc_rule_has_frame_record(rule);
}

/* The hash spreads keys evenly, so a part of the table shows how full it is. */
static bool has_room_to_spare(struct rc_rule_table table, size_t added)
{
	size_t used = 0;

	for (size_t i = 0; i < SLOTS_SAMPLED; i++)
		used += table.slots[i % table.count].key > RC_RULE_REMOVED;
	return used * table.count / SLOTS_SAMPLED + added <= table.count / 2;
}

static bool put_all(struct rc_rule_table table, uint32_t space, const struct rc_module *module,
		    const struct rc_call_rule *rules, size_t count, unsigned flags,
		    bool with_optional)
{
	for (size_t i = 0; i < count; i++) {
		struct rc_rule rule = rules[i].rule;

		if (!with_optional && is_optional(rule))
			continue;
		rule.flags |= flags;
		if (!rc_rule_table_put(table, RC_RULE_KEY(space, module->bias + rules[i].address),
				       rule))
			return false;
	}
	return true;
}

bool rc_rule_table_add(struct rc_rule_table table, uint32_t space, const struct rc_program *program,
		       const struct rc_module *module, bool whole_stacks, unsigned flags)
{
	struct rc_binary *binary = module->unmapped ? NULL : rc_program_binary(program, module);
	const struct rc_call_rule *rules = NULL;
	size_t count =
		binary && table.any_instruction ? rc_list_instruction_rules(binary, &rules) : 0;

	if (!put_all(table, space, module, rules, count, flags, true))
		return false;
	count = binary ? rc_list_rules(binary, whole_stacks, &rules) : 0;
	return put_all(table, space, module, rules, count, flags,
		       !HAS_LINK_REGISTER || has_room_to_spare(table, count));
}

void rc_rule_table_remove(struct rc_rule_table table, uint32_t space, struct rc_span extent)
{
	/* Backwards, as a slot is free for good only if no search has to pass it for the next. */
	for (size_t i = table.count; i--;) {
		uint64_t key = table.slots[i].key;

		if (key == RC_RULE_REMOVED ||
		    (key && key - RC_ADDRESS_OF(key) == RC_RULE_KEY(space, 0) &&
		     rc_span_has(extent, RC_ADDRESS_OF(key))))
			table.slots[i].key =
				table.slots[(i + 1) & (table.count - 1)].key ? RC_RULE_REMOVED : 0;
	}
}
