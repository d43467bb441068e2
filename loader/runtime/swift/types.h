/* The three ways in which a Swift program describes a type, each printed as _typeName prints it. */
#pragma once

#include "runtime/swift/mangling/tree.h"

struct swift_type swift_metadata_type(struct swift_reader *reader, uint64_t metadata);

/* A class, struct, enum or protocol, by its descriptor. */
const char *swift_context_name(struct swift_reader *reader, uint64_t descriptor,
			       struct swift_arguments arguments);
uint64_t swift_context_parent(struct swift_reader *reader, uint64_t descriptor);

/* Where a generic type's metadata has its arguments. */
uint64_t swift_arguments_address(struct swift_reader *reader, uint64_t metadata,
				 uint64_t descriptor);

/* The address of a descriptor's generic header, or 0 if it is not generic. */
uint64_t swift_context_generics(struct swift_reader *reader, uint64_t descriptor);

/* Generic parameters that `bindings` does not cover are printed as A, B and so on. */
struct swift_type swift_mangled_type(struct swift_reader *reader, uint64_t text,
				     struct swift_arguments bindings);
/* The same for a name that is already parsed, or for null. */
struct swift_type swift_tree_type(struct swift_reader *reader, const struct swift_node *tree,
				  struct swift_arguments bindings);
/* An existential with constraints, such as `any Collection<Int>`, by its shape. */
struct swift_type swift_shape_type(struct swift_reader *reader, uint64_t shape,
				   struct swift_arguments arguments);
