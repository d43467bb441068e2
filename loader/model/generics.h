/* The generic arguments in the names of types, and in globs for them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* The names that a program has. Any that is inside one of them counts too. */
struct rc_known_names {
	const char **names;
	size_t count;
	const char **classes; /* those that it declares; a generic one may end in "<>" */
	size_t class_count;
	/* Otherwise only its classes, without their parameters, as in recordings of format 1.0. */
	bool has_definitions;
};

/* Fails if no type of the program could match the glob's generic arguments. */
RC_MUST_CHECK struct rc_error *rc_check_generic_arguments(const char *glob,
							  const struct rc_known_names *known);

/*
 * Copies `text` with the arguments of `name` in place of the parameters of its `definition`. Given
 * `A<Int>`, `A<$0>` and `B<Array<$0>>`, that is `B<Array<Int>>`.
 */
char *rc_bind_parameters(const char *name, const char *definition, const char *text);
