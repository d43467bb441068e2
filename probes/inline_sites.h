/* Looking through forwarders and glue for a call's site, and teaching the stubs to. */
#pragma once

#include "inline_walk.h"

/* 0 if the rule does not fit. */
INLINE __u64 step_bits(struct rc_rule rule)
{
	__u64 words = rule.end_offset / 8;
	__u64 from_frame = rule.flags & RC_RULE_FROM_FRAME ? RC_STEP_FROM_FRAME : 0;
	__u64 slot = HAS_LINK_REGISTER ? RC_RETURN_SLOT(rule) : rule.frame_slot;

	if (rule.end_offset % 8 || words > RC_STEP_WORDS || slot > RC_STEP_SLOT || slot > words ||
	    rule.frame_slot > words)
		return 0;
	if (!HAS_LINK_REGISTER && from_frame)
		return words == 2 && slot == 2 ? from_frame : 0;
	if (!HAS_LINK_REGISTER)
		return words | slot << RC_STEP_SLOT_SHIFT;
	if (words % 2 || (rule.flags & RC_RULE_LINKED) ||
	    (rule.frame_slot && rule.frame_slot != slot + 1))
		return 0;
	return from_frame | words | slot << RC_STEP_SLOT_SHIFT |
	       (rule.frame_slot ? RC_STEP_RECORD : 0);
}

/* A rule that does not fit in a step is left to us. So is an address whose place is taken. */
INLINE void note_step(__u64 *step, __u64 address, const struct rc_rule *rule)
{
	__u64 bits = 0;

	if (*step || address >> RC_STEP_SHIFT)
		return;
	if (rule && !(rule->flags & (RC_RULE_OUTERMOST | RC_RULE_OPAQUE | RC_RULE_UNSURE))) {
		bits = step_bits(*rule);
		if (!bits)
			return;
		bits |= rule->flags & RC_RULE_GLUE ? RC_STEP_GLUE : 0;
	}
	__atomic_store_n(step, bits << RC_STEP_SHIFT | address, __ATOMIC_RELAXED);
}

/* Only forwarders and glue have rules here, and only in files that cannot be unloaded. */
INLINE void find_site(struct rc_inline_table *table, struct rc_unwind_cursor cursor,
		      __u64 site[static 2])
{
	for (int step = 0; step < RC_MAX_SEEN_THROUGH; step++) {
		__u64 *known = &table->steps[cursor.address % RC_STEPS];

		if (*known == cursor.address)
			break;

		const struct rc_rule *rule =
			find_rule(table->rules, RC_INLINE_RULES, cursor.address);
		__u64 end = rule ? rc_frame_end(&cursor, *rule) : 0;

		note_step(known, cursor.address, rule);
		if (!end || !is_sure_frame(&cursor, *rule, end))
			break;
		site[0] = rule->flags & RC_RULE_GLUE ? cursor.address : site[0];
		rc_unwind_step(&cursor, *rule, end, load_stack, 0);
	}
	site[1] = cursor.address;
}
