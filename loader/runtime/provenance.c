#include "runtime/provenance.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "target/lines.h"
#include "unwind.h"

/* libstdc++'s takes stack in proportion. */
#define LONGEST_CXX_SYMBOL 1024
#define MOST_FUNCTIONS_TRIED 64

char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

struct rc_binary *rc_program_binary(const struct rc_program *program,
				    const struct rc_module *module)
{
	struct rc_binary *binary = rc_binary_of(program->binaries, program->pid, module);

	if (!binary || binary->completed)
		return binary;
	binary->completed = true;
	for (size_t i = 0; i < rc_runtime_table_count; i++)
		if (rc_runtimes[i]->recover_symbols)
			rc_runtimes[i]->recover_symbols(binary);
	return binary;
}

struct rc_function rc_function_named(struct rc_binary *binary, const char *name)
{
	const struct rc_symbol *symbol;

	if (!binary || !rc_binary_symbols_named(binary, name, &symbol) ||
	    strcmp(symbol->name, name) != 0)
		return (struct rc_function){ 0 };
	return (struct rc_function){ symbol->address, symbol->size };
}

const struct rc_module *rc_program_module(const struct rc_program *program, uint64_t address)
{
	/* The latest first, as it may have taken the place of one that was unloaded. */
	for (size_t i = program->module_count; i--;) {
		const struct rc_module *module = program->modules[i];

		for (size_t j = 0; j < module->segment_count; j++)
			if (module->segments[j].p_type == PT_LOAD &&
			    address - module->bias - module->segments[j].p_vaddr <
				    module->segments[j].p_memsz)
				return module;
	}
	return NULL;
}

struct rc_file_address rc_program_locate(const struct rc_program *program, uint64_t address)
{
	const struct rc_module *module = rc_program_module(program, address);

	if (!module)
		return (struct rc_file_address){ 0 };
	return (struct rc_file_address){ rc_program_binary(program, module),
					 address - module->bias };
}

char *rc_display_name(const char *symbol, enum rc_author *author)
{
	enum rc_author found = RC_ANYONE;
	char *name = NULL;

	for (size_t i = 0; !name && i < rc_runtime_count; i++)
		name = rc_runtimes[i]->demangle ? rc_runtimes[i]->demangle(symbol, &found) : NULL;
	if (!name && !strncmp(symbol, "_Z", 2) && strlen(symbol) <= LONGEST_CXX_SYMBOL)
		name = __cxa_demangle(symbol, NULL, NULL, NULL);
	if (author)
		*author = found;
	/* Without its version, as in memcpy@@GLIBC_2.14. */
	return name
		       ?: rc_format("%.*s",
				    (int)((strstr(symbol, "@@") ?: strchr(symbol, 0)) - symbol),
				    symbol);
}

char *rc_module_of_symbol(const char *symbol)
{
	char *module = NULL;

	for (size_t i = 0; !module && i < rc_runtime_count; i++)
		module = rc_runtimes[i]->module_of ? rc_runtimes[i]->module_of(symbol) : NULL;
	return module;
}

const struct rc_symbol *rc_program_symbol(const struct rc_program *program, uint64_t address)
{
	struct rc_file_address at = rc_program_locate(program, address);

	return at.binary ? rc_binary_symbol_at(at.binary, at.address) : NULL;
}

char *rc_name_at(const struct rc_program *program, const struct rc_module *module, uint64_t address)
{
	const struct rc_symbol *symbol = rc_program_symbol(program, address);

	return symbol ? rc_display_name(symbol->name, NULL)
		      : rc_format("%s+%#" PRIx64, basename(module->path), address - module->bias);
}

static bool is_listed(const struct rc_runtime_ops *ops, const char *symbol)
{
	for (size_t i = 0; i < ops->entry_count; i++)
		if (*symbol == *ops->entries[i].symbol && !strcmp(symbol, ops->entries[i].symbol))
			return true;
	for (size_t i = 0; i < ops->related_count; i++)
		if (*symbol == *ops->related[i].symbol && !strcmp(symbol, ops->related[i].symbol))
			return ops->related[i].activity != RC_ELSEWHERE;
	return false;
}

unsigned rc_classify(const char *symbol)
{
	unsigned flags = 0;

	for (size_t i = 0; !flags && i < rc_runtime_table_count; i++) {
		const struct rc_runtime_ops *ops = rc_runtimes[i];

		flags = is_listed(ops, symbol) ? RC_RULE_FORWARDS
			: ops->classify	       ? ops->classify(symbol)
					       : 0;
	}
	return flags;
}

/* It is asked of every symbol of every library, and most differ in their first letter. */
bool rc_matches_any(const char *text, const char *const *globs)
{
	for (; *globs; globs++)
		if ((**globs == '*' || **globs == '?' || **globs == *text) &&
		    !fnmatch(*globs, text, 0))
			return true;
	return false;
}

bool rc_is_system_library(const char *path)
{
	static const char *const directories[] = { "/usr/lib*/*.so*", "/lib*/*.so*", "*/ld-*.so*",
						   "*/libc.so*", NULL };

	for (size_t i = 0; i < rc_runtime_count; i++)
		if (rc_matches_any(path, rc_runtimes[i]->libraries))
			return true;
	return rc_matches_any(path, directories);
}

void rc_type_source_take_first(struct rc_type_source *source, struct rc_binary *binary,
			       const char *prefix)
{
	const struct rc_symbol *symbols;
	size_t count = rc_binary_symbols_named(binary, prefix, &symbols);

	for (size_t i = 0; i < count && i < MOST_FUNCTIONS_TRIED; i++) {
		struct rc_source_frame frame;

		if (!symbols[i].is_function ||
		    !rc_lines_declaration(binary->lines, symbols[i].address, &frame) ||
		    !frame.line || (source->line && frame.line >= source->line))
			continue;
		free(source->file);
		source->file = rc_source_path(&frame);
		source->line = frame.line;
	}
}

void rc_type_source_destroy(struct rc_type_source *source)
{
	free(source->mangled);
	free(source->label);
	free(source->function);
	free(source->file);
}
