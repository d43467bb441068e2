/* Where code and types came from: names that people can read, and source lines. */
#pragma once

#include "runtime/ops.h"

/* The files of one address space. */
struct rc_program {
	pid_t pid; /* 0 if there is no process */
	struct rc_module *const *modules;
	size_t module_count;
	struct rc_binaries *binaries;
	const struct rc_anchors *anchors; /* while a runtime is asked about a type: its own */
};

/* An address, as the file that holds it knows it. */
struct rc_file_address {
	struct rc_binary *binary; /* null if no file does */
	uint64_t address;
};

/* As rc_binary_of, with the names that the runtimes can recover for its functions. */
struct rc_binary *rc_program_binary(const struct rc_program *program,
				    const struct rc_module *module);
/* By its symbol or its recovered name. The binary may be null. */
struct rc_function rc_function_named(struct rc_binary *binary, const char *name);
/* The module that has the address in a segment, or null. */
const struct rc_module *rc_program_module(const struct rc_program *program, uint64_t address);
struct rc_file_address rc_program_locate(const struct rc_program *program, uint64_t address);
/* The function or variable around an address of the process, or null. */
const struct rc_symbol *rc_program_symbol(const struct rc_program *program, uint64_t address);

/* See stack/own_code.h. */
enum rc_code_owner {
	RC_SYSTEM_CODE, /* the system's or the toolchain's */
	RC_OTHER_CODE,	/* a dependency's, or unknown */
	RC_OWN_CODE,
};

/* Demangled, or raw if no runtime knows how. `author` may be null. */
char *rc_display_name(const char *symbol, enum rc_author *author);
/* The source module that a symbol names, or null. */
char *rc_module_of_symbol(const char *symbol);
/* That of what is at an address of the process, in that module; without a symbol, `file+0x10`. */
char *rc_name_at(const struct rc_program *program, const struct rc_module *module,
		 uint64_t address);
/* RC_RULE_FORWARDS, _GLUE, _ASYNC and _RESUMES, by a function's symbol. */
unsigned rc_classify(const char *symbol);
bool rc_matches_any(const char *text, const char *const *globs); /* up to a null */
/* Whether the file is the system's or a toolchain's. */
bool rc_is_system_library(const char *path);

/* Null where unknown. */
struct rc_type_source {
	const char *kind;
	char *mangled;
	char *label;
	char *function; /* that makes a closure context */
	const char *binary;
	char *file;
	uint32_t line;
};

/* Of the functions whose symbols start so: takes the first line, unless it has an earlier one. */
void rc_type_source_take_first(struct rc_type_source *source, struct rc_binary *binary,
			       const char *prefix);
void rc_type_source_destroy(struct rc_type_source *source);
