#include "target/binary.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/order.h"
#include "target/debug_files.h"
#include "target/lines.h"

#define OLDEST 16

struct rc_binary *rc_binary_of(struct rc_binaries *binaries, pid_t pid,
			       const struct rc_module *module)
{
	struct stat status;

	if (!module || fstat(module->fd, &status))
		return NULL;
	/* A file that is copied over between two runs of it keeps its inode. */
	for (size_t i = 0; i < binaries->count; i++) {
		struct rc_binary *known = binaries->items[i];

		if (known->file->device == module->device && known->file->inode == module->inode &&
		    !memcmp(&known->modified, &status.st_mtim, sizeof(status.st_mtim))) {
			known->age = 0;
			return known;
		}
	}

	struct rc_module *file =
		rc_module_open(fcntl(module->fd, F_DUPFD_CLOEXEC, 0), module->path);
	struct rc_debug_search search = { pid, binaries->debug_directory };

	if (!file)
		return NULL;

	struct rc_binary *binary = rc_calloc(1, sizeof(*binary));

	binary->file = file;
	binary->modified = status.st_mtim;
	binary->debug = rc_find_debug_file(&search, file);
	binary->lines = rc_lines_new(binary->debug ?: file, &search);
	RC_PUSH(binaries->items, binaries->count, binary);
	return binary;
}

static void close_binary(struct rc_binary *binary)
{
	rc_lines_free(binary->lines);
	dwarf_cfi_end(binary->frames);
	if (binary->debug)
		rc_module_close(binary->debug);
	rc_module_close(binary->file);
	free(binary->symbols);
	free(binary->by_name);
	free(binary->functions);
	free(binary->references);
	free(binary->code_rules);
	free(binary->rules);
	free(binary->instruction_rules);
	free(binary->causes);
	rc_pool_destroy(&binary->names);
	free(binary);
}

void rc_binaries_age(struct rc_binaries *binaries)
{
	size_t kept = 0;

	for (size_t i = 0; i < binaries->count; i++) {
		struct rc_binary *binary = binaries->items[i];
		struct stat status;
		bool deleted = !fstat(binary->file->fd, &status) && !status.st_nlink;

		if (++binary->age > (deleted ? 1 : OLDEST))
			close_binary(binary);
		else
			binaries->items[kept++] = binary;
	}
	binaries->count = kept;
}

void rc_binaries_destroy(struct rc_binaries *binaries)
{
	for (size_t i = 0; i < binaries->count; i++)
		close_binary(binaries->items[i]);
	free(binaries->items);
	*binaries = (struct rc_binaries){ 0 };
}

static bool add_symbols(struct rc_binary *binary, const struct rc_module *module, uint32_t table)
{
	size_t strings = 0;
	Elf_Data *data = module ? rc_module_symbols(module, table, &strings) : NULL;
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);
		const char *name = elf_strptr(module->elf, strings, symbol.st_name);

		binary->names_all |= type == STT_FUNC && symbol.st_size &&
				     GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
		if (name && *name && symbol.st_size && symbol.st_shndx != SHN_UNDEF &&
		    (type == STT_FUNC || type == STT_OBJECT))
			RC_PUSH(binary->symbols, binary->symbol_count,
				(struct rc_symbol){ symbol.st_value, symbol.st_size, name,
						    type == STT_FUNC });
	}
	return binary->symbol_count;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct rc_symbol *)left)->name,
		      ((const struct rc_symbol *)right)->name);
}

/* Of aliases, "malloc" is better known than "__libc_malloc". */
static int compare_symbols(const void *left, const void *right)
{
	return rc_compare_addresses(left, right)
		       ?: (int)strspn(((const struct rc_symbol *)left)->name, "_") -
				  (int)strspn(((const struct rc_symbol *)right)->name, "_")
			  ?: compare_names(left, right);
}

static void sort_symbols(struct rc_binary *binary)
{
	size_t kept = 0;

	qsort(binary->symbols, binary->symbol_count, sizeof(*binary->symbols), compare_symbols);
	for (size_t i = 0; i < binary->symbol_count; i++)
		if (!kept || binary->symbols[kept - 1].address != binary->symbols[i].address)
			binary->symbols[kept++] = binary->symbols[i];
	binary->symbol_count = kept;
}

