#include "stack/vdso_rules.h"

#include <elf.h>
#include <sys/auxv.h>

#include "base/alloc.h"
#include "target/stack_height.h"

/* Every process has the same vDSO as we do. Its addresses are offsets into it. */
static struct rc_code_rules *rules_of(const uint8_t *vdso)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)vdso;
	const Elf64_Shdr *sections = (const Elf64_Shdr *)(vdso + header->e_shoff);
	RC_AUTO_FREE uint64_t *entries = NULL;
	size_t count = 0;
	size_t size = 0;

	for (const Elf64_Shdr *at = sections; at < sections + header->e_shnum; at++) {
		const Elf64_Sym *symbols = (const Elf64_Sym *)(vdso + at->sh_offset);

		if (at->sh_flags & SHF_EXECINSTR)
			size = at->sh_offset + at->sh_size;
		for (size_t i = 0; at->sh_type == SHT_DYNSYM && i < at->sh_size / sizeof(*symbols);
		     i++)
			if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC)
				RC_PUSH(entries, count, symbols[i].st_value);
	}
	return rc_rules_from_entries(vdso, size, entries, count);
}

void rc_rule_table_add_vdso(struct rc_rule_table table, uint32_t space, uint64_t address)
{
	const uint8_t *ours = (const uint8_t *)getauxval(AT_SYSINFO_EHDR);

	if (!ours || !address)
		return;

	RC_AUTO_FREE struct rc_code_rules *rules = rules_of(ours);

	/* With the opaque one at the end, so that no rule holds beyond the code. */
	for (uint64_t at = 0; at <= rules->items[rules->count - 1].offset;
	     at += RC_INSTRUCTION_ALIGNMENT) {
		struct rc_rule rule = rc_code_rule_at(rules, at, &(uint64_t){ 0 });
		uint64_t key = RC_RULE_KEY(space, address + at);

		rc_rule_table_put(table, key + 1, rule);
		if (!(rule.flags & (RC_RULE_LINKED | RC_RULE_OPAQUE)))
			rc_rule_table_put(table, key + RC_INSTRUCTION_ALIGNMENT, rule);
	}
}
