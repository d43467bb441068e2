#include "mnemonics.h"

#include <err.h>
#include <regex.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

#define OPERATION "(add|clr|eor|set|[su]max|[su]min)"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
static const struct syntax table[] = {
	{ "b", A64_BRANCH },
	{ "bc?\\...", A64_BRANCH_IF, "", READS_FLAGS },
	{ "cbn?z", A64_BRANCH_IF_ZERO, "f" },
	{ "tbn?z", A64_BRANCH_IF_BIT, "f" },
	{ "bl", A64_CALL, "", LINKS },
	{ "br", A64_BRANCH_REGISTER, "f" },
	{ "bra[ab]z?", A64_BRANCH_REGISTER, "fs", AUTHENTICATES },
	{ "blr", A64_CALL_REGISTER, "f", LINKS },
	{ "blra[ab]z?", A64_CALL_REGISTER, "fs", LINKS | AUTHENTICATES },
	{ "ret", A64_RETURN, "f", 0, "x30" },
	{ "reta[ab]", A64_RETURN, "fs", AUTHENTICATES, "x30, sp" },
	{ "adr", A64_ADR, "r" },
	{ "adrp", A64_ADRP, "r" },

	{ "ld(|u|t|a|la|ap|apu)rs?[bhw]?|ld[1-4]r?", A64_LOAD, "d" },
	{ "ldra[ab]", A64_LOAD, "d", AUTHENTICATES },
	{ "ldn?p|ldpsw", A64_LOAD, "de", PAIR },
	{ "st(|u|t|l|ll|lu)r[bh]?|st[1-4]", A64_STORE, "d" },
	{ "stn?p", A64_STORE, "de", PAIR },
	{ "lda?xr[bh]?", A64_LOAD_EXCLUSIVE, "d" },
	{ "lda?xp", A64_LOAD_EXCLUSIVE, "de", PAIR },
	{ "stl?xr[bh]?", A64_STORE_EXCLUSIVE, "rd" },
	{ "stl?xp", A64_STORE_EXCLUSIVE, "rde", PAIR },
	{ "(ld" OPERATION "|swp)a?l?[bh]?", A64_ATOMIC, "dr" },
	{ "st" OPERATION "l?[bh]?", A64_ATOMIC, "dR" },
	{ "casa?l?[bh]?", A64_COMPARE_SWAP, "md" },
	{ "caspa?l?", A64_COMPARE_SWAP, "myde", PAIR },
	{ "prfu?m", A64_PREFETCH },

	{ "mov", A64_MOVE, "rf" },
	{ "mov[zn]", A64_MOVE_IMMEDIATE, "r" },
	{ "movk", A64_MOVE_KEEP, "m" },
	{ "add", A64_ADD, "rfs" },
	{ "adds", A64_ADD, "rfs", SETS_FLAGS },
	{ "cmn", A64_ADD, "Rfs", SETS_FLAGS },
	{ "sub", A64_SUB, "rfs" },
	{ "subs", A64_SUB, "rfs", SETS_FLAGS },
	{ "cmp", A64_SUB, "Rfs", SETS_FLAGS },
	{ "neg", A64_SUB, "rFs" },
	{ "negs", A64_SUB, "rFs", SETS_FLAGS },
	{ "and", A64_AND, "rfs" },
	{ "ands", A64_AND, "rfs", SETS_FLAGS },
	{ "tst", A64_AND, "Rfs", SETS_FLAGS },
	{ "bic", A64_AND, "rfs", INVERTS },
	{ "bics", A64_AND, "rfs", INVERTS | SETS_FLAGS },
	{ "orr", A64_OR, "rfs" },
	{ "orn", A64_OR, "rfs", INVERTS },
	{ "mvn", A64_OR, "rFs", INVERTS },
	{ "eor", A64_XOR, "rfs" },
	{ "eon", A64_XOR, "rfs", INVERTS },
	{ "lsl|lsr|asr|[su]bf(x|iz)|[su]xt[bhw]", A64_BITFIELD, "rfs" },
	{ "bfi|bfxil", A64_BITFIELD, "mf" },
	{ "bfc", A64_BITFIELD, "mF" },
	{ "csel", A64_SELECT, "rfs", READS_FLAGS },
	{ "cs?(inc|inv|neg)|csetm?|adc|sbc|ngc", A64_COMPUTE, "rxx", READS_FLAGS },
	{ "adcs|sbcs|ngcs", A64_COMPUTE, "rxx", READS_FLAGS | SETS_FLAGS },
	{ "ccm[np]", A64_COMPUTE, "xx", READS_FLAGS | SETS_FLAGS },
	{ "[su]?m(ul|add|sub|neg)[lh]?|[su]div|ror|extr|rbit|rev(16|32)?|cl[sz]|crc32.*|pacga",
	  A64_COMPUTE, "rxxx" },

	{ "nop", A64_NOP },
	{ "bti", A64_BTI },
	{ "pac[id]z?[ab]", A64_SIGN, "mf" },
	{ "paci[ab]sp", A64_SIGN, "mf", 0, "x30, sp" },
	{ "paci[ab]z", A64_SIGN, "m", 0, "x30" },
	{ "paci[ab]1716", A64_SIGN, "mf", 0, "x17, x16" },
	{ "aut[id]z?[ab]", A64_AUTHENTICATE, "mf" },
	{ "auti[ab]sp", A64_AUTHENTICATE, "mf", 0, "x30, sp" },
	{ "auti[ab]z", A64_AUTHENTICATE, "m", 0, "x30" },
	{ "auti[ab]1716", A64_AUTHENTICATE, "mf", 0, "x17, x16" },
	{ "xpac(i|d|lri)", A64_STRIP, "m", 0, "x30" },
	{ "yield|wf[ei]|sevl?|dgh|[ept]sb|csdb", A64_HINT },
	{ "d[ms]b|isb|sb|p?ssbb|dfb", A64_BARRIER },
	{ "clrex", A64_CLEAR_EXCLUSIVE },
	{ "svc", A64_SYSTEM_CALL },
	{ "brk|hlt|udf", A64_TRAP },
	{ "mrs", A64_READ_SYSTEM, "r" },
	{ "msr", A64_WRITE_SYSTEM, "f" },
	{ "[di]c", A64_MAINTENANCE, "f" },
};

static const struct syntax *match(const char *mnemonic)
{
	static regex_t compiled[RC_LENGTH(table)];
	static size_t compiled_count;
	char whole[128];

	for (; compiled_count < RC_LENGTH(table); compiled_count++) {
		snprintf(whole, sizeof(whole), "^(%s)$", table[compiled_count].pattern);
		if (regcomp(&compiled[compiled_count], whole, REG_EXTENDED | REG_NOSUB))
			errx(1, "bad pattern %s", whole);
	}
	for (size_t i = 0; i < RC_LENGTH(table); i++)
		if (!regexec(&compiled[i], mnemonic, 0, NULL, 0))
			return &table[i];
	return NULL;
}

const struct syntax *syntax_of(const char *mnemonic)
{
	/* Does nothing after the first time. */
	hcreate(4096);

	ENTRY *known = hsearch((ENTRY){ (char *)mnemonic, NULL }, FIND);

	return (known ?: hsearch((ENTRY){ strdup(mnemonic), (void *)match(mnemonic) }, ENTER))
		->data;
}
