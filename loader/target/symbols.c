#include "target/symbols.h"

#include <bcc/bcc_elf.h>
#include <bcc/bcc_syms.h>
#include <string.h>

#include "base/alloc.h"

struct search {
	const char *const *names;
	struct rc_function *functions;
	size_t count;
	size_t missing;
};

static int match_symbol(const char *name, uint64_t address, uint64_t size, void *context)
{
	struct search *search = context;

	for (size_t i = 0; i < search->count; i++) {
		if (!search->functions[i].address && *name == *search->names[i] &&
		    !strcmp(name, search->names[i])) {
			search->functions[i] = (struct rc_function){ address, size };
			search->missing--;
		}
	}
	return search->missing ? 0 : -1;
}

/* bcc divides by a table's entry size without looking at it. */
static bool has_sane_tables(const struct rc_module *module, uint32_t type)
{
	GElf_Shdr header;

	for (Elf_Scn *table = NULL; (table = rc_module_next_section(module, table, type, &header));)
		if (header.sh_entsize != sizeof(Elf64_Sym))
			return false;
	return true;
}

void rc_module_find_functions(const struct rc_module *module, const char *const *names,
			      size_t count, struct rc_function *functions)
{
	struct search search = { names, functions, count, count };
	struct bcc_symbol_option options = { .use_symbol_type = 1U << STT_FUNC };

	memset(functions, 0, count * sizeof(*functions));
	if (has_sane_tables(module, SHT_SYMTAB) && has_sane_tables(module, SHT_DYNSYM))
		bcc_elf_foreach_sym(module->fd_path, match_symbol, &options, &search);
}

/* The form of .eh_frame_hdr that every linker writes: 32-bit offsets from its own start. */
struct unwind_index {
	uint8_t version;
	uint8_t frame_encoding;
	uint8_t count_encoding;
	uint8_t table_encoding;
	int32_t frame;
	uint32_t count;
};

struct unwind_entry {
	int32_t function;
	int32_t description;
};

#define ENCODING_UDATA4 0x03
#define ENCODING_DATAREL_SDATA4 0x3b
#define MAX_FUNCTIONS (1U << 24)

/* How an FDE starts if its addresses are 32-bit offsets, as they are unless the code is huge. */
struct unwind_description {
	uint32_t length;
	uint32_t common;
	int32_t function;
	uint32_t size;
};

size_t rc_module_list_functions(const struct rc_module *module, struct rc_function **functions)
{
	const GElf_Phdr *segment = rc_module_find_segment(module, PT_GNU_EH_FRAME);
	struct unwind_index index;

	*functions = NULL;
	if (!segment ||
	    rc_module_read(module, segment->p_vaddr, &index, sizeof(index)) != sizeof(index) ||
	    index.version != 1 || index.count_encoding != ENCODING_UDATA4 ||
	    index.table_encoding != ENCODING_DATAREL_SDATA4 || index.count > MAX_FUNCTIONS)
		return 0;

	RC_AUTO_FREE struct unwind_entry *entries = rc_calloc(index.count, sizeof(*entries));
	size_t count = rc_module_read(module, segment->p_vaddr + sizeof(index), entries,
				      index.count * sizeof(*entries)) /
		       sizeof(*entries);

	*functions = rc_calloc(count, sizeof(**functions));
	for (size_t i = 0; i < count; i++) {
		(*functions)[i].address = segment->p_vaddr + entries[i].function;
		if (i)
			(*functions)[i - 1].size =
				(*functions)[i].address - (*functions)[i - 1].address;
	}
	return count;
}

struct rc_function rc_module_without_padding(const struct rc_module *module,
					     const struct rc_function *functions, size_t index)
{
	uint64_t table = rc_module_find_segment(module, PT_GNU_EH_FRAME)->p_vaddr;
	struct rc_function function = functions[index];
	struct unwind_entry entry = { 0 };
	struct unwind_description description = { 0 };

	rc_module_read(module, table + sizeof(struct unwind_index) + index * sizeof(entry), &entry,
		       sizeof(entry));

	uint64_t at = table + entry.description;

	rc_module_read(module, at, &description, sizeof(description));
	at += offsetof(struct unwind_description, function);
	if (at + description.function == function.address && description.size < function.size)
		function.size = description.size;
	return function;
}

