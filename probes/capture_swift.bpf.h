/* Copies a Swift type's metadata, its descriptors with their names, and its generic arguments. */
#pragma once

#include "capture.bpf.h"
#include "swift_abi.h"

enum swift_job {
	JOB_TYPE = 1,
	JOB_TYPE_SLOTS,	    /* consecutive pointers to metadata */
	JOB_TUPLE_ELEMENTS, /* the same, a word apart */
	JOB_PROTOCOL_SLOTS,
	JOB_CONTEXT,
	JOB_TEXT, /* words up to the one with the terminator */
};

#define TEXT_WORDS 64
#define LOWEST_ADDRESS 4096 /* generic arguments below it are integers and pack lengths */

static __always_inline __u64 copy_relative(__u32 image, __u64 address)
{
	__s32 offset = (__s32)copy_u32(image, address);

	return offset ? address + offset : 0;
}

static __always_inline void push_arguments(struct walk *walk, __u64 arguments, __u64 header)
{
	__u32 counts = copy_u32(walk->image, header);
	__u32 keys = copy_u32(walk->image, header + 4);
	/* Packs put their lengths first; without them, only witness tables follow the types. */
	__u32 count = (keys >> 16 & SWIFT_GENERICS_HAVE_PACKS) ? keys : counts;

	push_job(walk, JOB_TYPE_SLOTS, arguments, count & 0xffff);
}

static __always_inline void visit_nominal(struct walk *walk, __u64 metadata, int is_class)
{
	__u32 image = walk->image;
	__u64 descriptor = copy_word(
		image, metadata + (is_class ? SWIFT_CLASS_DESCRIPTOR : SWIFT_VALUE_DESCRIPTOR));
	__u32 flags = copy_u32(image, descriptor);

	if (flags & SWIFT_CONTEXT_GENERIC) {
		__u64 offset = SWIFT_VALUE_ARGUMENTS;

		if (is_class && (flags & SWIFT_CLASS_RESILIENT_SUPERCLASS))
			offset = copy_word(image,
					   copy_relative(image, descriptor + SWIFT_CLASS_BOUNDS));
		else if (is_class)
			offset = 8ULL * (copy_u32(image, descriptor + SWIFT_CLASS_POSITIVE_WORDS) -
					 copy_u32(image, descriptor + SWIFT_CLASS_IMMEDIATE_WORDS));
		push_arguments(walk, metadata + offset,
			       descriptor +
				       (is_class ? SWIFT_CLASS_GENERICS : SWIFT_VALUE_GENERICS));
	}
	push_job(walk, JOB_CONTEXT, descriptor, 1);
}

static __always_inline void visit_function(struct walk *walk, __u64 metadata)
{
	__u64 flags = copy_word(walk->image, metadata + SWIFT_FUNCTION_FLAGS);
	__u64 parameters = flags & SWIFT_FUNCTION_COUNT_MASK;
	/* The optional fields hold flags or types; a word of flags leads nowhere. */
	__u64 trailing = ((flags & SWIFT_FUNCTION_PARAMETER_FLAGS) ? (parameters + 1) / 2 : 0) +
			 (flags >> 27 & 1) + (flags >> 28 & 1) + 2 * (flags >> 31 & 1);

	push_job(walk, JOB_TYPE_SLOTS, metadata + SWIFT_FUNCTION_RESULT, 1 + parameters + trailing);
}

static __always_inline void visit_existential(struct walk *walk, __u64 metadata)
{
	__u64 header = copy_word(walk->image, metadata + SWIFT_EXISTENTIAL_FLAGS);
	__u64 members = metadata + SWIFT_EXISTENTIAL_MEMBERS;

	if (header & SWIFT_EXISTENTIAL_HAS_SUPERCLASS) {
		push_job(walk, JOB_TYPE_SLOTS, members, 1);
		members += 8;
	}
	push_job(walk, JOB_PROTOCOL_SLOTS, members, header >> 32);
}

