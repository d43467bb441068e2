#include "stack/code_causes.h"

#include <string.h>

#include "base/order.h"
#include "target/callees.h"
#include "target/frame_rules.h"
#include "target/outline_atomics.h"

/* How many calls away from a named function its unnamed helpers are looked for. */
#define HELPER_DEPTH 5
#define LARGEST_STUB 24

static const char *const allocation[] = {
	"malloc*",	  "free",	    "free_*sized",   "cfree*",
	"calloc",	  "realloc*",	    "aligned_alloc", "posix_memalign",
	"memalign",	  "__libc_*alloc*", "__libc_free",   "__libc_memalign",
	"_int_*",	  "sysmalloc*",	    "unlink_chunk*", "tcache_*",
	"_mid_memalign*", "sdallocx",	    "je_*",	     "mi_*",
	"_mi_*",	  "_Zn[wa]m*",	    "_Zd[la]Pv*",    "g_malloc*",
	"g_realloc*",	  "g_free*",	    "g_slice_*",     NULL,
};
static const char *const copy[] = {
	"memcpy*", "memmove*", "mempcpy", "__memcpy*", "__memmove*", "__mempcpy*", NULL,
};
static const char *const cast[] = { "g_type_check_*", "g_type_is_a", "__dynamic_cast", NULL };
static const char *const *const common[RC_CAUSES] = {
	[RC_CAUSE_ALLOC] = allocation,
	[RC_CAUSE_COPY] = copy,
	[RC_CAUSE_CAST] = cast,
};

static enum rc_cause cause_in(const char *const *const *table, const char *symbol)
{
	for (enum rc_cause cause = 0; table && cause < RC_CAUSES; cause++)
		if (table[cause] && rc_matches_any(symbol, table[cause]))
			return cause;
	return RC_CAUSE_OTHER;
}

static enum rc_cause cause_of_symbol(const char *symbol)
{
	enum rc_cause cause = cause_in(common, symbol);

	for (size_t i = 0; cause == RC_CAUSE_OTHER && i < rc_runtime_count; i++)
		cause = cause_in(rc_runtimes[i]->causes, symbol);
	return cause;
}

struct job {
	struct rc_function function;
	enum rc_cause cause;
	int depth;
	bool resolves; /* it returns one of several versions of a function, as memcpy does */
};

struct search {
	struct rc_binary *binary;
	const struct rc_function *functions;
	size_t function_count;
	struct job *jobs;
	size_t job_count;
};

static void add_root(struct search *search, const char *symbol, struct rc_function function,
		     bool resolves)
{
	enum rc_cause cause = cause_of_symbol(symbol);

	if (cause != RC_CAUSE_OTHER)
		RC_PUSH(search->jobs, search->job_count,
			(struct job){ function, cause, 0, resolves });
}

/* The exported functions. What they call without a name is theirs. */
static void add_roots(struct search *search)
{
	Elf *elf = search->binary->file->elf;
	size_t strings = 0;
	Elf_Data *data = rc_module_symbols(search->binary->file, SHT_DYNSYM, &strings);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, strings, symbol.st_name);
		int type = GELF_ST_TYPE(symbol.st_info);

		if (name && *name != '$' && symbol.st_shndx != SHN_UNDEF &&
		    (type == STT_FUNC || type == STT_GNU_IFUNC))
			add_root(search, name,
				 (struct rc_function){ symbol.st_value, symbol.st_size },
				 type == STT_GNU_IFUNC);
	}
}

static void add_helpers(struct search *search, struct job job)
{
	RC_AUTO_FREE uint64_t *targets = NULL;
	struct rc_code code;

	if (job.depth == HELPER_DEPTH || job.function.size > RC_LARGEST_CODE)
		return;
	rc_module_code(search->binary->file, job.function, &code);
	for (size_t i =
		     rc_list_targets(code.bytes, code.size, code.address, job.resolves, &targets);
	     i--;) {
		const struct rc_function *helper =
			bsearch(&targets[i], search->functions, search->function_count,
				sizeof(*helper), rc_compare_addresses);
		uint8_t *cause =
			helper ? &search->binary->causes[helper - search->functions] : NULL;

		if (!cause || *cause != RC_CAUSE_OTHER ||
		    rc_binary_symbol_at(search->binary, helper->address))
			continue;
		*cause = job.cause;
		RC_PUSH(search->jobs, search->job_count,
			(struct job){ *helper, job.cause, job.depth + 1, false });
	}
}

/* Distributions strip their libraries, so most of malloc's time is in functions with no name. */
static enum rc_cause cause_of_unnamed(struct rc_binary *binary, uint64_t address)
{
	struct search search = { .binary = binary };

	search.function_count = rc_binary_functions(binary, &search.functions);
	if (!search.function_count)
		return RC_CAUSE_OTHER;
	if (!binary->causes) {
		binary->causes = rc_calloc(search.function_count, 1);
		memset(binary->causes, RC_CAUSE_OTHER, search.function_count);
		add_roots(&search);
		for (size_t i = 0; i < search.job_count; i++)
			add_helpers(&search, search.jobs[i]);
		free(search.jobs);
	}

	const struct rc_function *function =
		rc_last_up_to(address, search.functions, search.function_count, sizeof(*function));

	return function ? binary->causes[function - search.functions] : RC_CAUSE_OTHER;
}

/* The name that a stub of the PLT leads to, from any of its instructions. Else null. */
static const char *stub_name(struct rc_binary *binary, uint64_t address)
{
	struct rc_function stubs = rc_linkage_stubs(binary);
	uint64_t reach = address - stubs.address < stubs.size ? LARGEST_STUB : 1;
	struct rc_callee stub;

	for (uint64_t back = 0; back < reach; back += RC_INSTRUCTION_ALIGNMENT)
		if (rc_callee_at(binary, address - back, &stub))
			return stub.symbol;
	return NULL;
}

enum rc_cause rc_cause_at(const struct rc_program *program, uint64_t address)
{
	struct rc_file_address at = rc_program_locate(program, address);
	const struct rc_symbol *symbol = rc_program_symbol(program, address);

	if (!at.binary)
		return RC_CAUSE_OTHER;

	const char *name = symbol ? symbol->name : stub_name(at.binary, at.address);

	return name ? cause_of_symbol(name) : cause_of_unnamed(at.binary, at.address);
}

bool rc_is_in_outline_atomic(const struct rc_program *program, uint64_t address)
{
	struct rc_file_address at = rc_program_locate(program, address);
	uint64_t start = at.binary ? rc_binary_function_at(at.binary, at.address).address : 0;

	return start && at.address - start < RC_LARGEST_OUTLINE_ATOMIC &&
	       rc_outline_atomic_keeps(at.binary->file, start);
}
