#include "target/relocations.h"

#include <string.h>

#include "base/alloc.h"
#include "base/order.h"

struct rc_relocations {
	GElf_Rela *entries; /* by address */
	size_t count;
};

static void add_section(struct rc_relocations *table, const struct rc_module *module,
			const char *name)
{
	off_t file_size = lseek(module->fd, 0, SEEK_END);
	GElf_Shdr header;

	if (!rc_module_section(module, name, &header) || file_size <= 0 ||
	    header.sh_size >= (uint64_t)file_size)
		return;
	table->entries = rc_allocated(
		realloc(table->entries, (table->count + 1) * sizeof(GElf_Rela) + header.sh_size));
	table->count += rc_module_read(module, header.sh_addr, table->entries + table->count,
				       header.sh_size) /
			sizeof(GElf_Rela);
}

static struct rc_relocations *load(const struct rc_module *module)
{
	struct rc_relocations *table = rc_calloc(1, sizeof(*table));

	add_section(table, module, ".rela.dyn");
	add_section(table, module, ".rela.plt");
	if (table->count)
		qsort(table->entries, table->count, sizeof(GElf_Rela), rc_compare_addresses);
	return table;
}

void rc_relocations_free(struct rc_relocations *relocations)
{
	if (relocations)
		free(relocations->entries);
	free(relocations);
}

bool rc_module_relocated_word(struct rc_module *module, uint64_t address, struct rc_relocated *word)
{
	if (!module->relocations)
		module->relocations = load(module);

	const struct rc_relocations *table = module->relocations;
	const GElf_Rela *entry = NULL;

	if (table->count)
		entry = bsearch(&address, table->entries, table->count, sizeof(GElf_Rela),
				rc_compare_addresses);
	*word = (struct rc_relocated){ 0 };
	if (!entry)
		return rc_module_read(module, address, &word->value, 8) == 8;
	word->value = entry->r_addend;
	word->relative = !GELF_R_SYM(entry->r_info);
	if (word->relative)
		return true;

	size_t strings;
	GElf_Sym symbol;

	if (gelf_getsym(rc_module_symbols(module, SHT_DYNSYM, &strings), GELF_R_SYM(entry->r_info),
			&symbol))
		word->symbol = elf_strptr(module->elf, strings, symbol.st_name);
	return word->symbol;
}
