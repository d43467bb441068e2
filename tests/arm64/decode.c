/*
 * Compares the decoder with Capstone, on every function of the Swift runtime and on random words.
 * It reads Capstone's text: the lists of registers that Capstone 5 gives are often wrong.
 */
#include "arch/aarch64/decode.h"

#include <capstone/capstone.h>
#include <err.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "support/assembly.h"
#include "support/check.h"
#include "support/functions.h"

#define RANDOM_WORDS 60000
#define SEEN_SLOTS (1 << 20)

struct comparison {
	csh handle;
	cs_insn *text;
	uint32_t *seen; /* a cache of the words that were compared, by hash */
	size_t instructions, compared;
	size_t kinds[A64_MAINTENANCE + 1];
};

#define SAME(field)                                                                                \
	CHECK(ours->field == theirs->field, "%08x %s %s: " #field " is %#lx, not %#lx",            \
	      ours->word, text->mnemonic, text->op_str, (uint64_t)ours->field,                     \
	      (uint64_t)theirs->field)

static void compare_operands(const struct a64_instruction *ours,
			     const struct a64_instruction *theirs, const cs_insn *text)
{
	SAME(first);
	SAME(second);
	SAME(base);
	SAME(index);
	SAME(data);
	SAME(data2);
	SAME(target);
	SAME(offset);
	SAME(writeback);
	SAME(shift);
	SAME(condition);
	SAME(operation);
	SAME(is_pair);
	SAME(is_vector);
	SAME(extends_sign);
	SAME(inverts);
	SAME(acquires);
	SAME(releases);
	SAME(authenticates);
	/* Beside the stack pointer, an extension that changes nothing is written as a shift. */
	if (theirs->modifier != A64_LSL ||
	    ours->modifier != (ours->is_64_bit ? A64_UXTX : A64_UXTW))
		SAME(modifier);
	if (ours->kind != A64_PREFETCH)
		SAME(size);
	if (!a64_is_branch(ours) || a64_is_conditional(ours))
		SAME(is_64_bit);
	if (strcasestr(text->op_str, "tpidr_el0"))
		CHECK(ours->immediate == A64_TPIDR_EL0, "%08x is not of TPIDR_EL0", ours->word);
	else if (ours->kind != A64_READ_SYSTEM && ours->kind != A64_WRITE_SYSTEM)
		SAME(immediate);
}

static void compare_fields(const struct a64_instruction *ours, const struct a64_instruction *theirs,
			   const cs_insn *text)
{
	if (!SAME(kind) || ours->kind == A64_UNKNOWN)
		return;
	SAME(reads);
	SAME(writes);
	SAME(reads_flags);
	SAME(sets_flags);
	SAME(result);
	if (ours->kind != A64_COMPUTE && ours->kind != A64_VECTOR)
		compare_operands(ours, theirs, text);
}

/* False if Capstone refuses the word. */
static bool compare(struct comparison *comparison, uint32_t word, uint64_t address)
{
	struct a64_instruction ours = a64_decode(word, address);
	const uint8_t *code = (const uint8_t *)&word;
	size_t size = sizeof(word);
	cs_insn *text = comparison->text;

	if (!cs_disasm_iter(comparison->handle, &code, &size, &address, text))
		return false;

	/* Capstone's one error: it lacks DC CVADP, CGVADP and CGDVADP, which objdump has. */
	if ((word & ~31U) == 0xd50b7d20 || (word & ~31U) == 0xd50b7d60 ||
	    (word & ~31U) == 0xd50b7da0)
		strcpy(text->mnemonic, "dc");

	struct a64_instruction theirs = parse_assembly(text->mnemonic, text->op_str);

	compare_fields(&ours, &theirs, text);
	comparison->compared++;
	comparison->kinds[ours.kind]++;
	return true;
}

static void compare_function(const struct function *function, void *context)
{
	struct comparison *comparison = context;

	for (size_t at = 0; at < function->size; at += A64_BYTES) {
		uint32_t word = a64_word(function->code + at);
		uint32_t *seen = &comparison->seen[(word * 0x9e3779b1U) >> 12];

		comparison->instructions++;
		if (*seen == word && word)
			continue;
		*seen = word;
		CHECK(compare(comparison, word, function->address + at) &&
			      a64_decode(word, 0).kind != A64_UNKNOWN,
		      "%08x, at %#lx in %s, is unknown", word, function->address + at,
		      function->name);
	}
}

/* Aliases and rare forms have fields of all zeros or all ones, which even odds seldom give. */
static uint32_t random_word(void)
{
	static const uint32_t fields[] = { 0x1f, 0x3e0, 0xfc00, 0x7c00, 0x1f0000 };
	uint32_t word = mrand48();

	for (size_t i = 0; i < RC_LENGTH(fields); i++) {
		long choice = lrand48() % 8;

		word = choice == 0 ? word & ~fields[i] : choice == 1 ? word | fields[i] : word;
	}
	return word;
}

/* Every word that differs from `word` only in the bits of `varied`. */
static void compare_all(struct comparison *comparison, uint32_t word, uint32_t varied)
{
	uint32_t bits = 0;

	do
		compare(comparison, word | bits, 0);
	while ((bits = (bits - varied) & varied));
}

static void compare_rare_words(struct comparison *comparison)
{
	compare_all(comparison, 0xd503201f, 0x00001fe0); /* hints and barriers */
	compare_all(comparison, 0xd50b7003, 0x00000fe0); /* caches */
	compare_all(comparison, 0xd51b0003, 0x0020f6e0); /* system registers */
	compare_all(comparison, 0xd4000020, 0x00e00003); /* exceptions */
	compare_all(comparison, 0xd61f03c0, 0x01e00c3f); /* branches to registers */
	compare_all(comparison, 0xdac003c1, 0x00017c20); /* pointer authentication */
	compare_all(comparison, 0x087c7c20, 0xc0828002); /* compare and swap */
	compare_all(comparison, 0x1e200041, 0x80df0000); /* conversions */
}

int main(int argc, char **argv)
{
	static const char *const libraries[] = { "libswiftCore.so", "libswift_Concurrency.so",
						 "libswiftSynchronization.so" };
	RC_AUTO_FREE uint32_t *seen = rc_calloc(SEEN_SLOTS, sizeof(*seen));
	struct comparison comparison = { .seen = seen };
	size_t functions = 0;

	if (argc < 2 || chdir(dirname(argv[1])))
		errx(2, "usage: decode PATH/libswiftCore.so [RANDOM_WORDS]");
	if (cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &comparison.handle))
		errx(1, "Capstone lacks arm64");
	comparison.text = cs_malloc(comparison.handle);
	for (size_t i = 0; i < RC_LENGTH(libraries); i++)
		functions += for_each_function(libraries[i], compare_function, &comparison);
	CHECK(functions > 10000, "the runtime has only %zu functions", functions);

	size_t of_runtime = comparison.compared;

	srand48(1);
	for (long left = argc > 2 ? strtol(argv[2], NULL, 0) : RANDOM_WORDS; left > 0; left--)
		compare(&comparison, random_word(),
			(uint64_t)lrand48() << 16 | (lrand48() & 0xfffc));
	compare_rare_words(&comparison);
	for (size_t kind = 0; kind < RC_LENGTH(comparison.kinds); kind++)
		CHECK(comparison.kinds[kind], "no word was of kind %zu", kind);
	printf("decode: %zu functions, with %zu instructions of %zu encodings, and %zu other words\n",
	       functions, comparison.instructions, of_runtime, comparison.compared - of_runtime);
	return check_status();
}
