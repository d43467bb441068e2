/* The three ways in which a Swift program describes a type, each printed as _typeName prints it. */
#pragma once

#include "runtime/swift/mangling/tree.h"

/* What both naming and laying out need of the ABI, beyond what the probes do. */
#define SWIFT_METADATA_DESTROY (-16)
#define SWIFT_CAPTURE_TYPES 12 /* in a capture descriptor, after three counts */
#define SWIFT_PROTOCOL_NOT_CLASS_BOUND (1U << 16)
#define SWIFT_SHAPE_HAS_PARAMETERS 0x100
/* A generic header is followed by a byte for each parameter. */
#define SWIFT_GENERICS_FLAGS 6
#define SWIFT_GENERICS_PARAMETERS 8
#define SWIFT_PARAMETER_HAS_ARGUMENT 0x80
#define SWIFT_PARAMETER_KIND(byte) ((byte)&0x3f)
#define SWIFT_PARAMETER_PACK 1
#define SWIFT_PARAMETER_INTEGER 2

struct swift_type swift_metadata_type(struct swift_reader *reader, uint64_t metadata);
/* Null unless it is made of nominal types, tuples and simple existentials. */
const char *swift_mangle(struct swift_reader *reader, uint64_t metadata);
/* That of a class, a struct or an enum; 0 for other metadata. */
uint64_t swift_nominal_descriptor(struct swift_reader *reader, uint64_t metadata);
/* For what reads as a class's metadata. False if `program` is null. */
bool swift_is_class_of_blocks(struct swift_reader *reader, const struct rc_program *program,
			      uint64_t metadata);

/* A class, struct, enum or protocol, by its descriptor. */
const char *swift_context_name(struct swift_reader *reader, uint64_t descriptor,
			       struct swift_arguments arguments);
/* Its own name alone. Null if that is unreadable. */
const char *swift_context_identifier(struct swift_reader *reader, uint64_t descriptor);
uint64_t swift_context_parent(struct swift_reader *reader, uint64_t descriptor);

/* Where a generic type's metadata has its arguments. */
uint64_t swift_arguments_address(struct swift_reader *reader, uint64_t metadata,
				 uint64_t descriptor);

/* The address of a descriptor's generic header, or 0 if it is not generic. */
uint64_t swift_context_generics(struct swift_reader *reader, uint64_t descriptor);
/* Its own generic parameters and those of all that it is nested in. */
size_t swift_parameter_count(struct swift_reader *reader, uint64_t descriptor);

/* Generic parameters that `bindings` does not cover are printed as A, B and so on. */
struct swift_type swift_mangled_type(struct swift_reader *reader, uint64_t text,
				     struct swift_arguments bindings);
/* The same for a name that is already parsed, or for null. */
struct swift_type swift_tree_type(struct swift_reader *reader, const struct swift_node *tree,
				  struct swift_arguments bindings);
/* An existential with constraints, such as `any Collection<Int>`, by its shape. */
struct swift_type swift_shape_type(struct swift_reader *reader, uint64_t shape,
				   struct swift_arguments arguments);
