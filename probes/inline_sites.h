/* Looking through forwarders and glue for a call's site, and teaching the stubs to. */
#pragma once

#include "inline_walk.h"

/* A rule that does not fit in a step is left to us. So is an address whose place is taken. */
INLINE void note_step(struct rc_inline_table *table, __u64 address, const struct rc_rule *rule)
{
	__u64 *step = &table->steps[address % RC_STEPS];
	__u64 bits = 0;

	if (*step || address >> RC_STEP_SHIFT)
		return;
	if (rule && !(rule->flags & (RC_RULE_OUTERMOST | RC_RULE_OPAQUE | RC_RULE_UNSURE))) {
		__u64 words = rule->end_offset / 8;

		if (rule->flags & RC_RULE_FROM_FRAME)
			bits = rule->end_offset == 16 && rule->frame_slot == 2 ? RC_STEP_FROM_FRAME
									       : 0;
		else if (rule->end_offset % 8 == 0 && words <= RC_STEP_WORDS &&
			 rule->frame_slot <= RC_STEP_SLOT && rule->frame_slot <= words)
			bits = words | rule->frame_slot << RC_STEP_SLOT_SHIFT;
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
		if (table->steps[cursor.address % RC_STEPS] == cursor.address)
			break;

		const struct rc_rule *rule =
			find_rule(table->rules, RC_INLINE_RULES, cursor.address);
		__u64 end = rule ? rc_frame_end(&cursor, *rule) : 0;

		note_step(table, cursor.address, rule);
		if (!end || !is_sure_frame(&cursor, *rule, end))
			break;
		site[0] = rule->flags & RC_RULE_GLUE ? cursor.address : site[0];
		rc_unwind_step(&cursor, *rule, end, load_stack, 0);
	}
	site[1] = cursor.address;
}
