/* The code of the other runtimes, in each form that arm64's compilers give it. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "support/check.h"
#include "target/arch.h"
#include "target/calls.h"
#include "target/exits.h"
#include "target/flow.h"
#include "target/swaps.h"

#define FUNCTION(name, body)                                                                       \
	__asm__(".pushsection .text\n.arch armv8.3-a\n.balign 4\n.type " #name                     \
		", %function\n" #name ":\n" body "\n.size " #name ", . - " #name "\n.popsection")

#define CHECK_LSE "hint 34; adrp x16, table; ldrb w16, [x16]; cbz w16, 1f;"
FUNCTION(outline_add, CHECK_LSE "ldaddal x0, x0, [x1]; ret; 1: ret");
FUNCTION(outline_swap, CHECK_LSE "casal x0, x1, [x2]; ret; 1: ret");

#define OUTLINE_LOOP(change)                                                                       \
	"sub x20, x0, 8; mov x1, x20; mov x0, 0; bl outline_add;"                                  \
	"1: mov x19, x0;" change                                                                   \
	" x1, x0, 1; mov x2, x20; bl outline_swap; cmp x0, x19; b.ne 1b; ret"
#define LSE_LOOP(change)                                                                           \
	"sub x8, x0, 8; ldsetal xzr, x10, [x8];"                                                   \
	"1: " change                                                                               \
	" x11, x10, 1; mov x12, x10; casal x10, x11, [x8]; cmp x10, x12; b.ne 1b; ret"
#define EXCLUSIVE_LOOP(between, change)                                                            \
	"sub x8, x0, 8; 2: ldaxr x10, [x8]; stlxr w9, x10, [x8]; cbnz w9, 2b;" between             \
	"1: " change " x11, x10, 1; mov x12, x10;"                                                 \
	"3: ldaxr x10, [x8]; cmp x10, x12; b.ne 1b; stlxr w13, x11, [x8]; cbnz w13, 3b; ret"

FUNCTION(outline_up, OUTLINE_LOOP("add"));
FUNCTION(outline_down, OUTLINE_LOOP("sub"));
FUNCTION(lse_up, LSE_LOOP("add"));
FUNCTION(lse_down, LSE_LOOP("sub"));
FUNCTION(exclusive_up, EXCLUSIVE_LOOP("", "add"));
FUNCTION(exclusive_down, EXCLUSIVE_LOOP("nop;", "sub"));
FUNCTION(no_place_runs_once, EXCLUSIVE_LOOP("", "sub"));
FUNCTION(adds_directly, "sub x8, x0, 8; mov x9, 1; ldadd x9, x9, [x8]; ret");
FUNCTION(reads_again, "sub x8, x0, 8; 1: ldr x10, [x8]; sub x11, x10, 1; mov x12, x10;"
		      "cas x10, x11, [x8]; cmp x10, x12; b.ne 1b; ret");

__asm__(".pushsection .bss\n.balign 8\ntable: .zero 64\n.popsection");
#define ANCHOR "adrp x2, table; add x2, x2, :lo12:table;"
FUNCTION(takes_table, "adrp x0, table; add x0, x0, :lo12:table; ret");
FUNCTION(indexes, ANCHOR "add x2, x2, 16; ldr x1, [x2, x0, lsl 3]; ldr w0, [x1, 32]; ret");
FUNCTION(adds_index, ANCHOR "add x2, x2, x0, lsl 3; ldr x0, [x2, 16]; ret");
FUNCTION(loads, ANCHOR "ldr w3, [x2, 12]; add x2, x2, 24; ldar x1, [x2]; ldr x0, [x1, x0]; ret");
FUNCTION(tests_field, "mov x19, x0; bl loads; ldr x1, [x19, 40]; cbz x1, 1f; br x1; 1: ret");
FUNCTION(returns_signed, "paciasp; retaa");
#define WITHOUT_PLT(name)                                                                          \
	"adrp x1, :got:" name "; ldr x1, [x1, :got_lo12:" name "]; mov x0, 0; blr x1;"
FUNCTION(calls_without_plt, WITHOUT_PLT("puts") WITHOUT_PLT("main") "ldr x1, [x0]; blr x1");

static struct rc_module *self;
static struct rc_code code;

static struct rc_function load(const char *name)
{
	struct rc_function function = { 0 };

	rc_module_find_functions(self, &name, 1, &function);
	rc_module_code(self, function, &code);
	CHECK(code.size, "%s is there", name);
	return function;
}

static struct rc_swaps swaps_in(const char *name)
{
	load(name);
	return rc_find_swaps(self, code.bytes, code.size, code.address);
}

static void check_loops(void)
{
	static const struct {
		const char *name;
		bool increments;
		uint8_t probed; /* the number of the instruction */
		uint8_t holder;
		struct rc_swap_result result;
	} loops[] = {
		{ "outline_up", true, 8, 2, { 0, 1, false } },
		{ "outline_down", false, 3, 1, { 0 } },
		{ "lse_up", true, 5, 8, { 10, 11, false } },
		{ "lse_down", false, 1, 8, { 0 } },
		{ "exclusive_up", true, 10, 8, { 10, 13, true } },
		{ "exclusive_down", false, 4, 8, { 0 } },
	};
	static const char *const inexact[] = { "no_place_runs_once", "adds_directly",
					       "reads_again" };

	for (size_t i = 0; i < RC_LENGTH(loops); i++) {
		struct rc_swaps swaps = swaps_in(loops[i].name);
		RC_AUTO_FREE struct rc_swap *swap = swaps.items;

		CHECK(swaps.count == 1 && !swaps.incomplete &&
			      swap->increments == loops[i].increments &&
			      swap->probed == code.address + 4UL * loops[i].probed &&
			      swap->holder == loops[i].holder && swap->offset == 8 &&
			      !memcmp(&swap->result, &loops[i].result, sizeof(swap->result)),
		      "%s", loops[i].name);
	}
	for (size_t i = 0; i < RC_LENGTH(inexact); i++) {
		struct rc_swaps swaps = swaps_in(inexact[i]);

		CHECK(swaps.incomplete && !swaps.count, "%s", inexact[i]);
		free(swaps.items);
	}
}

