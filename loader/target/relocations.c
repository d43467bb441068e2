#include "target/relocations.h"

#include <string.h>

#include "base/alloc.h"
#include "base/order.h"

static void add_section(struct rc_module *module, const char *name)
{
	off_t file_size = lseek(module->fd, 0, SEEK_END);
	size_t count = module->relocation_count;
	GElf_Shdr header;

	if (!rc_module_section(module, name, &header) || file_size <= 0 ||
	    header.sh_size >= (uint64_t)file_size)
		return;
	module->relocations = rc_allocated(
		realloc(module->relocations, (count + 1) * sizeof(GElf_Rela) + header.sh_size));
	module->relocation_count += rc_module_read(module, header.sh_addr,
						   module->relocations + count, header.sh_size) /
				    sizeof(GElf_Rela);
}

static void load(struct rc_module *module)
{
	module->relocations = rc_calloc(1, sizeof(GElf_Rela));
	add_section(module, ".rela.dyn");
	add_section(module, ".rela.plt");
	qsort(module->relocations, module->relocation_count, sizeof(GElf_Rela),
	      rc_compare_addresses);
}

bool rc_module_relocated_word(struct rc_module *module, uint64_t address, struct rc_relocated *word)
{
	if (!module->relocations)
		load(module);

	const GElf_Rela *entry = bsearch(&address, module->relocations, module->relocation_count,
					 sizeof(GElf_Rela), rc_compare_addresses);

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
