/* Finding functions in a module: by name, or in a stripped one by its unwind table. */
#pragma once

#include "target/module.h"

struct rc_function {
	uint64_t address; /* 0 if it was not found */
	uint64_t size;
};

/* Fills functions[i] for each of names[i] that the module defines. */
void rc_module_find_functions(const struct rc_module *module, const char *const *names,
			      size_t count, struct rc_function *functions);

/* Every function in address order. Its size runs to the next one, padding included. */
size_t rc_module_list_functions(const struct rc_module *module, struct rc_function **functions);
/* One of that list, with its own size if the unwind table tells it. */
struct rc_function rc_module_without_padding(const struct rc_module *module,
					     const struct rc_function *functions, size_t index);

/* By the hash table of the dynamic symbols, so it is cheap enough to ask of every file. */
struct rc_function rc_module_exported_function(const struct rc_module *module, const char *name);
/* The address of any symbol that the module exports, or 0. It reads the whole table. */
uint64_t rc_module_export(const struct rc_module *module, const char *name);
bool rc_module_imports(const struct rc_module *module, const char *name);

/* No place for a probe or a jump is looked for in a larger function. */
#define RC_LARGEST_PROBED 65536
/* Larger functions read as empty. */
#define RC_LARGEST_CODE 16384

struct rc_code {
	uint8_t bytes[RC_LARGEST_CODE];
	size_t size;
	uint64_t address;
};

void rc_module_code(const struct rc_module *module, struct rc_function function,
		    struct rc_code *code);
