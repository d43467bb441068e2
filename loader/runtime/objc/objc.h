/* Objective-C: GNUstep Base on GCC's runtime, and libobjc2. Their classes start alike. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/text.h"

#define OBJC_LIBRARY "libobjc.so"
/* Before each object, Base keeps its count less one, of which 32 bits are in use. */
#define GNUSTEP_COUNT (-8)
#define GNUSTEP_PREFIX 16

extern const struct rc_runtime_ops rc_gnustep_ops;
extern const struct rc_runtime_ops rc_libobjc2_ops;
extern const struct rc_heap_ops rc_gnustep_heap_ops;
extern const char *const rc_objc_libraries[];

/* False unless a class is there. A metaclass is none. */
bool rc_objc_class_name(const struct rc_memory *memory, uint64_t class,
			char name[static RC_LONGEST_NAME]);

/* "libgnustep-base.so.1.28" is "gnustep-base". Takes null. */
char *rc_objc_module_name(const struct rc_module *module);

void rc_objc_find_anchors(const struct rc_module *module, struct rc_anchors *anchors);
enum rc_naming rc_objc_name_type(const struct rc_memory *memory, const struct rc_type_key *key,
				 struct rc_naming_state *state, struct rc_type_name *name);
uint64_t rc_objc_superclass(const struct rc_program *program, const struct rc_memory *memory,
			    const struct rc_type_key *key);
void rc_objc_type_source(const struct rc_program *program, const struct rc_memory *memory,
			 const struct rc_type_key *key, struct rc_type_source *source);

char *rc_objc_display_name(const char *symbol, enum rc_author *author);
unsigned rc_objc_classify(const char *symbol);

/* These read the tables that GCC puts into a file for its runtime. */
void rc_objc_list_types(const struct rc_module *module, const struct rc_memory *memory,
			rc_declared_visitor *visit, void *context);
void rc_objc_list_definitions(const struct rc_module *module, const struct rc_memory *memory,
			      rc_definition_visitor *visit, void *context);
void rc_objc_recover_symbols(struct rc_binary *binary);
