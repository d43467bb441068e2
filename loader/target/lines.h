/* Source lines and inlined frames, from DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "target/debug_files.h"
#include "target/symbols.h"

/* Beyond this many, the innermost inlined frames are left out. */
#define RC_MAX_INLINED 64

/* Its texts last as long as the lines do. */
struct rc_source_frame {
	const char *function;  /* mangled; may be null */
	const char *directory; /* that a relative file is in; may be null */
	const char *file;      /* null if there is no line */
	const char *module;    /* may be null; known only for the outermost frame */
	uint32_t line;
	uint64_t scope; /* tells one inlined copy of a function from another */
};

struct rc_source {
	struct rc_source_frame frames[RC_MAX_INLINED]; /* the outermost first */
	size_t count;				       /* at least 1 */
	bool approximate;
};

/* Reads nothing yet. The module must outlive the result. */
struct rc_lines *rc_lines_new(const struct rc_module *module, const struct rc_debug_search *search);
void rc_lines_free(struct rc_lines *lines);

/* False if none of the frames has a line. */
bool rc_lines_at(struct rc_lines *lines, uint64_t address, struct rc_source *source);
/* The same; but then it takes the nearest line before the address in the function, or after it, or
 * the function's own. */
bool rc_lines_near(struct rc_lines *lines, uint64_t address, struct rc_function function,
		   struct rc_source *source);
/* Where the function at the address is declared. */
bool rc_lines_declaration(struct rc_lines *lines, uint64_t address, struct rc_source_frame *frame);

/* The compilation unit that has code at the address, or null. */
Dwarf_Die *rc_lines_unit(struct rc_lines *lines, uint64_t address);

/* Its file's whole path; empty if it has none. */
char *rc_source_path(const struct rc_source_frame *frame);
