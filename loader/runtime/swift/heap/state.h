/* Reading Swift's objects from a copy of memory: what the files of this folder share. */
#pragma once

#include "base/order.h"
#include "runtime/heap_ops.h"
#include "runtime/swift/heap/type_layout.h"
#include "runtime/swift/swift.h"
#include "runtime/swift/types.h"
#include "target/words.h"

#define SWIFT_MAX_LAYOUTS (1 << 21)
#define SWIFT_MAX_SHAPES (1 << 20)
#define SWIFT_CANARY "Swift.CheckedContinuationCanary"
#define SWIFT_DATA_BYTES "bytes of Data"

struct swift_catalog_entry;
#define SWIFT_CACHED_SHAPES 1024

struct swift_shape;
struct swift_captures;

struct swift_heap {
	const struct rc_heap_context *context;
	struct rc_space *space;
	struct rc_graph *graph;
	struct rc_memory memory;
	struct rc_naming_state naming;
	struct rc_span modules; /* from the lowest to the highest */
	struct rc_span *code;	/* their executable segments, ascending */
	size_t code_count;

	struct swift_catalog_entry *catalog;
	struct swift_layout *layouts; /* all of them */
	size_t layout_count;
	struct swift_layout *instances; /* by descriptor and arguments */
	struct swift_layout *unknown;
	struct swift_layout *reference;
	struct swift_layout *box; /* a reference to one */
	rc_text_id nil;
	rc_text_id dispatch; /* the name of that runtime */
	int depth;
	int64_t resolutions_left;
	struct swift_shape *shapes;
	/* Some of shapes_by_metadata, which is slower to ask about each object. */
	struct swift_cached_shape {
		uint64_t metadata;
		const struct swift_shape *shape;
	} shape_cache[SWIFT_CACHED_SHAPES];

	struct rc_index layouts_by_metadata;
	struct rc_index shapes_by_metadata;
	struct rc_index boxed_types;
	struct rc_index joined_names;
	struct rc_index case_names;
	struct rc_index function_names;
	struct rc_index closure_types; /* by the type and the function's name */
	struct rc_index block_types;   /* by the owner's type and field */
	struct rc_index core_foundation_types;
	struct rc_index frame_sizes;

	uint32_t *unmanaged; /* the edges of that type */
	size_t unmanaged_count;

	/* False positives can overlap, so the total of bytes walked has a limit. */
	int64_t bytes_left;
	int64_t search_bytes_left; /* for the sizes of frames */
	uint64_t undescribed;	   /* objects whose classes have no reflection metadata */
};

static inline uint64_t swift_word(const struct swift_heap *heap, uint64_t address)
{
	return rc_space_word(heap->space, address);
}

static inline uint32_t swift_u32(const struct swift_heap *heap, uint64_t address)
{
	return rc_space_number(heap->space, address, 4);
}

/* Follows a relative pointer; 0 if it is null. */
static inline uint64_t swift_relative(const struct swift_heap *heap, uint64_t address)
{
	int32_t offset = (int32_t)swift_u32(heap, address);

	return offset ? address + offset : 0;
}

static inline bool swift_is_code(const struct swift_heap *heap, uint64_t address)
{
	const struct rc_span *code =
		rc_last_up_to(address, heap->code, heap->code_count, sizeof(*code));

	return code && address < code->end;
}

#define SWIFT_AUTO_READER __attribute__((cleanup(swift_reader_destroy)))

/* catalog.c: what the modules' reflection sections list. */

/* For a type whose layout the compiler has fixed, and its fields do not tell. */
struct swift_record {
	uint32_t size;
	uint32_t alignment;
	uint32_t invalid_count;
	uint64_t spare_bits; /* where an enum's mask is described, or 0 */
};

void swift_heap_reader(struct swift_heap *heap, struct swift_reader *reader);
void swift_catalog_load(struct swift_heap *heap);
void swift_catalog_destroy(struct swift_heap *heap);
/* As in Swift.Array. It lasts as long as the catalog. */
const char *swift_catalog_name(struct swift_heap *heap, uint64_t descriptor);
/* Whether it is imported from C. */
bool swift_catalog_is_foreign(struct swift_heap *heap, uint64_t descriptor);
/* For a type or protocol in a mangled name, with or without arguments. 0 if it is not found. */
uint64_t swift_catalog_descriptor(struct swift_heap *heap, const struct swift_node *node);
/* These give null if there is none. The second is for C types, which may have no descriptor. */
const struct swift_record *swift_catalog_record(struct swift_heap *heap, uint64_t descriptor);
const struct swift_record *swift_catalog_named_record(struct swift_heap *heap,
						      const struct swift_node *node);
/* The mangled name of one of the type's associated types, or 0. */
uint64_t swift_catalog_associated(struct swift_heap *heap, uint64_t descriptor, const char *name);

/* types.c: making types, without laying them out. None of these gives null. */

