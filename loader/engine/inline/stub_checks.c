/* stub_offsets.h must agree with the structs. */
#include <assert.h>
#include <stddef.h>

#include "cpu.h"
#include "engine/inline/stub_offsets.h"
#include "inline.h"

#define SAME_OFFSET(type, member, offset)                                                          \
	static_assert(offsetof(struct type, member) == (offset), #member)

SAME_OFFSET(rc_inline_probe, usual_tag, RC_PROBE_USUAL_TAG);
SAME_OFFSET(rc_inline_probe, tags[RC_OPERAND_IMMORTAL], RC_PROBE_TAG_IMMORTAL);
SAME_OFFSET(rc_inline_probe, tags[RC_OPERAND_NOTHING], RC_PROBE_TAG_NOTHING);

SAME_OFFSET(rc_inline_probe, layout.pointer_mask, RC_PROBE_POINTER_MASK);
SAME_OFFSET(rc_inline_probe, layout.immortal_bits, RC_PROBE_IMMORTAL_BITS);
SAME_OFFSET(rc_inline_probe, layout.tag_mask, RC_PROBE_TAG_MASK);
static_assert(RC_STUB_TYPE_AND_COUNT == RC_HEADER_TYPE_AND_COUNT &&
		      RC_STUB_TYPE == RC_HEADER_TYPE && RC_STUB_CLASS == RC_HEADER_CLASS,
	      "the headers");
SAME_OFFSET(rc_inline_entry, owner, RC_ENTRY_OWNER);
SAME_OFFSET(rc_inline_entry, type, RC_ENTRY_TYPE);
SAME_OFFSET(rc_inline_entry, calls, RC_ENTRY_CALLS);
SAME_OFFSET(rc_inline_entry, site[0], RC_ENTRY_GLUE);
SAME_OFFSET(rc_inline_entry, site[1], RC_ENTRY_CALLER);
SAME_OFFSET(rc_inline_probe, frame_slot, RC_PROBE_FRAME_SLOT);
SAME_OFFSET(rc_inline_probe, layout.dying_bits, RC_PROBE_DYING_BITS);
SAME_OFFSET(rc_inline_table, steps, RC_TABLE_STEPS);
SAME_OFFSET(rc_inline_table, private_entries, 0);
static_assert(sizeof(struct rc_inline_probe) <= RC_PROBE_BYTES, "the constants");
static_assert(RC_ENTRY_OFFSET_MASK == (RC_PRIVATE_ENTRIES - 1) * sizeof(struct rc_inline_entry),
	      "the index");

SAME_OFFSET(rc_inline_entry, weight, RC_ENTRY_WEIGHT);
SAME_OFFSET(rc_inline_entry, limit, RC_ENTRY_LIMIT);
SAME_OFFSET(rc_inline_frame, result, RC_FRAME_RESULT);
SAME_OFFSET(rc_inline_frame, link, RC_FRAME_RESULT + 8);
SAME_OFFSET(rc_inline_frame, scratch, RC_FRAME_SCRATCH);
static_assert(sizeof(struct rc_inline_frame) <= RC_FRAME_END && RC_FRAME_END + 8 <= RC_FRAME_BYTES,
	      "the frame, with a word for a detour's frame record");