size_t rc_binary_symbols(struct rc_binary *binary, const struct rc_symbol **symbols)
{
	if (!binary->symbols) {
		if (!add_symbols(binary, binary->debug, SHT_SYMTAB) &&
		    !add_symbols(binary, binary->file, SHT_SYMTAB))
			add_symbols(binary, binary->file, SHT_DYNSYM);
		binary->symbols = binary->symbols ?: rc_calloc(1, sizeof(*binary->symbols));
		sort_symbols(binary);
	}
	*symbols = binary->symbols;
	return binary->symbol_count;
}

void rc_binary_add_symbols(struct rc_binary *binary, const struct rc_symbol *symbols, size_t count)
{
	const struct rc_symbol *known;
	size_t total = rc_binary_symbols(binary, &known) + count;

	binary->symbols = rc_allocated(reallocarray(binary->symbols, total + 1, sizeof(*symbols)));
	for (size_t i = 0; i < count; i++) {
		binary->symbols[binary->symbol_count] = symbols[i];
		binary->symbols[binary->symbol_count++].name =
			rc_pool_add(&binary->names, symbols[i].name);
	}
	sort_symbols(binary);
	free(binary->by_name);
	binary->by_name = NULL;
}

const struct rc_symbol *rc_binary_symbol_at(struct rc_binary *binary, uint64_t address)
{
	const struct rc_symbol *symbols;
	size_t count = rc_binary_symbols(binary, &symbols);
	const struct rc_symbol *symbol = rc_last_up_to(address, symbols, count, sizeof(*symbols));

	return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}

size_t rc_binary_symbols_named(struct rc_binary *binary, const char *prefix,
			       const struct rc_symbol **symbols)
{
	size_t count = rc_binary_symbols(binary, symbols);
	size_t first = 0;
	size_t end;

	if (!binary->by_name) {
		binary->by_name = memcpy(rc_calloc(count, sizeof(**symbols)), *symbols,
					 count * sizeof(**symbols));
		qsort(binary->by_name, count, sizeof(**symbols), compare_names);
	}
	for (end = count; first < end;) {
		size_t middle = (first + end) / 2;

		if (strcmp(binary->by_name[middle].name, prefix) < 0)
			first = middle + 1;
		else
			end = middle;
	}
	while (end < count && !strncmp(binary->by_name[end].name, prefix, strlen(prefix)))
		end++;
	*symbols = binary->by_name + first;
	return end - first;
}

size_t rc_binary_functions(struct rc_binary *binary, const struct rc_function **functions)
{
	if (!binary->functions)
		binary->function_count = rc_module_list_functions(binary->file, &binary->functions);
	*functions = binary->functions;
	return binary->function_count;
}

struct rc_function rc_binary_function_at(struct rc_binary *binary, uint64_t address)
{
	const struct rc_symbol *symbol = rc_binary_symbol_at(binary, address);
	const struct rc_function *functions;

	if (symbol)
		return (struct rc_function){ symbol->address, symbol->size };

	size_t count = rc_binary_functions(binary, &functions);
	const struct rc_function *function =
		rc_last_up_to(address, functions, count, sizeof(*function));

	return function ? *function : (struct rc_function){ 0 };
}

void rc_binary_name_functions(struct rc_binary *binary, const char *name,
			      bool (*matches)(struct rc_binary *binary,
					      struct rc_function function))
{
	RC_AUTO_FREE struct rc_symbol *found = NULL;
	const struct rc_function *functions;
	size_t count = 0;

	for (size_t i = 0, all = rc_binary_functions(binary, &functions); i < all; i++)
		if (!rc_binary_symbol_at(binary, functions[i].address) &&
		    matches(binary, functions[i]))
			RC_PUSH(found, count,
				(struct rc_symbol){ functions[i].address, functions[i].size, name,
						    true });
	rc_binary_add_symbols(binary, found, count);
}
