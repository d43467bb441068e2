#pragma once

#include "runtime/runtime.h"

extern const struct rc_runtime_ops rc_swift_ops;

/* What the `type` of a key is. */
enum rc_swift_form {
	RC_SWIFT_OBJECT,    /* the object's own metadata */
	RC_SWIFT_BOX_OF,    /* the type in a box */
	RC_SWIFT_ERROR_OF,  /* the type in an error */
	RC_SWIFT_EMPTY_BOX, /* nothing */
};

/* The first entries of the table. */
enum {
	RC_SWIFT_RETAIN,
	RC_SWIFT_RELEASE,
};

enum rc_naming rc_swift_name_type(const struct rc_memory *memory, const struct rc_type_key *key,
				  struct rc_naming_state *state, struct rc_type_name *name);

/* Adds the entry points that can be found without symbols. */
void rc_swift_locate_stripped(struct rc_module *module, struct rc_function *functions);

void rc_swift_type_source(const struct rc_program *program, const struct rc_memory *memory,
			  const struct rc_type_key *key, struct rc_type_source *source);
void rc_swift_list_types(const struct rc_module *module, const struct rc_memory *memory,
			 rc_declared_visitor *visit, void *context);
char *rc_swift_display_name(const char *symbol, enum rc_author *author);
unsigned rc_swift_classify(const char *symbol);