static uint64_t sole_use(const char *name, enum rc_access use)
{
	load(name);
	return rc_arch_sole_use(code.bytes, code.size, code.address, use);
}

static void check_variables(void)
{
	load("takes_table");

	uint64_t table = rc_arch_first_argument(code.bytes, code.size, code.address);

	CHECK(sole_use("indexes", RC_TAKES_ADDRESS) == table + 16, "an array after an anchor");
	CHECK(sole_use("adds_index", RC_TAKES_ADDRESS) == table + 16, "the index first");
	CHECK(sole_use("indexes", RC_LOADS_NUMBER) == 32, "a field");
	CHECK(sole_use("loads", RC_LOADS_POINTER) == table + 24, "a pointer");
	CHECK(!sole_use("loads", RC_LOADS_NUMBER), "a variable is no field");
}

static void check_calls(void)
{
	static const char *const names[] = { "puts", "main", "" };
	struct rc_binaries binaries = { 0 };
	struct rc_binary *binary = rc_binary_of(&binaries, 0, self);
	uint64_t start = load("calls_without_plt").address;
	uint64_t returns[] = { start + 16, start + 32, start + 40 };
	struct rc_callee callee;

	for (size_t i = 0; i < RC_LENGTH(names); i++)
		CHECK(!strcmp(rc_callee_before(binary, returns[i], &callee) ? callee.symbol ?: "?"
									    : "",
			      names[i]),
		      "call %zu", i);
	rc_binaries_destroy(&binaries);
}

int main(int count RC_UNUSED, char **words)
{
	RC_AUTO_FREE uint64_t *exits = NULL;
	struct rc_field_test test;

	self = rc_module_open(open(*words, O_RDONLY | O_CLOEXEC), *words);
	check_loops();
	check_variables();
	check_calls();
	load("tests_field");
	CHECK(rc_find_field_test(code.bytes, code.size, code.address, 40, &test) &&
		      test.branch == code.address + 12 && test.holder == 19,
	      "a test of a field");
	CHECK(!rc_list_exits(self, load("returns_signed"), &exits), "uprobes refuse RETAA");
	puts("runtimes: checked counting loops and variables");
	return check_status();
}