void rc_module_code(const struct rc_module *module, struct rc_function function,
		    struct rc_code *code)
{
	code->address = function.address;
	code->size = function.size <= sizeof(code->bytes)
			     ? rc_module_read(module, function.address, code->bytes, function.size)
			     : 0;
}

#define LONGEST_CHAIN 4096
#define LONGEST_NAME 128

struct dynamic_symbols {
	const struct rc_module *module;
	GElf_Shdr table;
	GElf_Shdr strings;
	GElf_Shdr hashes;
	/* The header of .gnu.hash. */
	struct {
		uint32_t bucket_count;
		uint32_t first_symbol;
		uint32_t filter_words;
		uint32_t filter_shift;
	} hash;
};

static bool open_dynamic(const struct rc_module *module, struct dynamic_symbols *symbols)
{
	*symbols = (struct dynamic_symbols){ .module = module };
	if (rc_module_next_section(module, NULL, SHT_GNU_HASH, &symbols->hashes))
		rc_module_read(module, symbols->hashes.sh_addr, &symbols->hash,
			       sizeof(symbols->hash));
	return rc_module_next_section(module, NULL, SHT_DYNSYM, &symbols->table) &&
	       gelf_getshdr(elf_getscn(module->elf, symbols->table.sh_link), &symbols->strings);
}

static bool is_named(const struct dynamic_symbols *symbols, uint64_t index, const char *name,
		     Elf64_Sym *symbol)
{
	char found[LONGEST_NAME] = { 0 };

	return rc_module_read(symbols->module, symbols->table.sh_addr + index * sizeof(*symbol),
			      symbol, sizeof(*symbol)) == sizeof(*symbol) &&
	       rc_module_read(symbols->module, symbols->strings.sh_addr + symbol->st_name, found,
			      sizeof(found) - 1) &&
	       !strcmp(found, name);
}

static uint32_t hash_word(const struct dynamic_symbols *symbols, uint64_t index)
{
	uint32_t word = 0;

	rc_module_read(symbols->module,
		       symbols->hashes.sh_addr + sizeof(symbols->hash) +
			       8ULL * symbols->hash.filter_words + 4 * index,
		       &word, sizeof(word));
	return word;
}

static bool find_hashed(const struct dynamic_symbols *symbols, const char *name, Elf64_Sym *symbol)
{
	uint32_t hash = 5381;

	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (unsigned char)*letter;

	uint64_t first = hash_word(symbols, hash % symbols->hash.bucket_count);

	for (uint64_t index = first; first && index < first + LONGEST_CHAIN; index++) {
		uint32_t link = hash_word(symbols, index + symbols->hash.bucket_count -
							   symbols->hash.first_symbol);

		if ((link | 1) == (hash | 1) && is_named(symbols, index, name, symbol))
			return true;
		if (link & 1)
			break;
	}
	return false;
}

static bool find_listed(const struct rc_module *module, const char *name, bool defined,
			Elf64_Sym *symbol)
{
	size_t strings;
	Elf_Data *data = rc_module_symbols(module, SHT_DYNSYM, &strings);

	for (int i = 0; gelf_getsym(data, i, symbol); i++)
		if ((symbol->st_shndx != SHN_UNDEF) == defined &&
		    !strcmp(elf_strptr(module->elf, strings, symbol->st_name) ?: "", name))
			return true;
	return false;
}

struct rc_function rc_module_exported_function(const struct rc_module *module, const char *name)
{
	struct dynamic_symbols symbols;
	Elf64_Sym symbol;
	bool found = open_dynamic(module, &symbols) &&
		     (symbols.hash.bucket_count ? find_hashed(&symbols, name, &symbol)
						: find_listed(module, name, true, &symbol));

	return found && symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC
		       ? (struct rc_function){ symbol.st_value, symbol.st_size }
		       : (struct rc_function){ 0 };
}

uint64_t rc_module_export(const struct rc_module *module, const char *name)
{
	Elf64_Sym symbol;

	return find_listed(module, name, true, &symbol) ? symbol.st_value : 0;
}

bool rc_module_imports(const struct rc_module *module, const char *name)
{
	return find_listed(module, name, false, &(Elf64_Sym){ 0 });
}
