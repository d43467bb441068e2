/*
 * What a file says about its own code: symbols, lines and calls, each read on first use. Processes
 * that map the same file share one. Addresses are the file's own.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/pool.h"
#include "target/symbols.h"

struct rc_symbol {
	uint64_t address;
	uint64_t size;
	const char *name;
	bool is_function;
};

struct rc_binary {
	struct rc_module *file;
	struct rc_module *debug; /* the separate debug file, or null */
	struct timespec modified;
	unsigned age;		   /* processes that have ended since it was last asked for */
	struct rc_symbol *symbols; /* by address */
	size_t symbol_count;
	bool names_all; /* it has symbols for local functions; set once they are read */
	struct rc_symbol *by_name;
	struct rc_function *functions;
	size_t function_count;
	struct rc_lines *lines;
	Dwarf_CFI *frames;
	struct rc_code_rules *code_rules; /* of the function that was asked about last */
	struct rc_reference *references;
	size_t reference_count;
	struct rc_call_rule *rules;
	size_t rule_count;
	struct rc_call_rule *instruction_rules;
	size_t instruction_rule_count;
	uint8_t *causes;      /* of CPU time, for each of `functions` */
	bool completed;	      /* see rc_program_binary */
	struct rc_pool names; /* of the symbols that were added */
};

/* Starts as zeros. */
struct rc_binaries {
	const char *debug_directory; /* may be null */
	struct rc_binary **items;
	size_t count;
};

/* Debug files are also looked for in the root of process `pid`, if that is not 0. May be null. */
struct rc_binary *rc_binary_of(struct rc_binaries *binaries, pid_t pid,
			       const struct rc_module *module);
/* A process has ended: closes what is no longer asked for, such as a service's earlier builds. */
void rc_binaries_age(struct rc_binaries *binaries);
void rc_binaries_destroy(struct rc_binaries *binaries);

/* Functions and variables, in address order. Of those at one address, only one is kept. */
size_t rc_binary_symbols(struct rc_binary *binary, const struct rc_symbol **symbols);
/* Adds functions whose names the file has elsewhere than in a symbol table. Copies the names. */
void rc_binary_add_symbols(struct rc_binary *binary, const struct rc_symbol *symbols, size_t count);
/* Gives `name` to each function that has none and `matches`, as in a stripped library. */
void rc_binary_name_functions(struct rc_binary *binary, const char *name,
			      bool (*matches)(struct rc_binary *binary,
					      struct rc_function function));
/* Null unless the address is within one. */
const struct rc_symbol *rc_binary_symbol_at(struct rc_binary *binary, uint64_t address);
/* Those whose names start so, in the order of their names. */
size_t rc_binary_symbols_named(struct rc_binary *binary, const char *prefix,
			       const struct rc_symbol **symbols);

/* As rc_module_list_functions. */
size_t rc_binary_functions(struct rc_binary *binary, const struct rc_function **functions);
/* By its symbol, or else by the unwind table. */
struct rc_function rc_binary_function_at(struct rc_binary *binary, uint64_t address);
