/* Separate debug files. One is taken only if it has the build id that is wanted. */
#pragma once

#include "target/module.h"

struct rc_debug_search {
	pid_t pid;	       /* whose root is searched before ours; or 0 */
	const char *directory; /* may be null */
};

/* In hexadecimal; empty if it has none. */
char *rc_module_build_id(const struct rc_module *module);
char *rc_build_id_text(const void *bytes, ssize_t size);

/* Null if the module has its debug information itself, or none is found. */
struct rc_module *rc_find_debug_file(const struct rc_debug_search *search,
				     const struct rc_module *module);
/* `path` is a place to try beside those that follow from the build id. */
struct rc_module *rc_find_by_build_id(const struct rc_debug_search *search, const char *build_id,
				      const char *path);
