/* What a call is about. It reads only the header of an object that the runtime is about to use. */
#pragma once

#include "inline_basics.h"

struct call {
	enum rc_operand operand;
	__u64 object; /* 0 if there is none yet, or the pointer is itself the object */
	__u64 type;
	__u64 detail;
	__u64 site[2];
};

INLINE enum rc_operand classify_count(const struct rc_inline_probe *probe, __u64 count)
{
	const struct rc_layout *layout = &probe->layout;

	if (probe->point.guard == RC_IF_SHARED && !(count & layout->shared_bits))
		return RC_OPERAND_UNCHANGED;
	if ((count & layout->immortal_bits) == layout->immortal_bits)
		return RC_OPERAND_IMMORTAL;
	if (probe->point.guard != RC_UNLESS_DYING)
		return RC_OPERAND_OBJECT;
	if (count & layout->side_table_bit)
		count = load((count << layout->side_table_shift) + layout->side_table_count_offset);
	return (count & layout->dying_bits) ? RC_OPERAND_NOTHING : RC_OPERAND_OBJECT;
}

/* A hidden type never gets an entry, so its objects always come this way. */
INLINE struct call classify_type(const struct rc_inline_probe *probe, __u64 object, __u64 type)
{
	const struct rc_layout *layout = &probe->layout;
	__u64 flags = 0;

	for (int i = 0; layout->flags_offset && i < RC_MAX_HIDDEN_TYPES; i++) {
		flags = load(type + layout->flags_offset);
		if (!(flags & layout->hidden_flags))
			break;
		type = load(type + layout->parent_offset);
	}
	if (probe->point.guard == RC_IF_UNCOUNTED && !(flags & layout->uncounted_flags))
		return (struct call){ .operand = RC_OPERAND_UNCHANGED, .type = type };
	if (probe->point.guard == RC_UNLESS_DYING &&
	    (load(object + probe->point.count_offset) & layout->dying_bits))
		return (struct call){ .operand = RC_OPERAND_NOTHING };
	return (struct call){ .operand = RC_OPERAND_OBJECT, .type = type, .object = object };
}

/* For a header without a count. GObject reads the class too, to check its argument. */
INLINE struct call read_type(const struct rc_inline_probe *probe, __u64 pointer)
{
	const struct rc_layout *layout = &probe->layout;

	if (pointer & layout->tag_mask)
		return (struct call){ .operand = RC_OPERAND_IMMORTAL,
				      .type = RC_TAGGED_TYPE(pointer & layout->tag_mask) };
	if ((__s64)(pointer & layout->pointer_mask) <= 0)
		return (struct call){ .operand = RC_OPERAND_NOTHING };

	__u64 word = load(pointer & layout->pointer_mask);

	if (layout->header == RC_HEADER_TYPE)
		return classify_type(probe, pointer, word);
	return word ? (struct call){ .operand = RC_OPERAND_OBJECT,
				     .type = load(word),
				     .object = pointer & layout->pointer_mask }
		    : (struct call){ .operand = RC_OPERAND_NOTHING };
}

INLINE struct call identify(const struct rc_inline_probe *probe, __u64 subject)
{
	if (probe->point.subject == RC_SUBJECT_NONE)
		return (struct call){ .operand = RC_OPERAND_OBJECT };
	if (probe->point.subject == RC_SUBJECT_TYPE)
		return subject == probe->detail_type
			       ? (struct call){ .operand = RC_OPERAND_UNCHANGED }
			       : (struct call){ .operand = RC_OPERAND_OBJECT, .type = subject };
	if (probe->point.subject == RC_SUBJECT_OBJECT_SLOT)
		subject = load(subject);
	if (probe->layout.header != RC_HEADER_TYPE_AND_COUNT)
		return read_type(probe, subject);
	if ((__s64)subject <= 0)
		return (struct call){ .operand = RC_OPERAND_NOTHING };

	__u64 object = subject & probe->layout.pointer_mask;
	struct call call = { .operand = classify_count(probe, load(object + 8)) };

	if (call.operand > RC_OPERAND_IMMORTAL)
		return call;
	call.object = object;
	call.type = load(object);
	if (call.type == probe->detail_type)
		call.detail = load(object + probe->layout.detail_offset);
	return call;
}