void swift_types_init(struct swift_heap *heap);
void swift_types_destroy(struct swift_heap *heap);
/* The exception: null after SWIFT_MAX_LAYOUTS. */
struct swift_layout *swift_new_layout(struct swift_heap *heap, enum swift_form form,
				      size_t argument_count);
struct swift_layout *swift_sized(struct swift_heap *heap, enum swift_form form, uint32_t size,
				 uint32_t alignment, struct swift_invalid invalid);
/* A generic argument that is a number. */
struct swift_layout *swift_integer(struct swift_heap *heap, uint64_t number);
/* The same one for the same descriptor and arguments. */
struct swift_layout *swift_instance(struct swift_heap *heap, uint64_t descriptor,
				    struct swift_layout *const *arguments, size_t count);
struct swift_layout *swift_type_of_metadata(struct swift_heap *heap, uint64_t metadata);
/* Where a class's own words start in the metadata of it or of a subclass. */
uint64_t swift_class_members(struct swift_heap *heap, uint64_t descriptor);
/* The class as the metadata, which may be a subclass's, has it. */
struct swift_layout *swift_class_in(struct swift_heap *heap, uint64_t metadata,
				    uint64_t descriptor);

struct swift_witnesses {
	uint64_t size;
	uint32_t alignment;
	uint32_t invalid_count;
	bool refers;
	bool boxed; /* in an existential */
};

bool swift_read_witnesses(const struct swift_heap *heap, uint64_t metadata,
			  struct swift_witnesses *witnesses);

/* scopes.c */

void swift_scope_of(struct swift_heap *heap, const struct swift_layout *type,
		    struct swift_scope *scope);

/* resolve.c: types from mangled names. */

/* The type of a field or a capture. */
struct swift_layout *swift_resolve(struct swift_heap *heap, uint64_t mangled,
				   const struct swift_scope *scope);

struct swift_layout *swift_associated_type(struct swift_heap *heap, const struct swift_layout *base,
					   const char *name);

/* layout.c */

struct swift_fields swift_fields_of(const struct swift_heap *heap, uint64_t descriptor);
/* With its name, and laid out. */
struct swift_member swift_field(struct swift_heap *heap, struct swift_fields fields, uint32_t index,
				const struct swift_scope *scope);
uint64_t swift_field_record(struct swift_fields fields, uint32_t index);
rc_text_id swift_field_name(struct swift_heap *heap, uint64_t record);
/* Returns the type, or the unknown one. */
struct swift_layout *swift_lay_out(struct swift_heap *heap, struct swift_layout *type);
/* Appends a member that is laid out and placed, unless a walk would find nothing in it. */
void swift_add_member(struct swift_layout *whole, struct swift_member member);

/* enums.c */

enum swift_form swift_lay_out_enum(struct swift_heap *heap, struct swift_layout *type,
				   const struct swift_scope *scope);

#define SWIFT_CASE_UNKNOWN UINT64_MAX

/* Which case the value is. Those with payloads come first, as among the enum's fields. */
uint64_t swift_enum_case(const struct swift_layout *type, const uint8_t *value);
/* Clears the bits that the payload lends to the tag; a second call sets them again. */
void swift_toggle_tag(const struct swift_layout *type, uint8_t *value, uint32_t tag);

/* walk.c: the edges and values in one value. */

struct swift_walk {
	struct swift_heap *heap;
	struct rc_edge edge; /* the source, kind and key of what is found */
	bool values;
};

/* Small strings and immortal ones have the top bit set. */
static inline bool swift_may_refer(uint64_t word)
{
	return (int64_t)word > 0;
}

static inline uint32_t swift_node_behind(const struct swift_heap *heap, uint64_t word)
{
	return swift_may_refer(word)
		       ? heap->context->node_at(heap->context, word & SWIFT_POINTER_MASK)
		       : RC_NONE;
}

/* As in `state.timer`. */
rc_text_id swift_join_names(struct swift_heap *heap, rc_text_id outer, rc_text_id inner);
/* The type is laid out. It writes to the value, and puts back what was there. */
void swift_walk_value(struct swift_walk *walk, const struct swift_layout *type, uint8_t *value,
		      rc_text_id name);
/* Proposes an edge for each word of the span that points to an object. */
void swift_guess_span(struct swift_walk *walk, struct rc_span span, rc_text_id name);
/* Null if they are unreadable, or too much has been walked. */
uint8_t *swift_bytes_to_walk(struct swift_heap *heap, uint64_t address, uint64_t size);

/* plans.c: the edges in one value, for many threads at once. */

struct swift_step;

struct swift_plan {
	struct swift_step *steps; /* to be freed */
	uint32_t count;
	bool usable;
};

struct swift_plan swift_make_plan(struct swift_heap *heap, const struct swift_layout *type);
/* `edge` is as in a walk. False, with nothing added, if the value is null or must be walked. */
bool swift_follow_plan(const struct swift_heap *heap, const struct swift_plan *plan,
		       const uint8_t *value, const struct rc_edge *edge,
		       struct rc_edge_batch *batch);