static __always_inline void visit_type(struct walk *walk, __u64 metadata)
{
	__u32 image = walk->image;
	__u64 kind = copy_word(image, metadata);

	switch (kind) {
	case SWIFT_CLASS:
	case SWIFT_STRUCT ... SWIFT_FOREIGN_REFERENCE:
		visit_nominal(walk, metadata, kind == SWIFT_CLASS);
		break;
	case SWIFT_TUPLE:
		push_job(walk, JOB_TUPLE_ELEMENTS, metadata + SWIFT_TUPLE_ELEMENTS,
			 copy_word(image, metadata + SWIFT_TUPLE_COUNT));
		push_job(walk, JOB_TEXT, copy_word(image, metadata + SWIFT_TUPLE_LABELS),
			 TEXT_WORDS);
		break;
	case SWIFT_FUNCTION:
		visit_function(walk, metadata);
		break;
	case SWIFT_EXISTENTIAL:
		visit_existential(walk, metadata);
		break;
	case SWIFT_METATYPE:
	case SWIFT_EXISTENTIAL_METATYPE:
		push_job(walk, JOB_TYPE_SLOTS, metadata + SWIFT_METATYPE_INSTANCE, 1);
		break;
	case SWIFT_EXTENDED_EXISTENTIAL:
	case SWIFT_FIXED_ARRAY:
		/* A shape or a count, then the types: at most a few primary associated ones. */
		push_job(walk, JOB_TYPE_SLOTS, metadata + SWIFT_EXTENDED_SHAPE, 5);
		break;
	case SWIFT_CLOSURE_CONTEXT:
		copy_word(image, metadata + SWIFT_CONTEXT_DATA_OFFSET);
		copy_word(image, metadata + SWIFT_CONTEXT_CAPTURES);
		break;
	case SWIFT_GENERIC_BOX:
		push_job(walk, JOB_TYPE_SLOTS, metadata + SWIFT_BOX_TYPE, 1);
		break;
	default:
		break;
	}
}

static __always_inline void visit_type_slot(struct walk *walk, __u64 slot)
{
	__u64 value = copy_word(walk->image, slot);

	if (value < LOWEST_ADDRESS || !is_first_visit(walk->image, value))
		return;
	if (value & 1) /* a pack, whose length stands before it */
		push_job(walk, JOB_TYPE_SLOTS, value - 1, copy_word(walk->image, value - 9));
	else
		push_job(walk, JOB_TYPE, value, 1);
}

static __always_inline void visit_context(struct walk *walk, __u64 descriptor)
{
	__u32 image = walk->image;

	if (!is_first_visit(image, descriptor))
		return;

	__u32 kind = SWIFT_CONTEXT_KIND(copy_u32(image, descriptor));
	__u64 parent = copy_relative(image, descriptor + SWIFT_PARENT);

	push_job(walk, JOB_CONTEXT, (parent & 1) ? copy_word(image, parent - 1) : parent, 1);
	if (kind != SWIFT_CONTEXT_ANONYMOUS)
		push_job(walk, JOB_TEXT, copy_relative(image, descriptor + SWIFT_NAME), TEXT_WORDS);
	/* One byte for each generic parameter, none of them zero unless it has no argument. */
	if (kind >= SWIFT_CONTEXT_CLASS)
		push_job(walk, JOB_TEXT,
			 descriptor + 8 +
				 (kind == SWIFT_CONTEXT_CLASS ? SWIFT_CLASS_GENERICS
							      : SWIFT_VALUE_GENERICS),
			 2);
}

static __always_inline void visit_text(struct walk *walk, __u64 address, __u64 words)
{
	if (!copy_text_word(walk->image, address))
		push_job(walk, JOB_TEXT, (address | 7) + 1, words - 1);
}

int capture_swift_step(struct walk *walk);

/* Global, so that the verifier checks it once and not once per step. Returns 0 when done. */
__noinline int capture_swift_step(struct walk *walk)
{
	if (!walk)
		return 0;

	__u64 job = pop_job(walk);
	__u64 kind = JOB_KIND(job);
	__u64 address = JOB_ADDRESS(job);

	switch (kind) {
	case JOB_TYPE:
		visit_type(walk, address);
		break;
	case JOB_TYPE_SLOTS:
	case JOB_TUPLE_ELEMENTS:
		push_job(walk, kind, address + (kind == JOB_TYPE_SLOTS ? 8 : 16),
			 JOB_COUNT(job) - 1);
		visit_type_slot(walk, address);
		break;
	case JOB_PROTOCOL_SLOTS:
		push_job(walk, kind, address + 8, JOB_COUNT(job) - 1);
		push_job(walk, JOB_CONTEXT, copy_word(walk->image, address), 1);
		break;
	case JOB_CONTEXT:
		visit_context(walk, address);
		break;
	case JOB_TEXT:
		visit_text(walk, address, JOB_COUNT(job));
		break;
	default:
		return 0;
	}
	return 1;
}

int capture_swift(__u32 image, __u64 type, __u64 detail);

__noinline int capture_swift(__u32 image, __u64 type, __u64 detail)
{
	struct walk walk = { .image = image };

	push_job(&walk, JOB_TYPE, detail, 1);
	push_job(&walk, JOB_TYPE, type, 1);
	for (loop_counter step = 0; step < WALK_STEPS && capture_swift_step(&walk); step++)
		;
	return 0;
}
