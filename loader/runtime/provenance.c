#include "runtime/provenance.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/runtime.h"
#include "unwind.h"

/* libstdc++'s takes stack in proportion. */
#define LONGEST_CXX_SYMBOL 1024

char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

struct rc_file_address rc_program_locate(const struct rc_program *program, uint64_t address)
{
	/* The latest first, as it may have taken the place of one that was unloaded. */
	for (size_t i = program->module_count; i--;) {
		const struct rc_module *module = program->modules[i];

		for (size_t j = 0; j < module->segment_count; j++)
			if (module->segments[j].p_type == PT_LOAD &&
			    address - module->bias - module->segments[j].p_vaddr <
				    module->segments[j].p_memsz)
				return (struct rc_file_address){ rc_binary_of(program->binaries,
									      program->pid, module),
								 address - module->bias };
	}
	return (struct rc_file_address){ 0 };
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

char *rc_name_at(const struct rc_program *program, uint64_t address)
{
	struct rc_file_address at = rc_program_locate(program, address);
	const struct rc_symbol *symbol =
		at.binary ? rc_binary_symbol_at(at.binary, at.address) : NULL;

	return symbol ? rc_display_name(symbol->name, NULL) : NULL;
}

static bool is_listed(const struct rc_runtime_ops *ops, const char *symbol)
{
	for (size_t i = 0; i < ops->entry_count; i++)
		if (*symbol == *ops->entries[i].symbol && !strcmp(symbol, ops->entries[i].symbol))
			return true;
	for (size_t i = 0; i < ops->related_count; i++)
		if (*symbol == *ops->related[i].symbol && !strcmp(symbol, ops->related[i].symbol))
			return true;
	return false;
}

unsigned rc_classify(const char *symbol)
{
	unsigned flags = 0;

	for (size_t i = 0; !flags && i < rc_runtime_count; i++) {
		const struct rc_runtime_ops *ops = rc_runtimes[i];

		flags = is_listed(ops, symbol) ? RC_RULE_FORWARDS
			: ops->classify	       ? ops->classify(symbol)
					       : 0;
	}
	return flags;
}

bool rc_is_system_library(const char *path)
{
	static const char *const directories[] = { "/usr/lib*/*.so*", "/lib*/*.so*", "*/ld-*.so*",
						   "*/libc.so*" };

	for (size_t i = 0; i < RC_LENGTH(directories); i++)
		if (!fnmatch(directories[i], path, 0))
			return true;
	for (size_t i = 0; i < rc_runtime_count; i++)
		for (const char *const *glob = rc_runtimes[i]->libraries; *glob; glob++)
			if (!fnmatch(*glob, path, 0))
				return true;
	return false;
}

void rc_type_source_destroy(struct rc_type_source *source)
{
	free(source->mangled);
	free(source->label);
	free(source->function);
	free(source->file);
}