/* text.c */

struct swift_text {
	uint64_t length;
	size_t stored;
	char bytes[RC_PREVIEW_BYTES];
};

bool swift_read_string(struct swift_heap *heap, const uint8_t *string, struct swift_text *text);
void swift_describe_string_storage(struct swift_heap *heap, uint32_t node);
bool swift_describe_string_storage_quickly(struct swift_heap *heap, uint32_t node);
uint64_t swift_string_storage_size(struct swift_heap *heap, uint64_t address);
/* A dictionary's key as it is shown; empty unless it is a string, a number or a case. */
rc_text_id swift_key_text(struct swift_heap *heap, const struct swift_layout *type,
			  uint64_t address);

/* shapes.c: what all objects with the same metadata have in common. */

/* Classes, with their subclasses, whose fields do not tell all that they hold. */
enum swift_family {
	FAMILY_NONE,
	FAMILY_CORE_FOUNDATION,
	FAMILY_TIMER,
	FAMILY_TEST_RUN,
};

struct swift_shape {
	enum rc_object_kind kind;
	uint32_t type; /* in the graph */
	enum swift_family family;
	bool undescribed;	   /* a class without reflection metadata */
	bool opaque_tail;	   /* what follows the body may own objects */
	struct swift_layout *body; /* from the object's start, without a tail */
	struct swift_captures *captures;
	struct swift_layout *element; /* of a tail; a dictionary's key */
	struct swift_layout *value;   /* a dictionary's */
	struct swift_plan plan;	      /* of an instance's body, or of a collection's element */
	struct swift_plan value_plan;
	struct swift_shape *next;
};

/* Null unless the word is the metadata of an object. An error's also depends on its payload. */
const struct swift_shape *swift_shape_of(struct swift_heap *heap, uint64_t metadata,
					 uint64_t object);
/* Only if it has been asked for before. It changes nothing. */
const struct swift_shape *swift_known_shape(const struct swift_heap *heap, uint64_t metadata);
/* The first of that name, or null. */
const struct swift_member *swift_field_named(const struct swift_heap *heap,
					     const struct swift_shape *shape, const char *name);
void swift_shapes_destroy(struct swift_heap *heap);

/* captures.c */

/* Null without reflection metadata. The caller frees it. */
struct swift_captures *swift_read_captures(struct swift_heap *heap, uint64_t metadata);
/* A record; or, if it is opaque, its members and its size are only the start of the object. */
const struct swift_layout *
swift_context_body(struct swift_heap *heap, const struct swift_captures *captures, uint64_t object);

/* pointers.c: what unsafe pointers lead to. */

void swift_walk_pointer(struct swift_walk *walk, const struct swift_layout *type, uint64_t address,
			rc_text_id name);
/* Once all typed edges are there. */
void swift_guess_unmanaged_retains(struct swift_heap *heap);

/* foundation.c */
const char *swift_private_to(void *reader, uint32_t node);

/* Once its words have been guessed at, which gave the edges from `first_edge` on. */
void swift_describe_core_foundation(struct swift_heap *heap, uint32_t node, uint32_t first_edge);
void swift_describe_timer(struct swift_heap *heap, const struct swift_shape *shape, uint32_t node);

/* xctest.c */

void swift_describe_test_run(struct swift_heap *heap, const struct swift_shape *shape,
			     uint32_t node);

/* collections.c: arrays, dictionaries and sets. */

uint64_t swift_collection_size(struct swift_heap *heap, const struct swift_shape *shape,
			       uint64_t address);
void swift_describe_collection(struct swift_heap *heap, const struct swift_shape *shape,
			       uint32_t node);
bool swift_describe_table_quickly(struct swift_heap *heap, const struct swift_shape *shape,
				  uint32_t node, struct rc_edge_batch *batch);
bool swift_describe_array_quickly(struct swift_heap *heap, const struct swift_shape *shape,
				  uint32_t node, struct rc_edge_batch *batch);

/* tasks/ */

void swift_identify_task(struct swift_heap *heap, struct rc_node *node);
void swift_describe_task(struct swift_heap *heap, uint32_t node);
bool swift_is_task_handle(const struct rc_symbol *variable);
/* Once all objects are described. */
void swift_list_tasks(struct swift_heap *heap);

/* sources.c: the names and places of code. */

/* What an async function or a closure is split into is of no interest. */
const char *swift_without_prefixes(const char *name);
rc_text_id swift_function_name(struct swift_heap *heap, uint64_t code);
void swift_locate_type(struct swift_heap *heap, const struct rc_type_key *key,
		       struct rc_graph_type *type);
/* The holder has a closure with that code. Its context may be RC_NONE. */
void swift_note_closure(struct swift_heap *heap, uint32_t holder, uint32_t context, uint64_t code);
void swift_name_blocks(struct swift_heap *heap);
const char *swift_static_name(const char *name);
