/* The ways in which a type's name is shortened for people, and the globs that match it. */
#pragma once

#include <stdbool.h>

#define RC_NO_MODULE "<no module>"

/* Removes "Swift." in place: "Swift.Array<App.Node>" becomes "Array<App.Node>". */
void rc_drop_standard_module(char *name);

/* The name without its module, if it starts with one. */
const char *rc_type_name_local(const char *name);
/* Copies the name without its generic arguments. */
char *rc_type_name_plain(const char *name);

/* A glob may leave out the modules, and the generic arguments. */
bool rc_type_name_matches(const char *name, const char *glob);
/* Such arguments, as in `Cache<*>`, stand for any, or for none. */
bool rc_has_only_star_arguments(const char *glob);
/* For a glob with generic arguments: each name in it may have its module, or leave it out. */
bool rc_generic_name_matches(const char *name, const char *glob);
