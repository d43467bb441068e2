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
