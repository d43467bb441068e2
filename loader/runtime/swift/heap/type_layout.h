/* Where the values of a type keep their references. Types are laid out on first use, and once. */
#pragma once

#include "base/hash.h"
#include "model/graph.h"
#include "swift_abi.h"
#include "target/space.h"

#define SWIFT_WORD 8
#define SWIFT_OBJECT_HEADER 16
#define SWIFT_MAX_VALUE_SIZE (1U << 30)
#define SWIFT_MAX_NESTING 128
/* No object or function is in the first page, so enums use those addresses for other cases. */
#define SWIFT_LEAST_POINTER 4096
#define SWIFT_MAX_INVALID_COUNT 0x7fffffff
/* An existential: this many bytes for the value or its box, the type, and witness tables. */
#define SWIFT_EXISTENTIAL_BUFFER 24
#define SWIFT_SHAPE_KIND(flags) ((flags)&0xff)
#define SWIFT_SHAPE_CLASS 1

enum swift_form {
	/* Yet to be laid out. */
	FORM_NOMINAL,
	FORM_TUPLE,	  /* `members` have types and names */
	FORM_NON_OWNING,  /* a weak or unowned reference to arguments[0] */
	FORM_FIXED_ARRAY, /* arguments[0] times arguments[1] */
	FORM_BUSY,

	FORM_UNKNOWN, /* not even its size is known */
	FORM_OPAQUE,  /* any of its words may be a reference */
	FORM_PLAIN,
	FORM_REFERENCE, /* in its first word */
	FORM_CLOSURE,
	FORM_POINTER,	/* an unsafe one, to arguments[0] if it has that */
	FORM_UNMANAGED, /* a reference that may have been retained by hand */
	FORM_EXISTENTIAL,
	FORM_STRING,
	FORM_RECORD,
	FORM_REPEATED,	    /* `number` times its only member */
	FORM_ONE_PAYLOAD,   /* an enum */
	FORM_MANY_PAYLOADS, /* an enum, with a member for each */
};

struct swift_layout;

/* The records of a type's field descriptor. */
struct swift_fields {
	uint64_t first; /* 0 without reflection metadata */
	uint32_t count;
};

struct swift_member {
	struct swift_layout *layout;
	uint32_t offset;
	rc_text_id name;
	uint32_t position;
};

/*
 * A type's extra inhabitants: the invalid bit patterns that an enclosing enum uses for its empty
 * cases. They are `count` numbers from `first`, in `width` bytes at `offset`, or in the tag of the
 * enum `tagged` there. With neither a width nor a tag, we cannot recognise them.
 */
struct swift_invalid {
	uint64_t first;
	uint32_t count;
	uint32_t offset;
	uint8_t width;
	bool marked; /* only if the next word, which is a pointer, has a spare bit set */
	const struct swift_layout *tagged;
};

#define SWIFT_MAX_TAG_BITS 32
#define SWIFT_MAX_CASE_BITS 16

/* How an enum tells its cases apart: by spare bits of the payload, then by bytes after it. */
struct swift_tag {
	uint32_t payload_size;
	uint8_t extra_bytes;
	uint8_t used_count;  /* the tag is in the first of `bits`, from its lowest bit up */
	uint8_t spare_count; /* the rest are set only in invalid patterns */
	uint32_t bits[2 * SWIFT_MAX_TAG_BITS];
	uint32_t payloads;	       /* cases that have one; they are numbered first */
	struct swift_invalid borrowed; /* a single payload's, used for empty cases */
	/* The other cases that share a tag are numbered in these bits of the payload. */
	uint8_t case_bit_count;
	uint32_t case_bits[SWIFT_MAX_CASE_BITS];
};

struct swift_layout {
	enum swift_form form;
	uint32_t size;
	uint32_t alignment;
	uint16_t height;
	bool refers;	  /* a walk may find an edge */
	bool borrows;	  /* a member has an unowned reference, such as a continuation */
	bool has_values;  /* or a value */
	uint8_t value;	  /* an rc_value_kind if it is a primitive */
	uint8_t strength; /* of a reference */
	bool optional;	  /* an Optional, or a weak or unowned reference that is one */
	struct swift_invalid invalid;
	struct swift_member *members;
	size_t member_count;
	struct swift_tag *tag;
	uint64_t number; /* of elements; or the value of an integer that is a generic argument */

	uint64_t metadata;	   /* 0 if it is known by name alone */
	struct swift_fields cases; /* of an enum */
	struct swift_layout *next;
	UT_hash_handle hh;
	size_t argument_count;
	/* These two are its key. */
	uint64_t descriptor;
	struct swift_layout *arguments[];
};

/* What the generic parameters in a mangled name stand for. */
struct swift_binding {
	uint32_t depth;
	uint32_t index;
	struct swift_layout *type;
};

#define SWIFT_MAX_BINDINGS 64

struct swift_scope {
	struct swift_binding bindings[SWIFT_MAX_BINDINGS];
	size_t count;
};

static inline bool swift_borrows(const struct swift_layout *layout)
{
	return layout->borrows ||
	       (layout->form == FORM_REFERENCE && layout->strength == RC_EDGE_UNOWNED);
}

static inline uint64_t swift_stride(const struct swift_layout *layout)
{
	return rc_round_up(layout->size, layout->alignment) ?: 1;
}

static inline struct swift_invalid swift_invalid_pointers(uint32_t offset)
{
	return (struct swift_invalid){ .count = SWIFT_LEAST_POINTER,
				       .offset = offset,
				       .width = SWIFT_WORD };
}
