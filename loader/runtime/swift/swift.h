#pragma once

#include "runtime/runtime.h"

/* An object's count word. See RefCount.h among the toolchain's shims. */
#define SWIFT_COUNT_NATIVE 1ULL
#define SWIFT_COUNT_UNOWNED(word) ((uint32_t)(word) >> 1) /* plus 1 while the object is alive */
#define SWIFT_COUNT_DEINITING (1ULL << 32)
#define SWIFT_STRONG_SHIFT 33
#define SWIFT_STRONG_MASK 0x3fffffff
#define SWIFT_COUNT_STRONG(word) (((word) >> SWIFT_STRONG_SHIFT & SWIFT_STRONG_MASK) + 1)
#define SWIFT_COUNT_SLOW (1ULL << 63)
#define SWIFT_COUNT_IMMORTAL (SWIFT_COUNT_SLOW | UINT32_MAX)
/* With these bits it is the address of a side table, which has the object and then its counts. */
#define SWIFT_COUNT_SIDE_TABLE (3ULL << 62)
#define SWIFT_SIDE_TABLE_SHIFT 3
#define SWIFT_SIDE_TABLE_COUNT 16

extern const struct rc_runtime_ops rc_swift_ops;
extern const struct rc_heap_ops rc_swift_heap_ops;

/* What the `type` of a key is. */
enum rc_swift_form {
	RC_SWIFT_OBJECT,    /* the object's own metadata */
	RC_SWIFT_BOX_OF,    /* the type in a box */
	RC_SWIFT_ERROR_OF,  /* the type in an error */
	RC_SWIFT_EMPTY_BOX, /* nothing */
};

enum rc_naming rc_swift_name_type(const struct rc_memory *memory, const struct rc_type_key *key,
				  struct rc_naming_state *state, struct rc_type_name *name);

/* Whether the classes of C blocks are in this module: Swift's library, or a static program. */
bool rc_swift_has_blocks_runtime(const struct rc_module *module);

/* Adds the entry points that can be found without symbols. False for an unknown release. */
bool rc_swift_locate_stripped(struct rc_module *module, struct rc_function *functions);
/* The functions with the code that `symbol` has in a known release. Returns how many it wrote. */
size_t rc_swift_find_stripped(struct rc_module *module, const char *symbol,
			      struct rc_function *functions, size_t most);
/* Finds the commonest entry points among `all` the functions, in a release that has no signatures.
 */
void rc_swift_locate_by_shape(struct rc_module *module, const struct rc_function *all, size_t count,
			      struct rc_function *functions);
/* Of an array with a function for each entry point; null if the symbol is none. */
struct rc_function *rc_swift_function_of(struct rc_function *functions, const char *symbol);

void rc_swift_type_source(const struct rc_program *program, const struct rc_memory *memory,
			  const struct rc_type_key *key, struct rc_type_source *source);
void rc_swift_list_types(const struct rc_module *module, const struct rc_memory *memory,
			 rc_declared_visitor *visit, void *context);
void rc_swift_list_definitions(const struct rc_module *module, const struct rc_memory *memory,
			       rc_definition_visitor *visit, void *context);
char *rc_swift_display_name(const char *symbol, enum rc_author *author);
unsigned rc_swift_classify(const char *symbol);
char *rc_swift_module_of(const char *symbol);
extern const char *const *const rc_swift_causes[];
