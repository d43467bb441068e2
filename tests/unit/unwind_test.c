#include <criterion/criterion.h>
#include <string.h>
#include <sys/resource.h>

#include "arch/x86_64/disassembly.h"
#include "base/alloc.h"
#include "seeded.h"
#include "stack/rule_table.h"
#include "target/calls.h"
#include "target/stack_height.h"

struct tally {
	size_t calls;
	size_t derived;
};

static void check_call(struct rc_binary *binary, const struct rc_symbol *function,
		       const uint8_t *code, uint64_t offset, struct tally *tally)
{
	uint64_t end;
	struct rc_rule described = rc_rule_at(binary, function->address + offset, &end);
	RC_AUTO_FREE struct rc_code_rules *rules = rc_rules_from_code(code, function->size);
	struct rc_rule derived = rc_code_rule_at(rules, offset, &end);

	tally->calls++;
	if ((derived.flags | described.flags) & (RC_RULE_OPAQUE | RC_RULE_OUTERMOST))
		return;
	tally->derived++;
	cr_assert(derived.end_offset == described.end_offset && derived.flags == described.flags &&
			  derived.frame_slot == described.frame_slot,
		  "%s+%lu: %u, not %u", function->name, offset, derived.end_offset,
		  described.end_offset);
}

static void check_function(struct rc_binary *binary, const struct rc_symbol *function,
			   struct tally *tally)
{
	RC_AUTO_FREE uint8_t *code = rc_calloc(function->size, 1);
	size_t size = rc_module_read(binary->file, function->address, code, function->size);
	RC_AUTO_DISASSEMBLY struct rc_disassembly listing =
		rc_disassemble(code, size, function->address);
	RC_AUTO_FREE uint64_t *returns = NULL;
	size_t count = rc_list_returns(binary, (struct rc_function){ function->address, size },
				       code, &returns);

	for (const cs_insn *at = listing.instructions; at < listing.instructions + listing.count;
	     at++) {
		size_t found = 0;

		if (at->id != X86_INS_CALL)
			continue;
		while (found < count && returns[found] != at->address + at->size)
			found++;
		cr_assert_lt(found, count, "a call in %s is not listed", function->name);
		check_call(binary, function, code, at->address - function->address, tally);
	}
}

/* The compiler's own description of this very program is the truth. */
Test(unwind, every_call_is_listed_and_rules_from_code_agree_with_eh_frame)
{
	struct rc_binaries binaries = { 0 };
	struct tally tally = { 0 };
	struct rc_image *image;
	const struct rc_symbol *symbols;

	cr_assert_null(rc_image_open(getpid(), &image));

	struct rc_binary *binary =
		rc_binary_of(&binaries, 0, rc_image_module_at(image, (uintptr_t)check_call));

	/* The cold part of a function starts in the middle of its frame. */
	for (size_t i = 0, count = rc_binary_symbols(binary, &symbols); i < count; i++)
		if (symbols[i].is_function && symbols[i].size < 600 &&
		    !strstr(symbols[i].name, ".cold"))
			check_function(binary, &symbols[i], &tally);
	cr_assert(tally.calls > 500 && tally.derived > tally.calls * 8 / 10, "%zu of %zu",
		  tally.derived, tally.calls);
	rc_binaries_destroy(&binaries);
	rc_image_close(image);
}

/* It has neither a frame pointer nor an entry in .eh_frame, as a generated interpreter may not. */
void huge_function(void);
__asm__(".pushsection .text\n"
	".type huge_function, @function\n"
	"huge_function:\n"
	"	sub $24, %rsp\n"
	"	.fill 1 << 17, 4, 0x00401f0f\n" /* nopl 0(%rax) */
	"	add $24, %rsp\n"
	"	ret\n"
	".size huge_function, . - huge_function\n"
	".popsection\n");

Test(unwind, a_huge_function_without_a_description_takes_little_memory)
{
	struct rc_binaries binaries = { 0 };
	struct rc_image *image;
	struct rusage before, after;

	cr_assert_null(rc_image_open(getpid(), &image));

	struct rc_module *module = rc_image_module_at(image, (uintptr_t)huge_function);
	struct rc_binary *binary = rc_binary_of(&binaries, 0, module);
	uint64_t address = (uintptr_t)huge_function - module->bias + 4;

	cr_assert_not_null(rc_binary_symbol_at(binary, address));
	getrusage(RUSAGE_SELF, &before);
	cr_assert_eq(rc_rule_at(binary, address, &(uint64_t){ 0 }).end_offset, 32);
	getrusage(RUSAGE_SELF, &after);
	cr_assert_lt(after.ru_maxrss - before.ru_maxrss, 100 << 10, "it took %ld KiB",
		     after.ru_maxrss - before.ru_maxrss);
	rc_binaries_destroy(&binaries);
	rc_image_close(image);
}

static bool can_be_found(struct rc_rule_table table, uint64_t key)
{
	size_t at = RC_RULE_HASH(key) % table.count;

	while (table.slots[at].key && table.slots[at].key != key)
		at = (at + 1) % table.count;
	return table.slots[at].key == key;
}

Test(unwind, removing_one_process_leaves_the_rules_of_the_others_in_reach)
{
	struct rc_rule_slot slots[1024] = { 0 };
	struct rc_rule_table table = { slots, RC_LENGTH(slots), NULL, false };
	uint64_t keys[600];
	uint64_t seed = 11;

	for (size_t i = 0; i < RC_LENGTH(keys); i++) {
		keys[i] = RC_RULE_KEY(1 + i % 3, RC_ADDRESS_OF(next_random(&seed)));
		cr_assert(rc_rule_table_put(table, keys[i], RC_FRAME_POINTER_RULE));
	}
	for (uint32_t removed = 1; removed <= 3; removed++) {
		rc_rule_table_remove(table, removed, (struct rc_span){ 0, UINT64_MAX });
		for (size_t i = 0; i < RC_LENGTH(keys); i++)
			cr_assert_eq(can_be_found(table, keys[i]), 1 + i % 3 > removed);
	}
}
